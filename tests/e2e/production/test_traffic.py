"""Rebuilds and refreshes must not block concurrent readers and writers."""

import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest

from recsys import Repository
from recsys.database import connect
from recsys.model.build import rebuild
from tests.support.cluster import start_cluster, start_pgbouncer, wait_until
from tests.support.database import Database
from tests.support.traffic import run_traffic

pytestmark = pytest.mark.slow


def insert_random_order(database, rng):
    database.insert_order(" ".join(map(str, rng.sample(range(80), 3))), customer_id=str(rng.randrange(2000)), on=40)


def update_item(database, rng):
    database.upsert_items(str(rng.randrange(80)), category=rng.choice("abc"))


def assert_full_list(database, rng):
    assert len(database.recommend(str(rng.randrange(300)), fallback=False, include_owned=True)) == 10


def assert_consistent_model(database, _):
    """The two "season" items are renamed together, so all tables of one model version have the same two ids."""
    names = database.fetch_column("""
        SELECT item_id FROM recsys.similar_items WHERE item_id LIKE 'season%'
        UNION ALL SELECT similar_item_id FROM recsys.together_items WHERE item_id LIKE 'season%'
        UNION ALL SELECT item_id FROM recsys.item_stats WHERE item_id LIKE 'season%'
        UNION ALL SELECT item_id FROM recsys.best_sellers(n => 100) WHERE item_id LIKE 'season%'
    """)
    assert (len(names), len(set(names))) == (8, 2)


def run_under_traffic(conninfo):
    with connect(conninfo) as connection:
        database = Database(conninfo, connection)
        database.insert_synthetic_orders(50000, customers=9000, items=80)
        database.insert_buyers(3, "season-hat season-scarf")
        database.update_settings(hide_dormant=False)
        database.rebuild()
        before = database.fetch_value("SELECT count(*) FROM recsys.purchases")

        clients = [insert_random_order, insert_random_order, update_item, assert_full_list, assert_consistent_model]
        with run_traffic(conninfo, *clients) as iteration_counts:
            for job in [
                database.refresh,
                lambda: rebuild(conninfo, jobs=2),
                Repository(conninfo).refresh,
                database.rebuild,
            ] * 2:
                database.execute("UPDATE recsys.purchases SET item_id = item_id || '+' WHERE item_id LIKE 'season%'")
                job()
        assert min(iteration_counts) > 10
        order_count = iteration_counts[0] + iteration_counts[1]
        assert database.fetch_value("SELECT count(*) FROM recsys.purchases") == before + 3 * order_count
        assert set(database.fetch_column("SELECT state FROM recsys.builds")) == {"done"}

        # Lines with quantity 0 mark every product dirty. After a missed write, the lists would differ from a rebuild's.
        database.refresh()
        # A product is refreshed after one change for each 100 buyers, so the two best sellers get more lines.
        database.execute("""
            INSERT INTO recsys.purchases (item_id, quantity)
            SELECT n % CASE WHEN n <= 1920 THEN 80 ELSE 2 END, 0 FROM generate_series(1, 2000) AS n
        """)
        assert database.refresh().kind == "refresh"
        refreshed = database.get_pairs()
        database.rebuild()
        assert refreshed == pytest.approx(database.get_pairs(), rel=1e-6)


def test_builds_under_traffic_with_default_settings():
    with start_cluster() as server:
        run_under_traffic(server.conninfo)


def test_builds_under_traffic_through_pgbouncer():
    with start_cluster() as server, start_pgbouncer(server) as pooled:
        subprocess.run(["recsys", "--db", pooled, "uninstall", "--yes"], check=True)
        subprocess.run(["recsys", "--db", pooled, "migrate"], check=True)
        run_under_traffic(pooled)
        subprocess.run(["recsys", "--db", pooled, "status"], check=True)
        with Repository(pooled) as repository:
            assert len({tuple(row.item_id for row in repository.recommend(5)) for _ in range(20)}) == 1
        with server.open_database() as database:
            assert not database.execute("SELECT FROM pg_locks WHERE locktype = 'advisory'")


def test_builds_under_traffic_with_serializable_default_and_idle_timeout():
    settings = ["default_transaction_isolation = serializable", "idle_in_transaction_session_timeout = '500ms'"]
    with start_cluster(*settings) as server:
        run_under_traffic(server.conninfo)


def test_builds_preserve_analyst_snapshot_view_and_grant():
    with start_cluster() as server, server.open_database() as database, server.open_database() as analyst:
        database.insert_synthetic_orders(6000, customers=900, items=80)
        database.rebuild()
        database.execute("""
            CREATE VIEW report AS TABLE recsys.similar_items;
            CREATE ROLE ann; GRANT SELECT ON report TO ann; SELECT recsys.grant_role('ann', 'analyst');
            SET lock_timeout = '100ms'
        """)
        analyst.execute("SET ROLE ann; BEGIN ISOLATION LEVEL REPEATABLE READ")
        old = analyst.execute("TABLE report"), analyst.recommend("5"), analyst.execute("TABLE recsys.builds")

        for job in (database.refresh, database.rebuild, lambda: rebuild(server.conninfo)):
            database.insert_buyers(3, "kite 7")
            job()
        assert (analyst.execute("TABLE report"), analyst.recommend("5"), analyst.execute("TABLE recsys.builds")) == old
        analyst.execute("COMMIT")
        assert "kite" in analyst.fetch_column(
            "SELECT item_id FROM report INTERSECT SELECT item_id FROM recsys.similar_items"
        )


def test_concurrent_builds_never_overlap():
    with start_cluster() as server, server.open_database() as database:
        database.insert_synthetic_orders(50000, customers=9000, items=80)
        database.rebuild()
        model = database.get_pairs()
        commands = [["recsys", "--db", server.conninfo, kind] for kind in ["rebuild", "refresh"] * 3]
        commands += [[server.programs / "psql", "-X", server.conninfo, "-c", "CALL recsys.refresh()"]] * 2
        with ThreadPoolExecutor(len(commands)) as pool:
            exit_codes = list(pool.map(subprocess.call, commands))

        assert set(exit_codes) <= {0, 75}
        assert (database.get_pairs(), set(database.fetch_column("SELECT state FROM recsys.builds"))) == (
            model,
            {"done"},
        )
        assert not database.execute("""
            SELECT FROM recsys.builds AS earlier, recsys.builds AS later
            WHERE earlier.build_id < later.build_id AND later.started_at < earlier.finished_at
        """)


def test_standby_serves_lists_and_skips_builds(run):
    with start_cluster() as primary, primary.open_database() as database:
        database.insert_synthetic_orders(6000, customers=900, items=80)
        database.insert_buyers(3, "season-hat season-scarf")
        database.update_settings(hide_dormant=False)
        database.rebuild()
        with (
            start_cluster("hot_standby_feedback = on", standby_of=primary) as standby,
            standby.open_database() as replica,
        ):
            with run_traffic(standby.conninfo, assert_full_list, assert_consistent_model):
                for job in (database.rebuild, database.refresh):
                    database.insert_buyers(3, f"{job.__name__} 7")
                    job()
                wait_until(lambda: replica.similar_to("refresh", fallback=False) == ["7"])
            assert replica.recommend("5") == database.recommend("5")

            for command in ("rebuild", "refresh"):
                result = run("--db", standby.conninfo, command)
                assert (result.code, "standby" in result.out) == (0, True)
                replica.execute(f"CALL recsys.{command}()")
            assert run("--db", standby.conninfo, "status").code == 0
            assert database.fetch_value("SELECT count(*) FROM recsys.builds") == 3
