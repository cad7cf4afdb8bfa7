"""How a load combines its rows with those already stored."""

import re
from itertools import permutations

import pytest

from tests.integration.ingest.samples import SAMPLES, SHOPIFY_HEADER

HEADER = "order_id,customer_id,item_id,quantity,purchased_at,status\n"


def test_load_of_overlapping_exports_is_order_independent(database, load, fetch_rows):
    exports = [
        "1,ann,tent,1,2024-01-01,paid\n1,ann,peg,2,2024-01-01,paid\n2,bob,tent,1,2024-01-02,paid\n",
        "1,ann,peg,2,2024-01-01,paid\n1,ann,peg,2,2024-01-01,paid\n1,ann,peg,-1,2024-01-05,paid\n3,,mat,1,2024-01-03,\n",
        "2,bob,tent,1,2024-01-02,Refunded\n1,ann,peg,-1,2024-01-09,paid\n3,cat,mat,1,2024-01-03,paid\n",
    ]
    for order in permutations(exports):
        database.execute("DELETE FROM recsys.purchases; DELETE FROM recsys.cancelled_orders")
        for export in (*order, order[0]):
            load(HEADER + export)
        assert fetch_rows(columns="customer_id, item_id, quantity") == [
            *[("ann", "peg", -1)] * 2,
            *[("ann", "peg", 2)] * 2,
            ("ann", "tent", 1),
            ("cat", "mat", 1),
        ]


def test_load_cancels_only_refunded_line_of_order(load, fetch_rows):
    load(HEADER + "1,ann,tent,1,2024-01-01,refunded\n1,ann,peg,1,2024-01-01,paid\n")
    load(HEADER + "1,ann,tent,1,2024-01-01,paid\n")
    assert fetch_rows(columns="item_id") == [("peg",)]


def test_load_stores_partial_refund_as_return(database, load):
    load(HEADER + "1,ann,peg,3,2024-01-01,paid\n1,ann,tent,1,2024-01-01,paid\n1,ann,mat,1,2024-01-01,paid\n")
    load(HEADER + "1,ann,peg,-1,2024-02-01,refunded\n1,ann,mat,1,2024-02-01,returned\n")
    assert database.get_interests("ann") == {"peg": 1, "tent": 1, "mat": 0}


def test_load_keeps_guest_order_when_other_order_with_same_number_is_refunded(load, fetch_rows):
    load(HEADER + "4,,tent,1,2025-12-01,paid\n")
    load(HEADER + "4,bob,mug,1,2024-01-01,refunded\n")
    assert fetch_rows(columns="item_id") == [("tent",)]


def test_load_propagates_availability_between_parent_and_variants(load, fetch_rows):
    load(
        "ID,Type,SKU,Name,Published,In stock?,Parent\n"
        "1,variable,draft,A,-1,1,\n2,variation,draft-red,A,1,1,draft\n"
        "3,variable,gone,B,1,1,\n4,variation,gone-red,B,1,0,id:3\n"
    )
    load("sku,name,parent_sku,status\nshirt,C,,active\nshirt-red,C,shirt,archived\n")
    assert fetch_rows("items", "item_id, group_id, available") == [
        *[
            ("draft", "draft", False),
            ("draft-red", "draft", False),
            ("gone", "gone", False),
            ("gone-red", "gone", False),
        ],
        *[("shirt", "shirt", True), ("shirt-red", "shirt", False)],
    ]


def test_load_stores_failed_order_once_paid(load, fetch_rows):
    assert load(HEADER + "1,ann,tent,1,2024-01-01,failed\n")["skipped"] == {"never paid": 1}
    load(HEADER + "1,ann,tent,1,2024-01-01,completed\n")
    assert fetch_rows(columns="item_id") == [("tent",)]


def test_load_deduplicates_rows_without_order_id_as_multiset(load, fetch_rows):
    load("customer,item\nann,tent\nann,tent\n,mat\n")
    report = load("customer,item\nann,tent\nann,tent\nann,tent\n,mat\n")
    assert (report["stored"], report["skipped"]) == (1, {"already stored": 3})
    assert fetch_rows(columns="item_id, purchased_at") == [("mat", None), *[("tent", None)] * 3]


def test_load_scopes_order_numbers_by_source(load, fetch_rows):
    order = HEADER + "1051,,tent,1,2024-01-01,paid\n"
    load(order)
    assert load(order, "--source", "market")["stored"] == 1
    load(order.replace("paid", "cancelled"), "--source", "market")
    assert fetch_rows(columns="item_id, source") == [("tent", None)]


def test_load_preserves_file_order_of_undated_ratings(database, load):
    for _ in range(2):
        load("user,item,stars\nann,tent,5\nann,tent,1\nann,tent,5\n")
    assert (database.get_interests("ann"), database.fetch_value("SELECT count(*) FROM recsys.ratings")) == (
        {"tent": 1},
        3,
    )


def test_load_stores_first_rating_scale_and_rejects_another(run_load, load, fetch_rows):
    assert "--rating-scale" in run_load("user,item,rating\nann,tent,9\n").err
    load("user,item,rating\nann,tent,9\n", "--rating-scale", "0-10")
    assert "stored ratings have 0 to 10" in run_load(SAMPLES["movielens"].text).err
    assert fetch_rows("settings", "rating_min, rating_max") == [(0, 10)]


def test_load_describes_item_from_latest_sale_until_item_is_edited(database, load, fetch_rows):
    def load_sale(order, date, title, price):
        load(f"order,sku,title,category,price,date\n{order},A,{title},Mugs,{price},{date}\n")
        return fetch_rows("items", "title, category, price")

    assert load_sale(2, "2024-02-01", "Mug", 5) == [("Mug", "Mugs", 5)]
    assert load_sale(1, "2024-01-01", "Old mug", 4) == [("Mug", "Mugs", 5)]
    assert load_sale(3, "2024-03-01", "New mug", 6) == [("New mug", "Mugs", 6)]
    assert load_sale(4, "2024-04-01", "damaged", 0) == [("New mug", "Mugs", 6)]
    database.upsert_items("A", title="New mug", category=None)
    assert load_sale(5, "2024-05-01", "Sale mug", 3) == [("New mug", "Mugs", 6)]


def test_load_updates_only_columns_present_in_catalog(load, fetch_rows):
    load("sku,title,price\nA,Mug,5\n")
    load("order,sku,title,price\n1,A,Cup,4\n")
    load("sku,stock\nA,3\nA,0\n")
    assert fetch_rows("items", "title, price, available") == [("Mug", 5, False)]


def test_load_marks_charges_unless_is_charge_is_overridden(database, run_load, load):
    charges = [
        "POSTAGE",
        "Express Shipping (2-3 day)",
        "Tip",
        "Credit card fee",
        "Discount 10%",
        "Manual",
        "Custom Amount",
        *("Route Package Protection", "Shipping Protection by Route", "Gift Wrapping", "VAT 20%", "Shipping $5"),
    ]
    products = [
        "POSTAGE STAMP ALBUM",
        "French tip",
        "Coffee",
        "Shipping container lamp",
        "Manual grinder",
        "Card",
        "Day",
    ]
    products += ["Service manual", "Portrait commission", "Charge 6", "VAT 69", "Die kleine Fee", "Sun protection"]
    orders = "customer,item\n" + "".join(f"{name},{item}\n" for name in ("ann", "bob") for item in charges + products)

    assert set(load(orders)["charges"]) == set(charges)
    database.rebuild()
    assert set(database.best_sellers(n=40)) == set(products)

    database.execute(re.search("UPDATE .*;", run_load(orders).out)[0].replace("...", "Manual"))
    assert "Manual" not in load(orders)["charges"]
    database.rebuild()
    assert "Manual" in database.best_sellers(n=40)


def test_load_reports_near_duplicate_ids_without_merging_them(load, fetch_rows):
    report = load("customer,sku\nann,85123A\nann,85123a\nann,007\nann,7\nann,8\n")
    assert report["near_duplicates"] == [["007", "7"], ["85123A", "85123a"]]
    assert len(fetch_rows()) == 5
    load("sku,title\n9B,Mug\n")
    assert load("customer,sku\nann,9b\n")["near_duplicates"] == [["9B", "9b"]]


def test_load_stores_no_name_or_phone_number(database, load):
    load(SAMPLES["shopify"].text)
    schema_dump = database.fetch_value("SELECT schema_to_xml('recsys', TRUE, FALSE, '')::text")
    assert "ann@example.com" in schema_dump
    assert not re.search("Aré|555-0100", schema_dump)


def test_load_matches_emails_case_insensitively(database, load):
    lines = [("ANN@example.com", "tent"), ("bob@example.com", "tent"), ("bob@example.com", "stove")]
    lines += [("Ann@Example.com", "stove"), ("Cat@Example.com", "tent")]
    load(SHOPIFY_HEADER + "".join(f"#{n},{email},paid,,,1,{item},1,,,,,,,\n" for n, (email, item) in enumerate(lines)))
    database.rebuild()
    assert database.recommend("Cat@Example.com", fallback=False) == ["stove"]

    database.insert("purchases", customer_id="CAT@example.com", item_id="stove")
    assert database.recommend("Cat@Example.com") == database.recommend("cat@example.com") == []
    database.call("forget_customer", "cat@example.com")
    assert database.fetch_value("SELECT count(*) FROM recsys.purchases") == 4


class TestQuery:
    @pytest.fixture(autouse=True)
    def _source_table(self, database):
        database.execute("""
            CREATE TABLE public.my_orders AS
            SELECT 1 AS id, 17850 AS buyer, '007' AS sku, 2.5 AS qty, 'paid' AS state
        """)

    def test_load_query_is_idempotent_and_applies_cancellations(self, cli, database, fetch_rows):
        select = "SELECT id AS order_id, buyer, sku, qty, state AS status FROM my_orders WHERE sku LIKE '0%';"
        for _ in range(2):
            assert cli("load", "--query", select).code == 0
        assert fetch_rows(columns="customer_id, item_id, quantity") == [("17850", "007", 2.5)]

        database.execute("UPDATE my_orders SET state = 'cancelled'")
        cli("load", "--query", select)
        assert fetch_rows() == []

    @pytest.mark.parametrize(
        "select",
        ["DELETE FROM my_orders RETURNING buyer, sku", "SELECT 1; COMMIT; DELETE FROM my_orders", "SELECT nope"],
    )
    def test_load_query_rejects_anything_but_one_valid_select(self, cli, database, select):
        assert "--query must be one SELECT" in cli("load", "--query", select).err
        assert database.fetch_value("SELECT count(*) FROM my_orders") == 1
