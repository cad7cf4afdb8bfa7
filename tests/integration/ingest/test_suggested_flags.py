"""The flags that an error suggests, used exactly as printed, load the expected rows."""

import re
import shlex

import pytest

SHARED_ACCOUNT_CSV = "order,customer,item\n" + "".join(f"{n},{'POS 1' if n else 'ann'},tea\n" for n in range(200))
UNKNOWN_STATUS_CSV = "order,item,status\n1,tea,paid\n2,bun,Bob's shelf\n3,bun,Bob's shelf\n"
PERSON_NAME_CSV = "order,customer,item\n1,John Smith,tea\n"
LINE_COLUMNS = "customer_id, item_id, quantity"

# The file content, the text of the suggestion to follow at each error, and the expected table, columns and rows.
CASES = {
    "status is sold": (UNKNOWN_STATUS_CSV, ["they are sales"], "purchases", "item_id", [("bun",), ("bun",), ("tea",)]),
    "status is not sold": (UNKNOWN_STATUS_CSV, ["they are not"], "purchases", "item_id", [("tea",)]),
    "shared account is a guest": (
        SHARED_ACCOUNT_CSV,
        ["stands for guests"],
        "purchases",
        "DISTINCT customer_id",
        [("ann",), (None,)],
    ),
    "shared account is a customer": (
        SHARED_ACCOUNT_CSV,
        ["real customer"],
        "purchases",
        "DISTINCT customer_id",
        [("POS 1",), ("ann",)],
    ),
    "names are ids": (PERSON_NAME_CSV, ["may be stored"], "purchases", "customer_id", [("John Smith",)]),
    "names are not ids": (PERSON_NAME_CSV, ["not"], "purchases", "customer_id", [(None,)]),
    "baskets": (
        "milk,rye bread,plums\nrye bread\nmilk,plums\n",
        ["one basket per line"],
        "purchases",
        "count(*), count(DISTINCT order_id), count(customer_id)",
        [(6, 3, 0)],
    ),
    "item by heading": (
        "InvoiceLineId,InvoiceId,TrackId,Quantity\n1,1,71,2\n",
        ["TrackId"],
        "purchases",
        LINE_COLUMNS,
        [(None, "71", 2)],
    ),
    "two item columns": ("user,SKU,Product ID\nann,a,1\n", ["second"], "purchases", "item_id", [("a",)]),
    "rating by heading": (
        "user,item,My Rating\nann,tea,1\n",
        ["a rating"],
        "ratings",
        "item_id, rating",
        [("tea", 1)],
    ),
    "rating by values": (
        "user,item,verdict\nann,tea,1\nann,bun,5\nbob,tea,4\nbob,jam,5\n",
        ["a rating"],
        "ratings",
        "sum(rating)",
        [(15,)],
    ),
    "customer by heading": (
        "order,Kunden-Nr,item\n1,17,tea\n",
        ["the customer"],
        "purchases",
        LINE_COLUMNS,
        [("17", "tea", 1)],
    ),
    "customer by values": (
        "order,who,item\n1,a@example.com,tea\n",
        ["the customer"],
        "purchases",
        LINE_COLUMNS,
        [("a@example.com", "tea", 1)],
    ),
    "quantity": ("order,item,Menge\n1,tea,-2\n", ["the quantity"], "purchases", LINE_COLUMNS, [(None, "tea", -2)]),
    "quantity disabled": ("order,item,Menge\n1,tea,-2\n", ["not"], "purchases", LINE_COLUMNS, [(None, "tea", 1)]),
    "status by values": (
        "order,item,stage\n1,tea,paid\n2,bun,cancelled\n",
        ["status"],
        "purchases",
        "item_id",
        [("tea",)],
    ),
    "void": ("order,item,Was voided\n1,tea,no\n1,bun,yes\n", ["voided"], "purchases", "item_id", [("tea",)]),
    "stock": (
        "sku,title,On hand\na,Tea,0\nb,Bun,4\n",
        ["the stock"],
        "items",
        "item_id, available",
        [("a", False), ("b", True)],
    ),
    "stock in words": (
        "sku,title,Shelf\na,Tea,Sold out\nb,Bun,In stock\n",
        ["the stock"],
        "items",
        "item_id, available",
        [("a", False), ("b", True)],
    ),
    "purchases that look like a catalogue": (
        "Kundennummer,Artikelnummer,title,price\n17,a,Tea,3\n",
        ["something sold", "Artikelnummer", "the customer"],
        "purchases",
        LINE_COLUMNS,
        [("17", "a", 1)],
    ),
    "time": ("t_dat,user,item\n2024-12-01,ann,tea\n", ["time"], "purchases", "count(purchased_at)", [(1,)]),
    "orders with reviews": (
        "order,user,item,stars\n1,ann,tea,\n",
        ["purchases"],
        "purchases",
        LINE_COLUMNS,
        [("ann", "tea", 1)],
    ),
    "a catalogue with a date": (
        "sku,title,date\na,Tea,2024-12-01\n",
        ["another product"],
        "items",
        "title",
        [("Tea",)],
    ),
}


@pytest.mark.parametrize("case", CASES)
def test_load_succeeds_with_suggested_flags(run_load, fetch_rows, case):
    content, choices, table, columns, expected = CASES[case]
    flags = []
    for choice in choices:
        result = run_load(content, *flags)
        assert (result.code, fetch_rows(), fetch_rows("items")) == (1, [], [])
        flags += shlex.split(re.search(rf"  If .*{choice}.*, add: (.*)", result.err)[1])
    result = run_load(content, *flags)
    assert result.code == 0, result.err
    assert fetch_rows(table, columns) == expected


def test_dry_run_lists_unknown_status_with_count(run_load):
    assert """"Bob's shelf" (2)""" in run_load(UNKNOWN_STATUS_CSV, "--dry-run").err


def test_load_suggests_rating_scale_from_file(run_load, fetch_rows):
    ratings = "User-ID;ISBN;Book-Rating\n1;a;9\n1;b;0\n"
    run_load(ratings, *re.search(r"(--rating-scale) ([\d-]+)", run_load(ratings).err).groups())
    assert fetch_rows("ratings", "rating") == [(0,), (9,)]


def test_load_summary_lists_unused_columns_and_omits_ascii_encoding(run_load):
    out = run_load("order,item,Till,Weather\n1,tea,A,wet\n").out
    assert "Not used: Till, Weather" in out
    assert "Read as" not in out
