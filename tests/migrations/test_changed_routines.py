"""`recsys migrate` applies changes to the routines in sql/ without a new revision."""

import shutil

import pytest

from recsys.resources import SQL
from recsys.schema import sources
from tests.support.traffic import run_traffic

NEW_ARGUMENT = ("api/recommend.sql", "\n)\nRETURNS", ", novelty integer DEFAULT 0)\nRETURNS")


@pytest.fixture
def edit_sql(database, tmp_path, monkeypatch):
    """A function that replaces text in a temporary copy of sql/, which `migrate` then installs."""
    database.insert_purchases(ann="tent stove", bob="tent stove", cat="tent")
    database.rebuild()
    monkeypatch.setattr(sources, "SQL", shutil.copytree(SQL, tmp_path / "sql"))

    def replace_text(name, old, new):
        assert old in sources.read_sql_file(name)
        (sources.SQL / name).write_text(sources.read_sql_file(name).replace(old, new))
        sources.compute_checksum.cache_clear()

    yield replace_text
    sources.compute_checksum.cache_clear()


def test_migrate_installs_changed_function_and_grants_new_helper(database, cli, edit_sql, create_role):
    database.call("grant_role", app := create_role(), "app")
    name, header = "api/best_sellers.sql", "CREATE OR REPLACE FUNCTION recsys.best_sellers("
    helper = "CREATE OR REPLACE FUNCTION recsys._compute_half(n int) RETURNS int RETURN n / 2;"
    edit_sql(name, "n => n,", "n => recsys._compute_half(n),")
    edit_sql(name, header, f"{helper}\n{header}")
    assert "Run: recsys migrate" in cli("status").err

    assert cli("migrate").out.startswith("Updated the functions")

    database.execute(f"SET ROLE {app}")
    assert (database.best_sellers(n=2), "up to date" in cli("migrate").out) == (["tent"], True)


def test_migrate_drops_removed_routine(database, cli, edit_sql):
    edit_sql("routines.sql", "\\ir api/audience.sql", "")
    cli("migrate")
    assert database.fetch_value("SELECT to_regproc('recsys.audience')") is None


def test_migrate_rebinds_user_objects_after_signature_change(database, cli, edit_sql, create_role, dump):
    analyst, reader = create_role(), create_role()
    database.call("grant_role", analyst, "analyst")
    database.execute(f"""
        CREATE SCHEMA reports AUTHORIZATION {analyst};
        SET ROLE {analyst};
        CREATE VIEW reports.picks WITH (security_invoker) AS SELECT * FROM recsys.recommend('cat', n => 3);
        CREATE MATERIALIZED VIEW reports."Nightly picks" WITH (fillfactor = 50)
            AS SELECT * FROM recsys.recommend('cat');
        CREATE UNIQUE INDEX by_rank ON reports."Nightly picks" (rank);
        COMMENT ON MATERIALIZED VIEW reports."Nightly picks" IS 'For the mail';
        GRANT SELECT (item_id) ON reports."Nightly picks" TO {reader};
        CREATE VIEW reports.top AS SELECT item_id FROM reports."Nightly picks" WHERE rank = 1;
        CREATE MATERIALIZED VIEW reports.both AS TABLE reports.picks UNION TABLE reports."Nightly picks";
        CREATE MATERIALIZED VIEW reports.later AS SELECT * FROM recsys.recommend(7) WITH NO DATA;
        GRANT SELECT ON reports.picks, reports.both TO {reader} WITH GRANT OPTION;
        CREATE FUNCTION reports.pick(id text) RETURNS text RETURN (SELECT min(item_id) FROM recsys.recommend(id))
    """)
    dump_before = dump(database.conninfo, "-s", "-n", "reports")
    edit_sql(*NEW_ARGUMENT)

    def read_user_objects(session, _):
        for source in ("reports.picks", "reports.top", "reports.both", "reports.pick('cat') AS item_id"):
            assert session.fetch_column(f"SELECT item_id FROM {source}") == ["stove"]

    with run_traffic(database.conninfo, read_user_objects, lock_timeout="3s"):
        result = cli("migrate")

    assert result.code == 0, result.err
    assert dump(database.conninfo, "-s", "-n", "reports") == dump_before
    assert database.recommend("cat", novelty=1) == database.recommend("cat") == ["stove"]
    assert database.fetch_value("SELECT count(*) FROM pg_proc WHERE proname ~ 'recommend|^_retired'") == 1
    assert database.fetch_value("SELECT relispopulated FROM pg_class WHERE relname = 'later'") is False


def test_migrate_names_incompatible_view_and_rolls_back(database, cli, edit_sql, dump):
    database.execute("CREATE VIEW user_view AS SELECT * FROM recsys.audience('stove', n => 3)")
    before = dump(database.conninfo)
    edit_sql("api/audience.sql", "n integer DEFAULT 10)", "max_count integer DEFAULT 10, n text DEFAULT '')")
    result = cli("migrate")
    assert (result.code, "view public.user_view uses audience" in result.err) == (1, True)
    assert dump(database.conninfo) == before


def test_migrate_rejects_name_conflict_with_user_function(database, cli, edit_sql):
    database.execute("CREATE FUNCTION recsys.half(n int) RETURNS int RETURN 7")
    edit_sql(
        "api/audience.sql",
        "COMMENT ON",
        "CREATE OR REPLACE FUNCTION recsys.half(n int) RETURNS int RETURN 1;COMMENT ON",
    )
    assert ("recsys.half" in cli("migrate").err, database.fetch_value("SELECT recsys.half(2)")) == (True, 7)
