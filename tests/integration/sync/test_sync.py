from concurrent.futures import ThreadPoolExecutor

import psycopg
import pytest

from recsys import Repository
from recsys.database import connect
from tests.support.cluster import wait_until

LOCK_WAITERS = "SELECT FROM pg_stat_activity WHERE datname = current_database() AND wait_event_type = 'Lock'"


def wait_for_rows(conninfo, query):
    with connect(conninfo) as connection:
        wait_until(lambda: connection.execute(query).fetchall())


@pytest.fixture
def repository(database):
    return Repository(database.connection)


def test_refresh_and_rebuild_sync_first(source, database, cli):
    cli("rebuild")
    assert database.recommend("cat", fallback=False) == ["2"]

    source.insert_order(4, "cat", 2)
    database.refresh()
    assert database.recommend("cat", fallback=False) == []


def test_large_source_syncs_incrementally_between_full_comparisons(source, database):
    database.execute("""
        INSERT INTO orders (id, buyer, placed_at, is_cancelled, updated_at)
        SELECT id, id, '2024-01-01', FALSE, '2024-01-01' FROM generate_series(10, 11000) AS id;
        INSERT INTO lines (id, order_id, product_id, quantity)
        SELECT id, id, 3, 1 FROM generate_series(10, 11000) AS id;
        ANALYZE orders, lines
    """)
    source.sync()
    database.execute("UPDATE recsys.mirrors SET compared_rows = 100001 WHERE kind = 'purchases'")
    source.update_order(1, "is_cancelled = TRUE")
    database.execute("DELETE FROM orders WHERE id = 2")

    with database.connection.transaction():
        rows_read_query = """SELECT sum(seq_tup_read + idx_tup_fetch) FROM pg_stat_xact_user_tables
            WHERE relname IN ('orders', 'lines', 'purchases')"""
        before = database.fetch_value(rows_read_query)
        database.execute("SELECT recsys._sync_step(step, FALSE, FALSE) FROM generate_series(1, 3) AS step")
        assert database.fetch_value(rows_read_query) - before < 200
    assert (database.get_interests("ann"), len(database.get_interests("bob"))) == ({}, 2)

    database.execute("UPDATE recsys.mirrors SET compared_at = compared_at - interval '5 minutes'")
    source.sync()
    assert database.get_interests("bob") == {}


def test_incremental_sync_reads_late_commit(source, database):
    database.execute("UPDATE orders SET updated_at = now() - interval '3 hours'")
    source.connect()
    with psycopg.connect(database.conninfo) as late_transaction:
        late_transaction.execute(
            "UPDATE orders SET buyer = 'dan', updated_at = now() - interval '2 hours' WHERE id = 3"
        )
        for order in (1, 2, 1):
            source.update_order(order)
            source.sync_as_if_large()

    source.sync_as_if_large()

    assert "3 dan 1" in source.list_synced_lines()


def test_incremental_sync_ignores_future_watermark(source, database):
    database.execute("UPDATE orders SET updated_at = '2099-01-01' WHERE id = 1")
    source.connect()
    source.sync_as_if_large()

    source.insert_order(4, "dan", 3)
    source.sync_as_if_large()

    assert "4 dan 3" in source.list_synced_lines()


@pytest.mark.parametrize("sync_method", ["sync", "sync_as_if_large"])
@pytest.mark.parametrize("order_id", [4, None])
def test_sync_deduplicates_recorded_purchase(source, repository, sync_method, order_id):
    source.insert_order(4, "dan", 3, 4, placed_at="now")
    repository.record_purchase("dan", 3, order_id=order_id)
    getattr(source, sync_method)()
    repository.record_purchase("dan", 4, order_id=order_id)
    getattr(source, sync_method)()

    assert [line for line in source.list_synced_lines() if "dan" in line] == ["4 dan 3", "4 dan 4"]


def test_sync_deletes_recorded_purchase_of_cancelled_order(source, database, repository):
    source.insert_order(4, "dan", 3)
    repository.record_purchase("dan", 3, order_id=4)
    source.update_order(4, "is_cancelled = TRUE")

    source.sync_as_if_large()

    assert database.get_interests("dan") == {}


def test_sync_preserves_unmirrored_rows(source, database, repository):
    database.insert_order("1", "ann", order_id="1", source="till")
    database.insert_order("1 old", "zoe", order_id="2", on=-400)
    database.insert_ratings("zoe", old=5)
    database.upsert_items("old 1", creator="Us")
    repository.record_return(3, 1)
    before = source.list_synced_lines()

    database.execute("UPDATE products SET name = NULL, tags = NULL")
    source.sync()

    assert source.list_synced_lines() == before
    assert (database.get_interests("cat"), database.fetch_value("SELECT count(*) FROM recsys.ratings")) == ({"1": 0}, 1)
    assert database.execute("SELECT title, tags FROM recsys.items WHERE creator = 'Us'") == [(None, None)] * 2


def test_sync_hides_items_missing_from_source(source, database):
    source.insert_order(4, "dan", 1, 9)
    database.execute("DELETE FROM products WHERE id = 2")
    database.rebuild()
    assert database.best_sellers() == ["1"]

    database.execute("INSERT INTO products (id) VALUES (2), (9)")
    source.sync()
    assert database.best_sellers() == ["1", "2", "9"]


def test_sync_skips_erased_customer_until_new_order(source, database, repository):
    repository.forget_customer("ann")
    source.update_order(1, "buyer = NULL")
    source.insert_order(4, "ann", 3)
    source.sync()
    assert source.list_synced_lines() == ["2 bob 1", "2 bob 2", "3 cat 1"]

    source.insert_order(5, "ann", 4, placed_at="now")
    source.sync()
    assert database.get_interests("ann") == {"4": 1}


def test_sync_applies_erasure_and_concurrent_merge(source, database, repository):
    source.insert_order(4, "ann", 3)
    source.insert_order(5, "bob", 3)

    repository.forget_customer("ann")
    with psycopg.connect(database.conninfo) as merge_connection, ThreadPoolExecutor() as pool:
        Repository(merge_connection).merge_customers("bob", "cat")
        write_future = pool.submit(source.sync)
        wait_for_rows(database.conninfo, LOCK_WAITERS)
        merge_connection.commit()
        write_future.result()

    assert source.list_synced_lines() == ["2 cat 1", "2 cat 2", "3 cat 1", "5 cat 3"]


@pytest.mark.parametrize("table", ["lines", "products"])
def test_sync_rejects_emptied_source_unless_forced(source, database, cli, table):
    database.rebuild()
    before = source.list_synced_lines(), database.best_sellers()
    database.execute(f"TRUNCATE {table}")

    for command in ("sync", "refresh", "rebuild", "status"):
        result = cli(command)
        assert result.code == 1
        assert "is nearly empty (0 rows, down from 5)" in result.out + result.err
    assert (source.list_synced_lines(), database.best_sellers(), database.count_staged_rows()) == (*before, 0)

    assert cli("sync", "--force").code == 0
    assert not database.fetch_value(f"SELECT count(*) FROM recsys.{'items' if table == 'products' else 'purchases'}")
    assert "sync" not in cli("status").out


def test_refresh_applies_erasure_when_sync_fails(source, database, repository):
    database.rebuild()
    database.execute("DROP VIEW goods")
    repository.forget_customer("ann")

    with pytest.raises(psycopg.errors.UndefinedTable, match=r"The sync failed.*items can't be read"):
        database.refresh()

    assert database.get_pairs() == {}


def test_status_reports_sync_lag(source, database, cli):
    database.rebuild()
    assert "Synced" in cli("status", "--max-lag", "1 hour").out

    database.execute("UPDATE recsys.mirrors SET synced_at = now() - interval '2 hours'")

    assert "last synced 2 hours ago" in cli("status", "--max-lag", "1 hour").out


def test_sync_as_builder_needs_only_select(source, database, run, create_role):
    builder = create_role()
    database.execute("SELECT recsys.grant_role(%s, 'builder')", builder)
    database.execute(f"REVOKE TEMPORARY ON DATABASE {database.connection.info.dbname} FROM PUBLIC")
    source.insert_order(4, "dan", 3)
    assert f"Grant SELECT on it to {builder}" in run("--db", database.get_role_conninfo(builder), "sync").err

    database.execute(f"GRANT SELECT ON sales, goods, reviews TO {builder}; UPDATE products SET price = 1")

    assert run("--db", database.get_role_conninfo(builder), "refresh").code == 0
    assert "4 dan 3" in source.list_synced_lines()
    assert set(database.fetch_column("SELECT price FROM recsys.items")) == {1}


def test_sync_aborts_during_source_migration(source, database, cli):
    database.rebuild()
    with psycopg.connect(database.conninfo) as migration:
        migration.execute("ALTER TABLE lines ADD note text")

        assert (cli("sync").code, cli("refresh").code) == (75, 0)

    assert not database.fetch_column("SELECT problem FROM recsys.problems() WHERE is_critical")


def test_sync_aborts_long_read_for_queued_migration(source, database):
    database.execute(
        "DROP VIEW goods; CREATE VIEW goods AS SELECT generate_series(id, 100000000) AS item_id FROM products"
    )
    database.execute("UPDATE recsys.mirrors SET columns = '{item_id}' WHERE kind = 'items'")
    with ThreadPoolExecutor() as pool, connect(database.conninfo) as migration:
        sync_future = pool.submit(source.sync)
        wait_for_rows(
            database.conninfo, "SELECT FROM pg_locks WHERE relation = 'products'::regclass AND pid <> pg_backend_pid()"
        )

        migration.execute("SET lock_timeout = '10s'; ALTER TABLE products ADD note text")

        assert isinstance(sync_future.exception(), psycopg.errors.ObjectInUse)


def test_sync_defers_locked_items(source, database):
    database.execute("UPDATE products SET price = 1; DELETE FROM products WHERE id = 2")
    with psycopg.connect(database.conninfo) as checkout:
        checkout.execute("UPDATE recsys.items SET available = TRUE WHERE item_id IN ('1', '2')")
        source.sync()
    assert database.fetch_column("SELECT price FROM recsys.items ORDER BY item_id") == [10, 10, 1, 1, 1]

    source.sync()
    assert database.fetch_column("SELECT price FROM recsys.items") == [1] * 4


def test_sync_does_not_duplicate_line_moved_by_concurrent_merge(source, database):
    database.execute("UPDATE lines SET quantity = 5 WHERE order_id = 3")
    with psycopg.connect(database.conninfo) as merge_connection, ThreadPoolExecutor() as pool:
        Repository(merge_connection).merge_customers("visitor", "dan")
        sync_future = pool.submit(source.sync)
        wait_for_rows(database.conninfo, LOCK_WAITERS)
        Repository(merge_connection).merge_customers("cat", "dan")
        merge_connection.commit()
        sync_future.result()

    assert database.execute("SELECT customer_id, quantity FROM recsys.purchases WHERE order_id = '3'") == [("dan", 5)]


def test_sync_moves_and_deletes_recorded_return_with_its_sale(source, repository):
    repository.record_return(3, 1)
    source.update_order(3, "buyer = 'dan'")
    source.sync()
    assert source.list_synced_lines()[-2:] == ["3 dan 1"] * 2

    source.update_order(3, "is_cancelled = TRUE")
    source.sync()
    assert source.list_synced_lines()[-1] == "2 bob 2"


def test_sync_keeps_order_that_shares_erased_order_id(source, database, repository):
    database.insert_order("old", "zoe", order_id="3", on=-400)

    repository.forget_customer("zoe")
    source.sync()

    assert "3 cat 1" in source.list_synced_lines()


@pytest.mark.parametrize("updated_at", ["current_date", "NULL::timestamp"])
def test_incremental_sync_reads_date_or_null_updated_at(source, database, updated_at):
    database.execute(
        f"CALL recsys.connect('SELECT customer_id, item_id, order_id, {updated_at} AS updated_at FROM sales')"
    )
    for order in (4, 5, 6):
        source.insert_order(order, "dan", order)
        source.sync_as_if_large()

    assert len(database.get_interests("dan")) == 3


def test_sync_skips_invalid_rows_until_corrected(source, database, cli):
    source.insert_order(4, "dan", 3)
    database.execute("UPDATE products SET price = 'NaN' WHERE id = 2")
    database.execute("INSERT INTO reviews (customer_id, item_id, rating) VALUES ('ann', 3, 0), ('bob', 3, 5)")

    assert "2 invalid rows are skipped" in cli("sync").out
    assert (database.get_interests("dan"), database.fetch_column("SELECT rating FROM recsys.ratings")) == (
        {"3": 1},
        [5],
    )
    assert database.execute("SELECT customer_id, item_id, reason FROM recsys.sync_rejects ORDER BY kind") == [
        (None, "2", "price must be a number, got NaN"),
        ("ann", "3", "rating must be from 1 to 5, got 0"),
    ]
    assert "The sync skips 2 invalid rows" in cli("status").out

    database.execute("UPDATE products SET price = 10; DELETE FROM reviews WHERE rating = 0")
    assert "invalid" not in cli("sync").out
    assert database.execute("TABLE recsys.sync_rejects") == []


def test_sync_fails_under_row_security_without_deleting(source, database, run, create_role):
    builder = create_role()
    database.execute("SELECT recsys.grant_role(%s, 'builder')", builder)
    database.execute("INSERT INTO reviews (customer_id, item_id, rating) VALUES ('ann', 3, 5)")
    database.execute("ALTER TABLE reviews ENABLE ROW LEVEL SECURITY")
    database.execute(f"GRANT SELECT ON sales, goods, reviews TO {builder}")
    source.sync()

    assert "row-level security" in run("--db", database.get_role_conninfo(builder), "sync").err
    assert database.fetch_value("SELECT count(*) FROM recsys.ratings") == 1
