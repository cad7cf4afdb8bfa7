"""Injects each fault at each stage. The old model must stay readable, the next build succeed, and nothing leak."""

import pytest

from recsys.model.build import rebuild
from tests.support.cluster import start_cluster, start_process, wait_until

pytestmark = pytest.mark.slow

SLEEP = "PERFORM pg_sleep(600)"
# Each is (statement to inject, server setting, text expected in builds.error).
FAULTS = {
    "client killed": (SLEEP, None, "interrupted"),
    "backend terminated": (SLEEP, None, ""),
    "server crashed": (SLEEP, None, ""),
    "statement timeout": (SLEEP, "statement_timeout = '1500ms'", "statement timeout"),
    "temporary-file limit": (
        "SET LOCAL work_mem = '64kB'; PERFORM count(*) FROM generate_series(1, 100000)",
        "temp_file_limit = '256kB'",
        "temp_file_limit",
    ),
}
LIST_RESOURCES = """
    SELECT relname::text FROM pg_class WHERE oid >= 16384 UNION ALL SELECT name FROM pg_ls_tmpdir()
    UNION ALL SELECT locktype FROM pg_locks WHERE locktype = 'advisory'
    ORDER BY 1
"""


@pytest.fixture(scope="module")
def server():
    with start_cluster() as server:
        with server.open_database() as database:
            database.insert_synthetic_orders(3000, customers=300, items=60)
        yield server


def install_fault_trigger(database, statement):
    """Runs `statement` after each INSERT of a build, and so in the middle of a stage."""
    database.execute(f"""
        CREATE FUNCTION inject_fault() RETURNS trigger LANGUAGE plpgsql AS $$
        DECLARE
            stage text := (SELECT stage FROM recsys.builds WHERE state = 'running');
        BEGIN
            {statement};
            RETURN NULL;
        END $$
    """)
    for table in database.list_tables("relname <> 'builds'"):
        database.execute(f"CREATE TRIGGER inject_fault AFTER INSERT ON {table} EXECUTE FUNCTION inject_fault()")


@pytest.fixture(scope="module")
def stages(server):
    """For each kind of build, the stages that write rows, in order."""
    with server.open_database() as database:
        database.execute("CREATE TABLE stage_log (stage text, number serial)")
        install_fault_trigger(database, "INSERT INTO public.stage_log (stage) VALUES (stage)")
        database.rebuild()
        database.insert_buyers(3, "kite 7")
        database.refresh()
        rows = database.execute("""
            SELECT kind, stage FROM (SELECT kind, jsonb_object_keys(timings) AS stage FROM recsys.builds) AS timed
            INNER JOIN stage_log USING (stage) GROUP BY kind, stage ORDER BY min(number)
        """)
        database.execute("DROP FUNCTION inject_fault CASCADE; DROP TABLE stage_log")
    stages = {kind: [row.stage for row in rows if row.kind == kind] for kind in ("rebuild", "refresh")}
    assert (len(stages["rebuild"]) >= 3, len(stages["refresh"]) >= 1) == (True, True)
    return stages


def check_fault(server, stage, fault, make_command):
    statement, setting, expected_error = FAULTS[fault]
    with server.open_database() as database:
        database.execute("DROP FUNCTION IF EXISTS inject_fault CASCADE")
        database.execute("DELETE FROM recsys.purchases WHERE item_id = 'kite'")
        database.rebuild()
        database.insert_buyers(3, "kite 7")
        model, purchases = database.get_pairs(), database.fetch_value("SELECT count(*) FROM recsys.purchases")
        resources = database.fetch_column(LIST_RESOURCES)
        install_fault_trigger(database, f"IF stage = '{stage}' THEN {statement}; END IF")

        options = "-c " + setting.replace(" ", "").replace("'", "") if setting else ""
        with start_process(*make_command(f"{server.conninfo} options='{options}'")) as client:
            if not setting:
                sleeping_pids = "SELECT pid FROM pg_stat_activity WHERE wait_event = 'PgSleep'"
                backend = wait_until(lambda: database.fetch_column(sleeping_pids))[0]
                assert database.get_pairs() == model
            if fault == "client killed":
                client.kill()
            elif fault == "backend terminated":
                database.execute("SELECT pg_terminate_backend(%s)", backend)
            elif fault == "server crashed":
                server.crash()
                server.start()
            assert client.wait(60) != 0

    with server.open_database() as database:
        assert database.get_pairs() == model
        assert len(database.recommend("5", fallback=False)) == 10
        [problem] = wait_until(lambda: database.fetch_column("SELECT problem FROM recsys.problems() WHERE is_critical"))
        assert f'stage "{stage}"' in problem

        database.execute("DROP FUNCTION inject_fault CASCADE")
        build = database.refresh()
        [failed] = database.execute(
            "SELECT * FROM recsys.builds WHERE build_id < %s ORDER BY 1 DESC LIMIT 1", build.build_id
        )
        assert (failed.state, failed.stage, build.state) == ("failed", stage, "done")
        assert expected_error in failed.error
        assert database.similar_to("kite", fallback=False) == ["7"]
        assert database.fetch_value("SELECT count(*) FROM recsys.purchases") == purchases
        assert (database.count_staged_rows(), database.fetch_column(LIST_RESOURCES)) == (0, resources)
        assert not database.execute("SELECT FROM recsys.problems() WHERE is_critical")


@pytest.mark.parametrize("fault", FAULTS)
@pytest.mark.parametrize("kind", ["rebuild", "refresh"])
def test_command_recovers_from_fault(server, stages, kind, fault):
    for stage in stages[kind]:
        check_fault(server, stage, fault, lambda conninfo: ["recsys", "--db", conninfo, kind])


@pytest.mark.parametrize("fault", ["backend terminated", "statement timeout", "temporary-file limit"])
@pytest.mark.parametrize("kind", ["rebuild", "refresh"])
def test_procedure_recovers_from_fault(server, stages, kind, fault):
    psql = [server.programs / "psql", "-X", "-c", f"CALL recsys.{kind}()"]
    for stage in stages[kind]:
        check_fault(server, stage, fault, lambda conninfo: [*psql, conninfo])


@pytest.mark.parametrize("fault", ["client killed", "backend terminated"])
def test_parallel_stage_recovers_from_fault(fault):
    with start_cluster() as server:
        with server.open_database() as database:
            database.insert_synthetic_orders(60000, customers=20000, items=60)
        part_counts = {}
        rebuild(server.conninfo, 2, lambda stage, _, count: part_counts.update({stage: count}))
        stage = max(part_counts, key=part_counts.get)
        assert part_counts[stage] > 1
        check_fault(server, stage, fault, lambda conninfo: ["recsys", "--db", conninfo, "rebuild", "--jobs=2"])
