import json
import uuid
from pathlib import Path

import pytest

from tests.support.source_tables import SourceTables


def test_connect_installs_copies_and_reports_unused_columns(run, empty_database):
    purchases_query = "SELECT 7 AS customer_id, 8 AS item_id, 'paid' AS status"

    result = run("--db", empty_database, "connect", "--purchases", purchases_query)

    assert "Purchases: 1 written, 0 removed." in result.out
    assert "not used: status" in result.err
    synced = json.loads(run("--db", empty_database, "sync", "--format=json").out)
    assert synced == [{"kind": "purchases", "added": 0, "removed": 0, "was_full": True, "rejected": 0}]


def test_sync_preserves_typed_ids_and_search_path(database):
    customer_id = uuid.uuid4()
    database.execute(
        'CREATE SCHEMA "My Shop"; CREATE TABLE "My Shop"."Sales" (customer_id uuid, item_id text, order_id numeric)'
    )
    database.execute(
        """INSERT INTO "My Shop"."Sales" (customer_id, item_id, order_id)
        SELECT %s, unnest('{10.0, "NULL", " 007", "", NULL}'::text[]), 1""",
        customer_id,
    )

    database.execute("""SET search_path = "My Shop"; """)
    database.execute("""CALL recsys.connect('"Sales"')""")
    database.execute("RESET search_path")
    database.execute("CALL recsys.sync()")

    assert database.get_interests(str(customer_id)) == {"10.0": 1, "NULL": 1, " 007": 1}


def test_sync_parses_naive_timestamps_in_stored_time_zone(source, database):
    database.execute(
        "INSERT INTO reviews (customer_id, item_id, rating, rated_at, updated_at) "
        "VALUES ('ann', 3, 5, '2024-01-01 09:00', now())"
    )
    source.sync()
    before = database.execute("TABLE recsys.ratings")

    database.execute("SET timezone = 'Asia/Tokyo'")
    source.sync()

    assert database.execute("TABLE recsys.ratings") == before
    assert database.fetch_value("SHOW timezone") == "Asia/Tokyo"


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ([], "Name a platform (medusa, oscar, vendure), or give --purchases"),
        (["shopify"], "nor one of the platforms: medusa, oscar, vendure"),
        (["oscar"], 'relation "order_order" does not exist'),
        (["--purchases", "nothing"], "There is no view or table 'nothing'"),
        (["--purchases", "orders"], "no column item_id, only id, buyer"),
        (["--purchases", "goods"], "no column customer_id or order_id"),
        (["--purchases", "recsys.purchases"], "is in the schema recsys"),
        (["--purchases", "sales", "--ratings", "sales"], "ratings has no column rating"),
        (
            ["--items", "SELECT 1 AS item_id, 'invalid' AS price"],
            'items can\'t be read: invalid input syntax for type numeric: "invalid"',
        ),
    ],
)
def test_connect_rejects_invalid_source(database, cli, arguments, message):
    SourceTables(database)

    result = cli("connect", *arguments)

    assert (result.code, database.execute("TABLE recsys.mirrors")) == (1, [])
    assert message in result.err
    assert "No tables are connected" in cli("sync").err


def test_connect_skips_item_with_several_rows(database, cli):
    SourceTables(database)

    cli("connect", "--items", "/* Two. */ (SELECT item_id FROM goods) UNION ALL SELECT 1")

    assert database.execute("SELECT item_id, reason FROM recsys.sync_rejects") == [("1", "item_id has several rows")]
    assert database.fetch_value("SELECT count(*) FROM recsys.items") == 4


def test_connect_reads_preset_file_with_bom_and_crlf(source, database, cli):
    assert "-- name: purchases" in cli("connect", "oscar", "--sql").out
    Path("shop.sql").write_bytes(
        "-- name: items \r\n-- First.\r\nSELECT *, 'é' AS creator FROM goods; -- Last.\r\n".encode("utf-8-sig")
    )

    assert cli("connect", "shop.sql").code == 0

    assert set(database.fetch_column("SELECT creator FROM recsys.items")) == {"é"}
    assert database.fetch_column("SELECT kind FROM recsys.mirrors ORDER BY 1") == ["items", "purchases", "ratings"]


def test_disconnect_keeps_copied_rows(source, database, cli):
    before = source.list_synced_lines()
    assert cli("disconnect").code == 0

    source.connect()
    assert source.list_synced_lines() == before

    cli("disconnect")
    cli("connect", "--purchases", "SELECT 1 AS order_id, 'zoe' AS customer_id, 9 AS item_id, now() AS purchased_at")
    assert source.list_synced_lines() == sorted([*before, "1 zoe 9"])


def test_connect_does_not_block_source_ddl(source, database):
    database.execute("CALL recsys.connect(ratings => 'SELECT customer_id, item_id, rating FROM reviews')")

    database.execute("ALTER TABLE reviews ALTER item_id TYPE bigint")
    database.execute("INSERT INTO reviews (customer_id, item_id, rating) VALUES ('ann', 3, 5)")
    database.execute("CREATE TABLE copied AS TABLE sales; DROP VIEW sales; ALTER TABLE copied RENAME TO sales")
    source.sync()

    assert database.get_interests("ann") == {"1": 1, "2": 1, "3": 1}


def test_failed_connect_restores_previous_mirrors(source, database, cli):
    before = database.execute("TABLE recsys.mirrors ORDER BY kind")

    assert "nearly empty" in cli("connect", "--items", "SELECT item_id FROM goods WHERE FALSE").err

    assert database.execute("TABLE recsys.mirrors ORDER BY kind") == before


def test_connect_replaces_previously_loaded_rows(database, cli):
    source = SourceTables(database)
    source.insert_order(1, "ann", 1, 2)
    source.insert_order(2, None, 1)
    purchases_query = "SELECT customer_id, item_id, purchased_at FROM sales"
    for query in ("SELECT item_id, title FROM goods", purchases_query):
        assert cli("load", "--query", query).code == 0
    database.execute("DELETE FROM products WHERE id = 2")

    cli("connect", "--purchases", purchases_query, "--items", "goods")
    database.rebuild()

    assert (source.list_synced_lines(), database.best_sellers()) == (["1", "ann 1", "ann 2"], ["1"])
