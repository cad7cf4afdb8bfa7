"""A sync combined with loads, erasures, returns, cancellations and manual edits."""

from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import psycopg
import pytest

from recsys import InvalidArgumentError, Repository
from recsys.database import connect
from tests.support.cluster import wait_until
from tests.support.source_tables import SourceTables

LOCK_WAITERS = "SELECT pid FROM pg_stat_activity WHERE datname = current_database() AND wait_event_type = 'Lock'"


@pytest.fixture
def repository(database):
    return Repository(database.connection)


def list_purchases(database):
    return database.fetch_column("SELECT customer_id || ' ' || item_id FROM recsys.purchases ORDER BY 1")


def test_connect_keeps_loaded_order_of_other_customer_with_same_number(database, cli):
    Path("till.csv").write_text("order_id,customer_id,item_id,date\n7,ann,1,2024-01-01 10:00Z\n")
    assert cli("load", "till.csv").code == 0
    source = SourceTables(database)
    source.insert_order(7, "bob", 1, placed_at="2024-01-01 18:00Z")

    source.connect()
    source.sync()

    assert list_purchases(database) == ["ann 1", "bob 1"]


def test_erasure_keeps_synced_order_of_other_customer_with_same_number(database, repository):
    database.execute("""
        CREATE TABLE sales AS
        SELECT unnest('{ann, bob}'::text[]) AS customer_id, 7 AS order_id, 1 AS item_id, now() AS purchased_at
    """)
    database.execute("CALL recsys.connect('sales')")

    repository.forget_customer("ann")
    repository.sync(full=True)

    assert list_purchases(database) == ["bob 1"]


def test_erasure_keeps_order_of_shared_id_that_was_merged_again(database, repository):
    source = SourceTables(database)
    source.connect()
    for order_id, customer_id in enumerate(["ann", "bob"], 1):
        source.insert_order(order_id, "kiosk", order_id, placed_at="now")
        source.sync()
        repository.merge_customers("kiosk", customer_id)

    repository.forget_customer("ann")
    source.sync("TRUE")

    assert list_purchases(database) == ["bob 2"]


def test_killed_sync_leaves_no_copy_of_erased_customer(source, database, repository):
    source.insert_order(987654321, "dan@x.com", 3)
    with (
        ThreadPoolExecutor() as pool,
        connect(database.conninfo) as syncer,
        psycopg.connect(database.conninfo) as merger,
    ):
        # The last step of a sync waits for an uncommitted merge, after it has read and written every row.
        Repository(merger).merge_customers("visitor", "cat")
        sync_future = pool.submit(syncer.execute, "CALL recsys.sync()")
        wait_until(lambda: database.execute(LOCK_WAITERS))
        database.execute("SELECT pg_terminate_backend(%s)", syncer.info.backend_pid)
        assert isinstance(sync_future.exception(), psycopg.OperationalError)

    database.execute("DELETE FROM orders WHERE id = 987654321; DELETE FROM lines WHERE order_id = 987654321")
    repository.forget_customer("dan@x.com")

    assert not any(map(database.contains_text, ["dan@x.com", "987654321"]))


@pytest.mark.parametrize("is_recorded_first", [True, False])
def test_return_counts_once_when_source_nets_it(source, database, repository, is_recorded_first):
    database.execute("UPDATE lines SET quantity = 2 WHERE order_id = 3")
    source.sync()

    if is_recorded_first:
        repository.record_return(3, 1, 1)
    database.execute("UPDATE lines SET quantity = 1 WHERE order_id = 3")
    source.sync()
    if not is_recorded_first:
        repository.record_return(3, 1, 1)
    source.sync()

    assert database.fetch_value("SELECT sum(quantity) FROM recsys.purchases WHERE customer_id = 'cat'") == 1


def test_cancel_order_rejects_synced_order(source, repository):
    with pytest.raises(InvalidArgumentError, match=r"is synced.*Cancel it there"):
        repository.cancel_order(3)

    assert "3 cat 1" in source.list_synced_lines()


def test_reconnect_removes_rows_deleted_while_disconnected(source, database):
    database.execute("INSERT INTO reviews (customer_id, item_id, rating) VALUES ('ann', 3, 5), ('bob', 3, 4)")
    source.sync()
    database.execute("CALL recsys.disconnect()")
    database.execute("DELETE FROM orders WHERE id = 2; DELETE FROM products WHERE id = 5")
    database.execute("DELETE FROM reviews WHERE customer_id = 'bob'")

    source.connect()

    assert source.list_synced_lines() == ["1 ann 1", "1 ann 2", "3 cat 1"]
    assert database.fetch_column("SELECT customer_id FROM recsys.ratings") == ["ann"]
    assert database.fetch_column("SELECT item_id FROM recsys.items ORDER BY 1") == ["1", "2", "3", "4"]


def test_refresh_hides_best_seller_deleted_from_large_source(source, database):
    database.execute("INSERT INTO products (id, updated_at) SELECT generate_series(6, 20001), '2024-01-01'")
    database.rebuild()
    database.execute("DELETE FROM products WHERE id = 1")

    database.refresh()

    assert database.best_sellers() == ["2"]


def test_item_keeps_unsynced_columns_after_absence(source, database):
    database.upsert_items("2", category="Knives")
    database.insert_rule("block", category="Knives")
    database.execute("UPDATE products SET id = 20 WHERE id = 2")
    source.sync()

    database.execute("UPDATE products SET id = 2 WHERE id = 20")
    database.rebuild()

    assert database.fetch_value("SELECT category FROM recsys.items WHERE item_id = '2'") == "Knives"
    assert database.best_sellers() == ["1"]
