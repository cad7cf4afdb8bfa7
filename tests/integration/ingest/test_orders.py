"""How a load identifies orders and customers, and applies order statuses."""

import random
from itertools import permutations

import pytest

from tests.integration.ingest.samples import SHOPIFY_HEADER

HEADER = "order_id,customer_id,item_id,quantity,purchased_at,status\n"
WOOCOMMERCE_HEADER = "order_id,order_date,status,customer_id,billing_email,line_item_1\n"


@pytest.fixture
def fetch_orders(database):
    """Returns each stored order as "customer: items", without its id. A return has a leading "-"."""
    return lambda: sorted(
        row[0]
        for row in database.execute("""
        SELECT coalesce(string_agg(DISTINCT customer_id, ' & '), 'guest') || ': '
            || string_agg(CASE WHEN quantity < 0 THEN '-' ELSE '' END || item_id, ' ' ORDER BY item_id, quantity DESC)
        FROM recsys.purchases GROUP BY source, order_id
    """)
    )


class TestReusedNumbers:
    def test_load_splits_number_on_three_days_into_three_orders(self, load, fetch_orders):
        receipts = (
            HEADER + "1,ann,tea,1,2024-12-01,\n1,,bun,1,2024-12-01,\n1,,tea,1,2024-12-02,\n1,,jam,1,2024-12-20,\n"
        )
        assert load(receipts)["renumbered"] == 2
        assert load(receipts)["stored"] == 0
        assert fetch_orders() == ["ann: bun tea", "guest: jam", "guest: tea"]

    def test_load_keeps_identical_receipts_from_different_days(self, load, fetch_orders):
        for day in (3, 1, 2, 5, 4, 1, 5):
            load(HEADER + f"1,,tea,1,2024-12-0{day} 09:00,\n2,,tea,1,2024-12-0{day} 09:05,\n")
        assert fetch_orders() == ["guest: tea"] * 10

    def test_load_separates_customers_with_same_number(self, database, load, fetch_orders):
        exports = [
            "7,ann,tea,1,2024-12-01,paid\n",
            "7,bob,tea,2,2024-12-01,paid\n",
            "7,cat,tea,1,2024-12-01,refunded\n",
        ]
        for order in permutations(exports):
            database.execute("DELETE FROM recsys.purchases; DELETE FROM recsys.cancelled_orders")
            for export in (*order, "7,cat,tea,1,2024-12-01,paid\n"):
                load(HEADER + export)
            assert fetch_orders() == ["ann: tea", "bob: tea"]

    def test_load_separates_evening_and_next_morning_receipts(self, load, fetch_orders):
        load(HEADER + "1,,tea,1,2024-12-01 21:47,\n1,,bun,1,2024-12-01 21:47,\n2,,tea,1,2024-12-01 18:00,\n")
        load(HEADER + "1,,tea,1,2024-12-02 07:17,\n1,,jam,1,2024-12-02 07:17,\n2,,tea,1,2024-12-02 08:00,\n")
        assert fetch_orders() == ["guest: bun tea", "guest: jam tea", "guest: tea", "guest: tea"]

    @pytest.mark.parametrize(
        "lines",
        [
            "7,ann,tea,1,2024-12-01 09:00,\n8,bob,bun,1,2024-12-01 09:10,\n7,,gin,1,2024-12-01 09:20,\n",
            "7,ann,tea,1,2024-12-01,\n8,bob,bun,1,2024-12-01,\n7,,gin,1,2024-12-01,\n",
        ],
    )
    def test_load_does_not_assign_nonadjacent_guest_line_to_customer(self, load, fetch_orders, lines):
        for _ in range(2):
            load(HEADER + lines)
        assert fetch_orders() == ["ann: tea", "bob: bun", "guest: gin"]

    @pytest.mark.parametrize("other", ["7,,tea,1,2024-12-01,cancelled\n", "7,C55,tea,2,2024-12-01,\n"])
    def test_load_keeps_customer_order_on_partial_item_overlap(self, load, fetch_orders, other):
        load(HEADER + "7,a@example.com,tea,1,2024-12-01,\n7,a@example.com,bun,1,2024-12-01,\n")
        load(HEADER + other)
        assert "a@example.com: bun tea" in fetch_orders()

    def test_load_keeps_same_customer_and_number_on_different_days(self, load, fetch_rows):
        for day in (1, 2, 9, 2):
            load(HEADER + f"1,ann,tea,1,2024-12-0{day} 08:00,\n2,,bun,1,2024-12-0{day} 08:05,\n")
        assert fetch_rows(columns="count(customer_id), count(*)") == [(3, 6)]

    def test_load_applies_void_only_to_receipt_of_same_day(self, load, fetch_orders):
        for day, status in [(1, "paid"), (2, "paid"), (2, "void"), (3, "paid"), (2, "paid")]:
            load(HEADER + f"1,,tea{day},1,2024-12-0{day} 09:00,{status}\n")
        assert fetch_orders() == ["guest: tea1", "guest: tea3"]

    def test_load_skips_erased_number_only_on_same_day(self, database, load, fetch_orders):
        load(HEADER + "1,ann,tea,1,2024-12-01,\n")
        database.call("forget_customer", "ann")
        load(HEADER + "1,,tea,1,2024-12-01,\n1,,bun,1,2024-12-02,\n")
        assert fetch_orders() == ["guest: bun"]

    def test_load_matches_order_parsed_in_another_time_zone(self, load, fetch_orders):
        for zone in ("UTC", "America/Los_Angeles", "Asia/Kolkata"):
            load(HEADER + "1,,tea,1,2024-12-01 22:10,\n", "--timezone", zone)
        assert fetch_orders() == ["guest: tea"]

    @pytest.mark.parametrize("customer_id", ["", "ann"])
    def test_load_attaches_later_return_to_its_sale(self, load, fetch_orders, customer_id):
        sale, refund = f"1,{customer_id},tea,1,2024-12-01,\n", "1,,tea,-1,2024-12-09,\n"
        for lines in (sale, refund, sale + refund, refund):
            load(HEADER + lines)
        assert fetch_orders() == [f"{customer_id or 'guest'}: tea -tea"]

    def test_load_stores_same_orders_for_random_overlapping_files(self, database, load, fetch_orders):
        rng, days, expected = random.Random(14), [], []
        for day in range(1, 9):
            days.append("")
            for number in range(1, 5):
                customer_id, items = rng.choice(["", f"c{day}{number}"]), sorted(rng.sample("abc", rng.randint(1, 2)))
                status = rng.choice(["paid", "paid", "paid", "cancelled"])
                days[-1] += "".join(
                    f"{number},{customer_id},{i},1,2024-12-0{day} 1{number}:00,{status}\n" for i in items
                )
                expected += [f"{customer_id or 'guest'}: {' '.join(items)}"] if status == "paid" else []
        for _ in range(3):
            database.execute("DELETE FROM recsys.purchases; DELETE FROM recsys.cancelled_orders")
            for start in rng.sample(range(0, 8, 2), 4):
                load(HEADER + "".join(days[start : start + rng.randint(2, 5)]))
            assert fetch_orders() == sorted(expected)


@pytest.mark.parametrize(
    ("stored_by_0_1_0", "export", "expected"),
    [
        (
            [("1", "ann", "tea", "2024-12-01"), ("1", "ann", "bun", "2024-12-02"), ("1", "bob", "tea", "2024-12-03")],
            HEADER + "1,ann,tea,1,2024-12-01,\n1,,bun,1,2024-12-02,\n1,bob,tea,1,2024-12-03,\n",
            [("ann", "bun"), ("ann", "tea"), ("bob", "tea")],
        ),
        (
            [("1", "0", "tea", "2024-12-01"), (None, "Walk-in", "bun", "2024-12-01")],
            HEADER + "1,0,tea,1,2024-12-01,\n,Walk-in,bun,1,2024-12-01,\n",
            [(None, "bun"), (None, "tea")],
        ),
        (
            [("4", None, "13", "2024-12-01")],
            WOOCOMMERCE_HEADER
            + "4,2024-12-01,completed,0,a@example.com,name:Hoodie|product_id:13|quantity:1|_variation_id:15\n",
            [("a@example.com", "15")],
        ),
        (
            [("5", "Gift", "8", "2024-12-21"), ("6", "John Smith", "9", "2024-12-21")],
            "Sale Date,Buyer,Listing ID,Order ID\n12/21/24,Mary Jones (Gift),8,5\n12/21/24,John Smith,9,6\n",
            [(None, "8"), (None, "9")],
        ),
        (
            [(None, "ann", "tea", "2024-12-01"), (None, None, "bun", "2024-12-01")],
            "Bill No,customer_id,email,item,date\n1,ann,,tea,2024-12-01\n,,b@example.com,bun,2024-12-01\n",
            [("b@example.com", "bun"), ("ann", "tea")],
        ),
    ],
    ids=["reused numbers", "placeholders", "a guest's email and a variation", "names", "new columns"],
)
def test_load_does_not_duplicate_lines_stored_by_0_1_0(database, load, stored_by_0_1_0, export, expected):
    for order_id, customer_id, item_id, day in stored_by_0_1_0:
        database.insert(
            "purchases", order_id=order_id, customer_id=customer_id, item_id=item_id, purchased_at=f"{day} 0:00Z"
        )
    for _ in range(2):
        load(export)
        assert database.execute("SELECT customer_id, item_id FROM recsys.purchases ORDER BY 2, 1") == expected


class TestStatuses:
    def test_load_counts_each_status_and_stores_only_sales(self, run_load, fetch_orders):
        unsold = ["Payment declined", "Fraud", "Storniert", "Cancelled by customer", "expired", "wc-pending"]
        lines = [f"{n},c{n},tea,1,2024-12-01,{status}\n" for n, status in enumerate(["Shipped", "Shipped", *unsold])]
        out = run_load(HEADER + "".join(lines)).out
        assert "Statuses: 2 Shipped, " + ", ".join(f"1 {status} (no sale)" for status in unsold) in out
        assert fetch_orders() == ["c0: tea", "c1: tea"]

    @pytest.mark.parametrize("unpaid_status", ["failed", "trash", "pending"])
    def test_load_removes_unpaid_order_until_it_is_paid(self, load, fetch_orders, unpaid_status):
        for status, expected in [("on-hold", ["3: T"]), (unpaid_status, []), ("completed", ["3: T"])]:
            load(WOOCOMMERCE_HEADER + f"4,2024-12-01,{status},3,,name:Tent|sku:T|quantity:1\n")
            assert fetch_orders() == expected

    @pytest.mark.parametrize("value", ["-", "0000-00-00 00:00:00", "0.0", "Nein", "Not cancelled"])
    def test_load_ignores_blank_or_false_cancellation_values(self, load, value):
        assert load(f"order,item,Cancelled\n1,tea,{value}\n2,tea,2024-12-01\n")["stored"] == 1

    @pytest.mark.parametrize(
        ("headings", "sold", "unsold"),
        [
            ("Status,Payment Status", "pending,paid", "confirmed,awaiting payment"),
            ("Payment Status,Fulfillment Status", "paid,unfulfilled", "paid,cancelled"),
            ("Paid", "Yes", "No"),
            ("Type", "Sale", "Void"),
        ],
    )
    def test_load_skips_order_that_any_status_column_marks_unsold(self, load, fetch_orders, headings, sold, unsold):
        load(f"order,item,{headings}\n1,tea,{sold}\n2,bun,{unsold}\n")
        assert fetch_orders() == ["guest: tea"]

    def test_load_cancels_line_without_order_id(self, load, fetch_rows):
        for status in ("paid", "cancelled"):
            load(HEADER + f",ann,tea,1,2024-12-01,{status}\n,ann,bun,1,2024-12-01,paid\n")
        assert fetch_rows(columns="item_id") == [("bun",)]

    def test_load_ignores_stale_pending_status(self, load, fetch_orders):
        load(HEADER + "1,ann,tea,1,2024-12-01,paid\n2,bob,tea,1,2024-12-05,paid\n")
        load(HEADER + "1,ann,tea,1,2024-12-01,pending\n")
        assert fetch_orders() == ["ann: tea", "bob: tea"]

    def test_load_stores_fully_refunded_line_as_return(self, database, load):
        load(WOOCOMMERCE_HEADER + "4,2024-12-01,completed,3,,name:Cap|sku:C|quantity:1|total:9.00|refunded:9.00\n")
        load(WOOCOMMERCE_HEADER + "5,2024-12-01,completed,3,,name:Hat|sku:H|quantity:1|total:9.00|refunded:2.00\n")
        assert database.get_interests("3") == {"C": 0, "H": 1}

    def test_best_sellers_subtracts_guest_refunds_with_separate_order_ids(self, database, load):
        sales = [f"T{n},,{item},1,2024-12-01 09:0{n},\n" for n, item in enumerate(["lamp"] * 3 + ["mug"] * 2)]
        load(HEADER + "".join(sales))
        database.rebuild()
        assert database.best_sellers() == ["lamp", "mug"]
        load(HEADER + "".join(f"R{n},,lamp,-1,2024-12-01 15:0{n},\n" for n in range(3)))
        database.refresh()
        assert database.best_sellers()[0] == "mug"
        database.rebuild()
        assert database.best_sellers()[0] == "mug"

    def test_load_skips_returned_guest_order_and_keeps_others(self, load, fetch_orders):
        load(HEADER + "1,,tea,1,2024-12-01,paid\n2,,tea,1,2024-12-02,returned\n")
        assert fetch_orders() == ["guest: tea"]


class TestCustomers:
    @pytest.mark.parametrize("placeholder", ["0", "-1", "Walk-in", "anonymous", "Cash Customer", "noemail@example.com"])
    def test_load_treats_placeholder_id_as_guest(self, load, placeholder):
        report = load(HEADER + "".join(f"{n},{placeholder},tea,1,2024-12-01,\n" for n in range(200)))
        assert (report["customers"], report["guests"], report["placeholders"]) == (0, 200, [placeholder])

    def test_customer_flag_overrides_placeholder_detection(self, load, fetch_orders):
        load(HEADER + "1,0,tea,1,2024-12-01,\n", "--customer", "0")
        assert fetch_orders() == ["0: tea"]

    def test_load_accepts_few_customers_with_equally_large_shares(self, load):
        assert load(HEADER + "".join(f"{n},c{n % 3},tea,1,2024-12-01,\n" for n in range(300)))["customers"] == 3

    @pytest.mark.parametrize(
        ("export", "contact"),
        [
            (
                WOOCOMMERCE_HEADER
                + "1,2024-12-01,completed,0,a@example.com,sku:tea\n2,2024-12-02,completed,0,A@Example.com,sku:bun\n",
                "a@example.com",
            ),
            (
                SHOPIFY_HEADER + "#1,,pending,,2024-12-01,1,tea,1,,,+12025550143,,,,\n#1,,,,,1,bun,1,,,,,,,\n"
                "#2,,paid,,2024-12-02,1,tea,1,,,(202) 555-0143,,,,\n#2,,,,,1,bun,1,,,,,,,\n",
                "202 555 0143",
            ),
        ],
        ids=["email", "phone"],
    )
    def test_load_identifies_guest_by_erasable_email_or_phone(self, database, load, fetch_rows, export, contact):
        report = load(export)
        assert (report["customers"], report["guests"]) == (1, 0)
        database.rebuild()
        assert (database.get_pairs(), database.contains_text("5550143")) == ({}, False)
        database.call("forget_customer", contact)
        load(export)
        assert fetch_rows() == []


@pytest.mark.parametrize("order_id", ["", "1"])
def test_load_does_not_duplicate_line_when_more_columns_are_mapped(load, fetch_rows, order_id):
    lines = f"order,user,item,Menge,t_dat\n{order_id},ann,tea,3,2024-12-01\n{order_id},ann,tea,1,2024-12-01\n"
    load(lines, "--columns", "quantity=,purchased_at=")
    for _ in range(2):
        load(lines, "--columns", "quantity=Menge,purchased_at=t_dat")
        assert fetch_rows(columns="sum(quantity), count(purchased_at), count(*)") == [(4, 2, 2)]


def test_load_splits_event_log_into_events_and_purchases(run_load, fetch_rows):
    log = "timestamp,visitorid,event,itemid,transactionid\n"
    log += "1710000000,4,view,20,\n1710000060,4,addtocart,20,\n1710000120,4,transaction,20,88\n"
    for _ in range(2):
        assert run_load(log).code == 0
    assert fetch_rows("events", "kind") == [("cart",), ("view",)]
    assert fetch_rows(columns="order_id, customer_id, item_id") == [("88", "4", "20")]


def test_load_skips_line_whose_item_is_none(load):
    assert load("Transaction,Item\n1,Tea\n1,NONE\n")["skipped"] == {"without an item": 1}


def test_load_derives_amount_from_net_total_or_price(load, fetch_rows):
    load("order,sku,qty,unit price\n1,a,2,4.50\n2,b,-1,4.50\n3,c,1,\n")
    load("Item,Qty,Gross Sales,Net Sales,Transaction ID\nd,2,$18.00,$15.00,T1\n")
    assert fetch_rows(columns="item_id, amount") == [("a", 9), ("b", -4.5), ("c", None), ("d", 15)]
    assert ("d", 9) in fetch_rows("items", "item_id, price")
