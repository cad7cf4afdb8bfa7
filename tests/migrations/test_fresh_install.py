"""Properties of a freshly installed schema."""

import re
import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest
from psycopg.conninfo import make_conninfo

from recsys.database import connect
from recsys.model.build import rebuild
from recsys.schema.migrate import migrate
from recsys.schema.revision import get_head_revision
from recsys.schema.sources import list_routine_files, read_sql_file
from tests.support.docs import ROOT
from tests.support.source_tables import SourceTables


def test_every_table_accepts_column_with_default(database):
    tables = database.list_tables()
    with database.connection.transaction(force_rollback=True):
        for table in tables:
            database.execute(f"ALTER TABLE {table} ADD user_defined integer NOT NULL DEFAULT 7")
        assert database.fetch_value("SELECT user_defined FROM recsys.settings") == 7
    assert len(tables) > 30


def test_load_rebuild_and_lists_work_with_user_defined_columns(database, cli):
    for table in database.list_tables("obj_description(oid, 'pg_class') NOT LIKE 'Internal:%'"):
        database.execute(f"ALTER TABLE {table} ADD user_defined integer NOT NULL DEFAULT 7")

    assert cli("load", ROOT / "examples/orders.csv").code == 0
    assert cli("rebuild").code == 0
    database.insert_buyers(2, "kite string")
    source = SourceTables(database)
    source.connect()
    source.insert_order(1, "ann", 1, 2)
    assert cli("refresh").code == 0
    assert (cli("status").code, database.fetch_value("SELECT recsys.build_segments(1)")) == (0, 1)

    synced_items = database.fetch_column("SELECT item_id FROM recsys.purchases WHERE customer_id = 'ann' ORDER BY 1")
    assert synced_items == ["1", "2"]
    assert database.similar_to("kite", fallback=False) == ["string"]
    assert len(database.recommend("1042", n=3)) == 3
    assert database.fetch_column("SELECT DISTINCT user_defined FROM recsys.purchases") == [7]


def test_migrate_sql_needs_no_database_and_installs_same_schema(run, database, empty_database, psql, dump, tmp_path):
    psql(empty_database, script=run("migrate", "--sql").out)
    assert dump(empty_database, "-s") == dump(database.conninfo, "-s")
    assert not (tmp_path / "home").exists()


def test_concurrent_migrations_install_once(empty_database):
    commands = [["recsys", "--db", empty_database, "migrate"]] * 2
    with ThreadPoolExecutor() as pool:
        outputs = sorted(pool.map(subprocess.check_output, commands))
    assert [output.split()[0] for output in outputs] == [b"Installed", b"The"]


def test_schema_owner_can_migrate_without_changing_app_alembic_version(empty_database, create_role):
    role = create_role()
    with connect(empty_database) as admin:
        admin.execute(f"CREATE SCHEMA recsys AUTHORIZATION {role}")
        admin.execute("CREATE TABLE alembic_version AS SELECT 'app' AS version_num")
        owner_conninfo = make_conninfo(empty_database, options=f"-c role={role}")
        migrate(owner_conninfo)
        assert rebuild(owner_conninfo).pairs == 0
        assert admin.execute("TABLE public.alembic_version").fetchall() == [("app",)]


@pytest.mark.parametrize("command", ["migrate", "rebuild", "settings"])
def test_command_rejects_newer_revision(cli, database, command):
    database.execute("UPDATE recsys.alembic_version SET version_num = '9999'")
    result = cli(command)
    assert result.code == 1
    assert f"revision 9999, and this version knows only up to {get_head_revision()}" in result.err


def test_dump_restores_to_working_install(database, empty_database, psql, dump, run):
    database.insert_purchases(ann="tent stove", bob="tent stove", cat="tent")
    database.update_settings(rating_max=10)
    database.insert_ratings("cat", lamp=9)
    database.rebuild()

    psql(empty_database, script=dump(database.conninfo))

    with connect(empty_database) as restored:
        assert restored.execute("SELECT item_id FROM recsys.recommend('cat')").fetchall() == [("stove",)]
    assert rebuild(empty_database).pairs == 2
    assert "up to date" in run("--db", empty_database, "migrate").out
    assert run("--db", empty_database, "uninstall", "--yes").code == 0


def test_every_object_and_public_column_has_comment(database):
    assert not database.fetch_column("""
        SELECT oid::regprocedure::text FROM pg_proc
        WHERE pronamespace = 'recsys'::regnamespace AND obj_description(oid, 'pg_proc') IS NULL
        UNION ALL
        SELECT relname || '.' || attname
        FROM pg_class INNER JOIN pg_attribute ON attrelid = pg_class.oid AND attnum > 0,
        coalesce(obj_description(pg_class.oid, 'pg_class'), obj_description(reltype, 'pg_type')) AS comment
        WHERE relnamespace = 'recsys'::regnamespace AND relkind IN ('r', 'v', 'c') AND relname <> 'alembic_version'
        AND (comment IS NULL OR comment NOT LIKE 'Internal:%' AND col_description(attrelid, attnum) IS NULL)
    """)


@pytest.fixture
def object_comments(database):
    """The name and COMMENT of each routine, table, view and composite type."""
    return database.execute("""
        SELECT proname AS name, obj_description(oid, 'pg_proc') AS comment FROM pg_proc
        WHERE pronamespace = 'recsys'::regnamespace
        UNION ALL
        SELECT relname, coalesce(obj_description(oid, 'pg_class'), obj_description(reltype, 'pg_type')) FROM pg_class
        WHERE relnamespace = 'recsys'::regnamespace AND relkind IN ('r', 'v', 'c') AND relname <> 'alembic_version'
    """)


def test_internal_objects_have_underscore_prefix(object_comments):
    mismatches = {name for name, comment in object_comments if name.startswith("_") != comment.startswith("Internal:")}
    assert mismatches == {"pending", "shelves"}  # The documented VACUUM job names these two.


def test_docs_name_every_public_object_as_code(object_comments):
    docs = "".join(page.read_text() for page in ROOT.glob("docs/*.md"))
    # Matches `name`, `name(arguments)` and recsys.name, but not the same word in prose.
    documented = {*re.findall(r"`(\w+)[`(]", docs), *re.findall(r"\brecsys\.(\w+)", docs)}
    assert {name for name, _ in object_comments if not name.startswith("_")} - documented == {"list_row"}


def test_routine_files_are_idempotent(database, psql, dump, tmp_path):
    before = dump(database.conninfo, "-s")
    for name in list_routine_files():
        (tmp_path / name.replace("/", "-")).write_text(read_sql_file(name))
    psql(database.conninfo, *(f"--file={name.replace('/', '-')}" for name in list_routine_files()))
    assert dump(database.conninfo, "-s") == before


def test_declared_privileges_name_existing_objects(database):
    declared = re.findall(r"_allow\(.*'\{(.*)\}'\)", "".join(map(read_sql_file, list_routine_files())))
    existing = database.fetch_column("SELECT proname FROM pg_proc UNION SELECT relname FROM pg_class")
    assert {name for names in declared for name in names.split(", ")} - set(existing) == set()
    assert len(declared) > 10
