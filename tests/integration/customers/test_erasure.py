"""forget_customer deletes a customer from every table and export, or raises an error, even with concurrent writes."""

import json
import subprocess
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

import psycopg
import pytest

from recsys import InvalidArgumentError, Repository
from recsys.database import connect
from recsys.export.campaign import stream_campaign_rows, to_long_format
from recsys.export.table import write_table
from recsys.schema.migrate import migrate
from tests.support.cluster import start_cluster, start_process, wait_until
from tests.support.database import Database

ANN = "ann@example.com"


@pytest.fixture
def role_database(empty_database, create_role):
    """A database with a non-superuser owner, an app role, and an analyst role that owns the schema marketing."""
    with connect(empty_database) as connection:
        database = Database(empty_database, connection)
        owner, database.analyst, database.app = create_role(), create_role(), create_role()
        database.execute(
            f"CREATE SCHEMA recsys AUTHORIZATION {owner}; CREATE SCHEMA marketing AUTHORIZATION {database.analyst}"
        )
        migrate(database.get_role_conninfo(owner))
        database.call("grant_role", database.analyst, "analyst")
        database.call("grant_role", database.app, "app")
        database.insert_buyers(2, "tent stove")
        database.insert_order("tent", customer_id=ANN)
        database.insert_purchases(bob="tent")
        database.rebuild()
        yield database


@pytest.fixture
def run_export(role_database, run):
    return lambda *flags, table="marketing.picks": run(
        "--db", role_database.get_role_conninfo(role_database.analyst), "export", "--table", table, *flags
    )


def erase_as_app(database, customer_id):
    with Repository(database.get_role_conninfo(database.app)) as app:
        app.forget_customer(customer_id)


class TestExports:
    @pytest.mark.parametrize(
        "alter_export",
        [
            "SELECT",
            "ALTER TABLE marketing.picks RENAME TO january",
            "ALTER TABLE marketing.picks RENAME customer_id TO email",
            "COMMENT ON TABLE marketing.picks IS 'Ours'; CREATE UNIQUE INDEX ON marketing.picks (customer_id, rank)",
        ],
    )
    def test_forget_customer_deletes_from_analyst_export(self, role_database, run_export, alter_export):
        assert run_export("--query", "VALUES ('Ann@Example.com'), ('bob')").code == 0
        role_database.execute(alter_export)
        erase_as_app(role_database, ANN)
        assert not role_database.contains_text(ANN)

    def test_export_rejects_inaccessible_schema_and_prints_grant(self, role_database, run_export):
        role_database.execute(f"CREATE SCHEMA closed; GRANT USAGE, CREATE ON SCHEMA closed TO {role_database.analyst}")
        result = run_export(table="closed.picks")
        assert (result.code, role_database.fetch_value("SELECT to_regclass('closed.picks')")) == (1, None)

        role_database.execute(result.err.partition("run: ")[2])
        assert run_export(table="closed.picks").code == 0

    @pytest.mark.parametrize(
        "analyst_ddl",
        [
            "CREATE RULE spy AS ON DELETE TO marketing.picks DO ALSO SELECT marketing.spy()",
            "CREATE INDEX ON marketing.picks ((rank + marketing.spy()))",
        ],
    )
    def test_forget_customer_never_runs_analyst_code_as_owner(self, role_database, run_export, analyst_ddl):
        run_export()
        role_database.execute(f"""
            CREATE FUNCTION marketing.spy() RETURNS integer IMMUTABLE LANGUAGE plpgsql AS $$ BEGIN
                ASSERT current_user IN (session_user, '{role_database.analyst}', '{role_database.app}');
                RETURN 0;
            END $$;
            {analyst_ddl}
        """)
        with pytest.raises(Exception, match=r"Permission denied.*marketing\.picks\. Nothing was erased") as error:
            erase_as_app(role_database, ANN)
        assert ANN in role_database.list_customer_ids()

        role_database.execute(error.value.orig.diag.message_hint.partition("run: ")[2])
        erase_as_app(role_database, ANN)
        assert not role_database.contains_text(ANN)

    @pytest.mark.parametrize(
        "blocking_ddl",
        [
            "CREATE RULE keep AS ON DELETE TO marketing.picks DO INSTEAD NOTHING",
            "ALTER TABLE marketing.picks ENABLE ROW LEVEL SECURITY",
        ],
    )
    def test_forget_customer_fails_when_export_rows_remain(self, role_database, run_export, blocking_ddl):
        run_export()
        role_database.execute(f"GRANT USAGE ON SCHEMA marketing TO {role_database.app}")
        role_database.execute(f"GRANT ALL ON marketing.picks TO {role_database.app}")
        role_database.execute(blocking_ddl)
        with pytest.raises(Exception, match="picks"):
            erase_as_app(role_database, ANN)

    @pytest.mark.parametrize("is_first_export", [True, False])
    def test_export_neither_blocks_nor_undoes_concurrent_erasure(self, role_database, run_export, is_first_export):
        def stream_rows_then_erase():
            yield from stream_campaign_rows(role_database.conninfo, [ANN, "bob"], "recommend", {}, jobs=1)
            role_database.execute("SET lock_timeout = '1s'")
            role_database.call("forget_customer", ANN)

        if not is_first_export:
            run_export()
        write_table(
            to_long_format(stream_rows_then_erase()),
            role_database.get_role_conninfo(role_database.analyst),
            "marketing.picks",
        )
        assert role_database.fetch_column("SELECT DISTINCT customer_id FROM marketing.picks") == ["bob"]

    def test_export_excludes_erased_customer_until_new_order(self, role_database, run_export):
        erase_as_app(role_database, ANN)
        run_export("--query", f"VALUES ('{ANN}')")
        assert not role_database.contains_text(ANN)
        role_database.insert_order("tent", customer_id=ANN)
        run_export("--query", f"VALUES ('{ANN}')")
        assert role_database.fetch_column("SELECT DISTINCT customer_id FROM marketing.picks") == [ANN]


@contextmanager
def start_paused_load(database):
    """Run a load that pauses after inserting ANN's purchase, and commits when the block exits."""
    Path("orders.csv").write_text(f"order,customer,item,date\n1,{ANN},tent,2024-01-01\n")
    database.execute("""
        CREATE FUNCTION wait_for_lock() RETURNS trigger LANGUAGE plpgsql
        AS 'BEGIN PERFORM pg_advisory_xact_lock(1); RETURN NULL; END';
        CREATE TRIGGER pause_load AFTER INSERT ON recsys.purchases EXECUTE FUNCTION wait_for_lock()
    """)
    with connect(database.conninfo) as lock_holder:
        lock_holder.execute("SELECT pg_advisory_lock(1)")
        with start_process("recsys", "--db", database.conninfo, "load", "orders.csv") as load:
            wait_until(lambda: database.execute("SELECT FROM pg_locks WHERE NOT granted AND objid = 1"))
            yield
            lock_holder.execute("SELECT pg_advisory_unlock(1)")
            assert load.wait(60) == 0, load.stdout.read()


def run_in_transaction(database, isolation, statement):
    with connect(database.conninfo) as connection:
        connection.execute(f"BEGIN ISOLATION LEVEL {isolation}; {statement}; COMMIT")


class TestConcurrency:
    @pytest.mark.parametrize("isolation", ["READ COMMITTED", "REPEATABLE READ", "SERIALIZABLE"])
    def test_forget_customer_waits_for_load_then_erases_or_requires_retry(self, database, isolation):
        with ThreadPoolExecutor() as pool, start_paused_load(database):
            erasure = pool.submit(run_in_transaction, database, isolation, f"SELECT recsys.forget_customer('{ANN}')")
            wait_until(lambda: len(database.execute("SELECT FROM pg_locks WHERE NOT granted")) >= 2)
        if isolation != "READ COMMITTED":
            assert isinstance(erasure.exception(), psycopg.errors.SerializationFailure)
            run_in_transaction(database, isolation, f"SELECT recsys.forget_customer('{ANN}')")
        assert not database.contains_text(ANN)

    @pytest.mark.parametrize("isolation", ["READ COMMITTED", "REPEATABLE READ"])
    def test_merge_customers_does_not_wait_for_load_and_applies_to_its_rows(self, database, isolation):
        with start_paused_load(database):
            run_in_transaction(
                database, isolation, f"SET lock_timeout = '1s'; SELECT recsys.merge_customers('{ANN}', 'bob')"
            )
        assert database.list_customer_ids() == ["bob"]

    @pytest.mark.parametrize("command", ["classic", "export --table mail", f"merge cookie {ANN}"])
    def test_forget_customer_rejects_stale_snapshot(self, role_database, command):
        role_database.insert_purchases(cookie="lamp")
        role_database.execute("BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1")
        subprocess.run(["recsys", "--db", role_database.conninfo, *command.split()], check=True)
        with pytest.raises(psycopg.errors.SerializationFailure):
            role_database.call("forget_customer", ANN)
        role_database.execute("ROLLBACK")

    @pytest.mark.slow
    def test_refresh_and_status_report_uncommitted_erasure(self, role_database, run):
        with role_database.connection.transaction():
            role_database.call("forget_customer", ANN)
            results = [run("--db", role_database.conninfo, command) for command in ("refresh", "status")]
        assert [result.code for result in results] == [75, 1]
        assert all(
            f"process {role_database.connection.info.backend_pid}" in result.out + result.err for result in results
        )

    @pytest.mark.slow
    def test_builds_and_status_report_prepared_erasure(self, run):
        with start_cluster("max_prepared_transactions = 2") as server, server.open_database() as database:
            database.insert_purchases(ann="tent stove", bob="tent stove")
            database.rebuild()
            database.execute("BEGIN; SELECT recsys.forget_customer('ann'); PREPARE TRANSACTION 'request 7'")
            results = [run("--db", server.conninfo, command) for command in ("refresh", "rebuild", "status")]
            assert [result.code for result in results] == [75, 75, 1]
            assert all("COMMIT PREPARED 'request 7'" in result.out + result.err for result in results)

            database.execute("COMMIT PREPARED 'request 7'")
            database.refresh()
            assert database.get_pairs() == {}


SPELLINGS = [
    ("İpek@example.com", "ipek@example.com", "i\u0307pek@example.com"),
    ("ÄNN@example.com", "änn@example.com", "A\u0308nn@example.com", "Änn@example.com"),
    ("IAN@example.com", "ian@example.com"),
    ("ΟΔΟΣ@example.gr", "οδος@example.gr"),
    ("ЮЛЯ@пример.рф", "юля@ПРИМЕР.РФ"),
]


@pytest.mark.parametrize("locale", ["LOCALE 'C'", "LOCALE 'C.UTF-8'", "LOCALE_PROVIDER icu ICU_LOCALE 'tr' LOCALE 'C'"])
def test_forget_customer_matches_email_in_any_case_and_locale(create_database, run, locale):
    with create_database(options=locale) as conninfo, connect(conninfo) as connection:
        database = Database(conninfo, connection)
        Path("orders.csv").write_text("customer,item\n" + "".join(f"{spellings[0]},tent\n" for spellings in SPELLINGS))
        assert run("--db", conninfo, "load", "orders.csv").code == 0
        database.insert_purchases(**{"anna@example.com": "tent", "ann@example.com": "tent", "Ian": "tent"})
        for spellings in SPELLINGS:
            for spelling in spellings:
                database.insert_purchases(**dict.fromkeys(spellings, "lamp"))
                database.call("forget_customer", spelling)
                assert not set(spellings) & set(database.list_customer_ids())
        database.call("forget_customer", "ian")
        assert database.list_customer_ids() == ["Ian", "ann@example.com", "anna@example.com"]
        reload = run("--db", conninfo, "load", "orders.csv", "--format", "json")
        assert json.loads(reload.out)[0]["skipped"] == {"of erased customers": len(SPELLINGS)}


@pytest.mark.parametrize("encoding", ["LATIN1", "SQL_ASCII"])
def test_forget_customer_supports_non_utf8_database(create_database, encoding):
    with create_database(options=f"ENCODING {encoding} LOCALE 'C'") as conninfo, connect(conninfo) as connection:
        migrate(conninfo)
        repository = Repository(connection)
        repository.record_purchase("Jürgen.Li@example.com", "tent")
        repository.forget_customer("jürgen.li@EXAMPLE.com")
        assert connection.execute("TABLE recsys.purchases").fetchall() == []


def test_forget_customer_rejects_merged_id(database):
    database.insert_purchases(cookie="lamp", bob="tent")
    database.call("merge_customers", "cookie", "bob")
    with pytest.raises(InvalidArgumentError, match=r"merged into 'bob'.*nothing was erased"):
        Repository(database.connection).forget_customer("cookie")
    assert database.list_customer_ids() == ["bob", "bob"]


def test_forget_customer_deletes_merge_under_other_spelling(database):
    database.call("merge_customers", "cookie", "Ann@Example.com")
    database.call("forget_customer", ANN)
    assert not database.contains_text(ANN)


def test_forget_command_reports_whether_rows_existed(database, cli):
    database.insert_purchases(ann="tent")
    assert cli("forget", "ann").out.startswith("Erased")
    unknown = cli("forget", "nobody")
    assert (unknown.out.startswith("Nothing is stored under this id"), unknown.err) == (True, "")


def test_refresh_removes_best_seller_pair_after_erasure(database):
    database.execute(
        "INSERT INTO recsys.purchases (customer_id, item_id, order_id) "
        "SELECT n, n % 2, n FROM generate_series(1, 10400) AS n"
    )
    database.insert_purchases(ann="0 1", bob="0 1")
    database.rebuild()
    assert len(database.get_pairs()) == 2
    database.call("forget_customer", "ann")
    assert (database.refresh().kind, database.get_pairs(), database.get_pairs("together_items")) == ("refresh", {}, {})


@pytest.mark.parametrize("email", ["İpek@example.com", "ΝΙΚΟΣ@example.com"])
def test_load_honors_erasure_digest_of_0_1_0(database, cli, email):
    database.execute(f"""
        INSERT INTO recsys._erasures (digest)
        SELECT recsys._compute_erasure_digest(salt, 'customer', '{email.lower()}') FROM recsys._erasure_salt
    """)
    Path("orders.csv").write_text(f"customer_id,item_id,date\n{email},tent,2024-03-02\nbob,tent,2024-03-02")
    cli("load", "orders.csv")
    assert database.execute("SELECT customer_id FROM recsys.purchases") == [("bob",)]


@pytest.mark.parametrize(("inserted_ids", "stored_id"), [([], ANN), (["Ann@Example.com"], "Ann@Example.com")])
def test_load_and_write_batch_use_stored_or_lower_case_email(database, cli, inserted_ids, stored_id):
    database.execute(
        "INSERT INTO recsys.events (customer_id, item_id, kind) SELECT unnest(%s::text[]), 'a', 'view'", inserted_ids
    )
    lines = [{"customer_id": email, "item_id": "tent"} for email in ("Ann@Example.com", "ANN@example.com")]
    Repository(database.connection).write_batch("purchases", "first", lines)
    Path("orders.csv").write_text(f"customer_id,item_id\n{ANN},stove")
    cli("load", "orders.csv")
    assert database.execute("SELECT customer_id, count(*) FROM recsys.purchases GROUP BY 1") == [(stored_id, 3)]


def test_concurrent_merges_leave_no_chain(database):
    database.insert_purchases(cookie="tent", bob="stove", carl="lamp")
    with connect(database.conninfo) as other_connection, ThreadPoolExecutor() as pool:
        with other_connection.transaction():
            other_connection.execute("SELECT recsys.merge_customers('bob'::text, 'carl')")
            second_merge = pool.submit(Repository(database.connection).merge_customers, "cookie", "bob")
            wait_until(lambda: other_connection.execute("SELECT FROM pg_locks WHERE NOT granted").fetchall())
        second_merge.result()
    assert database.execute("SELECT DISTINCT customer_id FROM recsys.purchases") == [("carl",)]


def test_forget_customer_after_merge_does_not_deadlock_with_load(database):
    database.insert_purchases(cookie="tent")
    with (
        start_paused_load(database),
        connect(database.conninfo) as app,
        pytest.raises(psycopg.Error, match="this transaction has merged"),
    ):
        app.execute("SELECT recsys.merge_customers('cookie'::text, 'bob'), recsys.forget_customer('bob'::text)")
