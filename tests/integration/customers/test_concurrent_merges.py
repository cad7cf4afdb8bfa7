from concurrent.futures import ThreadPoolExecutor

import psycopg
import pytest

from recsys import Repository
from tests.support.cluster import wait_until

LOCK_WAITERS = "SELECT FROM pg_stat_activity WHERE datname = current_database() AND wait_event_type = 'Lock'"


@pytest.mark.parametrize("is_merge_committed_first", [True, False])
def test_rows_written_during_merge_move_to_target(database, is_merge_committed_first):
    with psycopg.connect(database.conninfo) as writer, psycopg.connect(database.conninfo) as merger:
        repository = Repository(writer)
        repository.record_impression("visitor", "home", ["tent"])
        repository.record_purchase("visitor", "tent", order_id=1)
        repository.rate("visitor", "tent", 5)
        repository.record_event("visitor", "map", "dismiss")
        merger.execute("SET lock_timeout = '5s'")
        Repository(merger).merge_customers("visitor", "ann")

        for connection in (merger, writer) if is_merge_committed_first else (writer, merger):
            connection.commit()

    assert database.list_customer_ids() == ["ann"] * 3
    assert database.execute("SELECT customer_id, shown_to FROM recsys.impressions") == [("ann", "visitor")]


def test_record_clicks_does_not_deadlock_with_merge(database):
    # The physical order and the order of shown_at are both the reverse of the id order.
    database.execute("""
        INSERT INTO recsys.impressions (impression_id, customer_id, placement, item_ids, shown_at)
        OVERRIDING SYSTEM VALUE
        SELECT id, 'visitor', 'home', '{tent}', now() - id * interval '1 second' FROM generate_series(3, 1, -1) AS id
    """)
    clicks = [{"impression_id": impression_id, "item_id": "tent"} for impression_id in (3, 2, 1)]

    with (
        Repository(database.conninfo) as repository,
        ThreadPoolExecutor() as pool,
        psycopg.connect(database.conninfo) as blocker,
    ):
        # With opposite lock orders, each call would hold one end and wait here for the middle row.
        blocker.execute("SELECT FROM recsys.impressions WHERE impression_id = 2 FOR UPDATE")
        click_future = pool.submit(repository.record_clicks, clicks)
        wait_until(lambda: len(database.execute(LOCK_WAITERS)) == 1)
        merge_future = pool.submit(repository.merge_customers, "visitor", "ann")
        wait_until(lambda: len(database.execute(LOCK_WAITERS)) == 2)
        blocker.commit()

        assert (click_future.result(), merge_future.result()) == (3, None)

    assert database.fetch_column("SELECT customer_id FROM recsys.clicks") == ["ann"] * 3
