"""How a load updates recsys.items, and that it never blocks a checkout."""

from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from recsys.database import connect
from recsys.ingest import progress
from tests.support.cluster import wait_until

WOOCOMMERCE_HEADER = (
    "ID,Type,SKU,Name,Published,Date sale price starts,Sale price,Regular price,Categories,Tags,Parent\n"
)


def make_catalog(item_count, price):
    return "sku,title,price\n" + "".join(f"i{n:04},Item {n},{price}\n" for n in range(item_count))


def test_load_stores_and_replaces_category_paths(load, fetch_rows):
    load(WOOCOMMERCE_HEADER + '1,simple,W,Wine,1,,,9,"Gifts\\, cards, Alcohol>Wine","red\\, dry, French",\n')
    assert fetch_rows("items", "category, other_categories, tags") == [
        ("Gifts, cards", ["Alcohol > Wine"], ["red, dry", "French"])
    ]
    load(WOOCOMMERCE_HEADER + "1,simple,W,Wine,1,,,9,Alcohol,,\n")
    assert fetch_rows("items", "category, other_categories") == [("Alcohol", None)]


def test_load_uses_sale_price_only_after_start_date(load, fetch_rows):
    load(
        WOOCOMMERCE_HEADER
        + "1,simple,A,Cap,1,2199-11-26 0:00:00,5,20,,,\n2,simple,B,Hat,1,2020-11-26 0:00:00,5,20,,,\n"
    )
    assert fetch_rows("items", "item_id, price") == [("A", 20), ("B", 5)]


@pytest.mark.parametrize(
    "header",
    [
        "ID,Typ,Artikelnummer,Name,Veröffentlicht,Vorrätig?,Regulärer Preis",
        "ID,Тип,Артикул,Имя,Опубликован,В наличии?,Базовая цена",  # noqa: RUF001
        "ID,Type,UGS,Nom,Publié,En stock ?,Tarif régulier",
    ],
)
def test_load_maps_translated_woocommerce_headings(load, fetch_rows, header):
    load(f'{header}\n1,simple,A,Cap,1,1,"9,50"\n2,simple,B,Hat,-1,1,9\n3,simple,C,Bag,1,0,9\n')
    assert fetch_rows("items", "item_id, price, available") == [("A", 9.5, True), ("B", 9, False), ("C", 9, False)]


def test_load_derives_price_from_most_frequent_sale_price(load, fetch_rows):
    def load_sales(day, *prices):
        load(
            "order,sku,price,date\n"
            + "".join(f"{day}-{n},A,{p},2024-12-0{day} 1{n}:00\n" for n, p in enumerate(prices))
        )
        return fetch_rows("items", "price")

    assert load_sales(1, 5, 5, 5, 1) == [(5,)]
    assert load_sales(2, 2) == load_sales(2, 2) == [(5,)]
    assert load_sales(3, 6, 6, 6) == [(6,)]


def test_load_prefers_catalog_fields_to_order_fields(cli, fetch_rows):
    Path("items.csv").write_text("sku,title\nA,Mug\n")
    Path("orders.csv").write_text("order,sku,title,price\n1,A,Cup,4\n")
    cli("load", "items.csv", "orders.csv")
    assert fetch_rows("items", "title, price") == [("Mug", 4)]


def test_load_neither_updates_nor_locks_unchanged_items(database, load):
    load(make_catalog(3, 5))
    versions = "SELECT xmin::text, xmax::text FROM recsys.items WHERE item_id = 'i0001'"
    before = database.execute(versions)
    with connect(database.conninfo) as checkout, checkout.transaction():
        checkout.execute("UPDATE recsys.items SET available = false WHERE item_id = 'i0000'")
        load(make_catalog(3, 5))
    assert database.execute(versions) == before


def test_load_neither_blocks_nor_deadlocks_with_checkout(database, load, fetch_rows):
    load(make_catalog(2500, 5))
    with ThreadPoolExecutor() as pool, connect(database.conninfo) as checkout:
        with checkout.transaction():
            checkout.execute("UPDATE recsys.items SET available = false WHERE item_id = 'i2000'")
            future = pool.submit(load, make_catalog(2500, 6))
            wait_until(lambda: database.fetch_value("SELECT count(*) FROM recsys.items WHERE price = 6") == 2499)
            assert "has yet to write" in str(database.execute("SELECT * FROM recsys.problems()"))
            checkout.execute(
                "SET LOCAL lock_timeout = '2s'; UPDATE recsys.items SET available = false WHERE item_id = 'i0000'"
            )
        future.result()
    assert fetch_rows("items", "min(price), count(available)") == [(6, 2)]


def test_load_logs_progress(run_load, monkeypatch):
    monkeypatch.setattr(progress, "INTERVAL_SECONDS", 0.005)
    assert "rows read" in run_load(make_catalog(2500, 5)).err


def test_load_derives_availability_from_stock_and_status_columns(load, fetch_rows):
    load("sku,stock,active,status,discontinued\na,0,yes,,0\nb,5,no,,0\nc,5,yes,Hidden,0\nd,5,yes,,1\ne,5,yes,,0\n")
    assert fetch_rows("items", "available") == [(False,)] * 4 + [(True,)]
