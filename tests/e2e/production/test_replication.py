"""A real publisher and subscriber, set up by the steps of docs/replication.md."""

from contextlib import contextmanager

import pytest

from tests.support.cluster import start_cluster, wait_until
from tests.support.docs import extract_snippets
from tests.support.released import install_revision

pytestmark = pytest.mark.slow

NARROW_PUBLICATION, PUBLISH_PURCHASES, REFRESH_PUBLICATION = extract_snippets("docs/replication.md", "sql")


@contextmanager
def start_replication():
    with (
        start_cluster("wal_level = logical", install=False) as primary,
        start_cluster("wal_retrieve_retry_interval = 100ms", install=False) as secondary,
        primary.open_database() as publisher,
        secondary.open_database() as subscriber,
    ):
        for server in (publisher, subscriber):
            server.execute("CREATE TABLE orders (id serial PRIMARY KEY)")
        publisher.execute("CREATE PUBLICATION shop FOR ALL TABLES")
        subscriber.execute(f"CREATE SUBSCRIPTION shop CONNECTION '{primary.conninfo}' PUBLICATION shop")
        yield publisher, subscriber
        wait_for_replication(publisher, subscriber)
        assert subscriber.execute("SELECT apply_error_count + sync_error_count FROM pg_stat_subscription_stats") == [
            (0,)
        ]


def wait_for_replication(publisher, subscriber):
    wait_until(lambda: not subscriber.execute("SELECT FROM pg_subscription_rel WHERE srsubstate <> 'r'"))
    publisher.execute("INSERT INTO orders DEFAULT VALUES")
    wait_until(lambda: subscriber.execute("TABLE orders ORDER BY id") == publisher.execute("TABLE orders ORDER BY id"))


def write_and_build(database):
    for _ in range(2):
        database.insert_synthetic_orders(3000, customers=300, items=60)
        database.rebuild()
    database.insert_buyers(2, "kite string")
    database.call("forget_customer", "7")
    database.refresh()


def test_migrate_fails_until_publication_excludes_recsys(run):
    with start_replication() as (publisher, subscriber):
        result = run("--db", publisher.conninfo, "migrate")
        assert (result.code, "publication shop" in result.err) == (1, True)
        assert publisher.fetch_value("SELECT to_regnamespace('recsys')") is None
        wait_for_replication(publisher, subscriber)

        publisher.execute(NARROW_PUBLICATION)
        assert run("--db", publisher.conninfo, "migrate").code == 0
        write_and_build(publisher)


def test_purchases_replicate_through_upgrade_and_subscriber_builds_same_model(run):
    with start_replication() as (publisher, subscriber):
        publisher.execute(NARROW_PUBLICATION)
        for server in (publisher, subscriber):
            install_revision(server.connection, "0001")
        publisher.execute(PUBLISH_PURCHASES)
        subscriber.execute(REFRESH_PUBLICATION)
        write_and_build(publisher)
        wait_for_replication(publisher, subscriber)

        assert run("--db", subscriber.conninfo, "migrate").code == 0
        publisher.insert_purchases(ann="tent")
        assert "publication shop" in run("--db", publisher.conninfo, "migrate").err
        assert run("--db", publisher.conninfo, "migrate", "--subscribers-ready").code == 0
        write_and_build(publisher)

        wait_for_replication(publisher, subscriber)
        for server in (publisher, subscriber):
            server.rebuild()
        assert subscriber.get_pairs() == publisher.get_pairs() != {}


def test_full_replica_serves_same_lists_and_deletes_by_key(run):
    def count_scanned_rows():
        return subscriber.fetch_value(
            "SELECT sum(seq_tup_read) FROM pg_stat_user_tables WHERE relname <> ALL('{purchases, _objects}')"
        )

    with start_replication() as (publisher, subscriber):
        assert run("--db", subscriber.conninfo, "migrate").code == 0
        assert run("--db", publisher.conninfo, "migrate", "--subscribers-ready").code == 0
        publisher.update_settings(neighbours=5)
        subscriber.execute(REFRESH_PUBLICATION)
        wait_for_replication(publisher, subscriber)

        publisher.execute(
            "INSERT INTO recsys.items (item_id, title, category) "
            "SELECT n, 'Tent', n % 9 FROM generate_series(1, 6000) AS n"
        )
        write_and_build(publisher)
        wait_for_replication(publisher, subscriber)

        # Stopping the apply worker flushes its statistics.
        subscriber.execute("ALTER SUBSCRIPTION shop DISABLE")
        wait_until(lambda: subscriber.fetch_value("SELECT sum(n_tup_del) FROM pg_stat_user_tables") > 2000)
        assert count_scanned_rows() < 100_000
        subscriber.execute("ALTER SUBSCRIPTION shop ENABLE")
        assert subscriber.call("recommend", "5") == publisher.call("recommend", "5")
        assert subscriber.fetch_value("SELECT neighbours FROM recsys.settings") == 5
