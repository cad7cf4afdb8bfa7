import pytest

from recsys.ingest.parsing.currencies import extract_currency
from tests.integration.ingest.more_samples import MORE_SAMPLES
from tests.integration.ingest.samples import SAMPLES


@pytest.mark.parametrize(
    ("cell", "expected"),
    [
        *[("€5", "EUR"), ("(£1,200.50)", "GBP"), ("5,00 zł", "PLN"), ("US$5", "USD"), ("$5 CAD", "CAD")],
        *[("JPY 1500", "JPY"), ("$5", None), ("¥1500", None), ("5 kr", None), ("E£5", None), ("NULL", None), (5, None)],
    ],
)
def test_extract_currency_ignores_ambiguous_symbols(cell, expected):
    assert extract_currency(cell) == expected


@pytest.mark.parametrize(("flags", "default"), [((), None), (("--currency", "cad"), "CAD")])
def test_load_prefers_column_then_symbol_then_flag(load, fetch_rows, flags, default):
    load(
        "order,sku,price,amount,Currency\n1,a,10,,usd\n2,b,£5,,JPY\n3,c,5,€5,\n4,d,£5,,\n5,e,$5,,$\n6,f,5,,€\n", *flags
    )

    assert [row[1] for row in fetch_rows(columns="item_id, currency")] == ["USD", "JPY", "EUR", "GBP", default, "EUR"]


def test_load_copies_currency_within_order_and_to_its_returns(load, fetch_rows):
    load(
        "order,sku,qty,price,refunded qty,Unit\n1,a,1,10,,USD\n1,b,2,10,1,\n2,c,1,10,,\n,d,1,1500,,JPY\n,e,1,10,,\n",
        "--columns=currency=Unit",
    )

    assert fetch_rows(columns="item_id, amount, currency") == [
        ("a", 10, "USD"),
        ("b", -10, "USD"),
        ("b", 20, "USD"),
        ("c", 10, None),
        ("d", 1500, "JPY"),
        ("e", 10, None),
    ]


def test_load_reads_currency_column_of_each_shop_layout(database, load, fetch_rows):
    headings = {
        **dict.fromkeys(["shopify", "squarespace", "etsy", "wix"], "Currency"),
        **dict.fromkeys(["amazon", "amazon sales"], "currency"),
        "woocommerce by line": "order_currency",
        "magento order items": "order_currency_code",
    }
    for layout, heading in headings.items():
        header, *rows = (SAMPLES | MORE_SAMPLES)[layout].text.splitlines()
        database.execute("DELETE FROM recsys.purchases")
        load("\n".join([f"{header},{heading}", *(f"{row},SEK" for row in rows)]))
        assert fetch_rows(columns="DISTINCT currency") == [("SEK",)], layout


def test_load_rejects_invalid_currency(run_load, load, fetch_rows):
    content = "order,sku,price,Currency\n1,a,10,EUR\n2,b,10,Euro\n"

    assert 'line 3: "Euro" in column "Currency" is not a three-letter currency code' in run_load(content).err
    assert '--currency must be a three-letter code, such as EUR, not "$"' in run_load(content, "--currency=$").err
    assert fetch_rows() == []

    load(content, "--columns=currency=", "--currency=EUR")
    assert fetch_rows(columns="currency") == [("EUR",), ("EUR",)]
