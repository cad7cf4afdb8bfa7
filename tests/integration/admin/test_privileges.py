import uuid

import psycopg
import pytest
from psycopg.conninfo import make_conninfo

from recsys.database import connect
from recsys.model.build import rebuild
from tests.support.database import Database

LIST_CALLS = [
    *(f"recommend('ann', method => '{method}')" for method in ("item_to_item", "user_based", "cluster", "search")),
    *(
        "bought_next('tent')",
        "alternatives('tent')",
        "trending()",
        "bundles()",
        "campaign('{ann}', list => 'for_cart')",
    ),
    *("similar_to('tent')", "bought_together('tent')", "for_cart('{tent}', 'ann')", "best_sellers()"),
    *("buy_again('ann')", "why('ann', 7)", "audience('tent')", "campaign('{ann}')", "similar_customers('ann')"),
]
PURPOSES_BY_STATEMENT = {f"SELECT * FROM recsys.{call}": "analyst app" for call in LIST_CALLS} | {
    "SELECT * FROM recsys.status(), recsys.problems()": "analyst app builder",
    "TABLE recsys.builds": "analyst app builder",
    "SELECT FROM recsys.purchases, recsys.interests, recsys.similar_items": "analyst app",
    "TABLE recsys.clicks": "analyst app",
    "TABLE recsys.segments": "analyst",
    "INSERT INTO recsys.purchases (customer_id, item_id) VALUES ('Dan@Example.com', 'tent')": "app",
    "INSERT INTO recsys.ratings (customer_id, item_id, rating) VALUES ('dan', 'tent', 5)": "app",
    "INSERT INTO recsys.events (customer_id, item_id, kind) VALUES ('dan', 'tent', 'view')": "app",
    "INSERT INTO recsys.items (item_id) VALUES ('tent') ON CONFLICT (item_id) DO UPDATE SET group_id = 'g'": "app",
    "INSERT INTO recsys.rules (action, item_id) VALUES ('block', 'lamp') RETURNING rule_id": "app",
    "SELECT recsys.undo_event('dan', 7, 'view'), recsys.merge_customers('dan', 8), recsys.forget_customer(8)": "app",
    """SELECT recsys.write_batch('items', 'a', '[{"item_id": 1}]'), recsys.undo_rating('dan', 'x', NULL)""": "app",
    "SELECT recsys.cancel_order(1), recsys.record_return(1, 2), recsys.record_return('a', 'b') AS b": "app",
    """SELECT * FROM recsys.page('["recommend", "similar_to"]', 'ann', '{tent}')""": "analyst app",
    "SELECT recsys.start_experiment('a', 'home'), recsys.stop_experiment('a')": "app",
    "SELECT recsys.record_click(recsys.record_impression('A@b.c', 'home', '{7}'), 7)": "app",
    "SELECT recsys.arm('old', 1) FROM recsys.experiment_results('old'), recsys.placement_report()": "analyst app",
    "SELECT FROM recsys.experiment_revenue('old'), recsys.placement_revenue()": "analyst app",
    "SELECT FROM recsys.experiment_history('old'), recsys.recommend(1, placement => 'old')": "analyst app",
    "SELECT recsys.remove_rating('dan', 'tent'), recsys.end_rule(0)": "app",
    "CALL recsys.connect(items => 'SELECT 1 AS item_id')": "",
    "CALL recsys.disconnect()": "",
    "CALL recsys.refresh()": "builder",
    "CALL recsys.rebuild()": "builder",
    "DELETE FROM recsys.purchases": "",
    "DELETE FROM recsys.similar_items": "",
    "UPDATE recsys.settings SET min_shared = 1": "",
    "SELECT recsys.grant_role(current_user::text, 'builder')": "",
    "CREATE TABLE recsys.user_table ()": "",
}


@pytest.fixture
def role(database):
    name = f"recsys test {uuid.uuid4().hex}"
    database.execute(f'CREATE ROLE "{name}"')
    yield name
    database.execute(f'RESET ROLE; DROP OWNED BY "{name}" CASCADE; DROP ROLE "{name}"')


def can_execute(database, statement):
    try:
        database.execute(statement)
    except psycopg.errors.InsufficientPrivilege:
        return False
    return True


@pytest.mark.parametrize("purpose", ["analyst", "app", "builder", "nothing"])
def test_grant_allows_exactly_the_statements_of_purpose(database, cli, role, purpose):
    database.insert_purchases(ann="tent", bob="tent stove", cat="tent stove")
    database.upsert_items("stove", title="Stove", category="camping")
    database.execute("SELECT recsys.start_experiment('old', 'old')")
    assert cli("classic").code == cli("rebuild").code == 0
    assert cli("grant", role, "--as", purpose).code == (2 if purpose == "nothing" else 0)

    database.execute(f'SET ROLE "{role}"')
    expected = {statement for statement, purposes in PURPOSES_BY_STATEMENT.items() if purpose in purposes}
    assert {statement for statement in PURPOSES_BY_STATEMENT if can_execute(database, statement)} == expected


def test_builder_role_can_rebuild_in_parallel(database, cli, role):
    database.insert_synthetic_orders(60000, customers=20000, items=100)
    cli("grant", role, "--as", "builder")
    build = rebuild(make_conninfo(database.conninfo, options="-c role=" + role.replace(" ", r"\ ")), jobs=2)
    assert (build.pairs > 0, build.notices) == (True, ())


@pytest.mark.parametrize("purpose", ["analyst", "app", "builder"])
def test_no_role_can_read_erasure_tables(database, role, purpose):
    database.call("grant_role", role, purpose)
    erasure_tables = database.list_tables("relname LIKE '%erasure%'")
    database.execute(f'SET ROLE "{role}"')
    assert {can_execute(database, f"TABLE {table}") for table in erasure_tables} == {False}


def test_public_has_no_privileges(database, cli):
    assert "no role 'public'" in cli("grant", "public", "--as", "analyst").err
    assert not database.fetch_column("""
        SELECT proname FROM pg_proc
        WHERE pronamespace = 'recsys'::regnamespace AND has_function_privilege('public', oid, 'EXECUTE')
        UNION ALL
        SELECT relname FROM pg_class, aclexplode(relacl) WHERE relnamespace = 'recsys'::regnamespace AND grantee = 0
        UNION ALL
        SELECT 'schema' WHERE has_schema_privilege('public', 'recsys', 'USAGE')
    """)


def test_insert_privilege_suffices_to_record_purchase(database, role):
    database.execute(f'GRANT USAGE ON SCHEMA recsys TO "{role}"; GRANT INSERT ON recsys.purchases TO "{role}"')
    database.execute(f"""
        SET ROLE "{role}";
        INSERT INTO recsys.purchases (customer_id, item_id) VALUES ('Ann@Example.com', 'tent');
        RESET ROLE
    """)
    assert database.count_pending() == 1


def test_forget_customer_runs_callers_cast_with_callers_privileges(database, cli, role):
    cli("grant", role, "--as", "app")
    database.execute(f"""
        SET ROLE "{role}";
        CREATE TEMP TABLE cast_calls (role_name name);
        CREATE TYPE pg_temp.id AS (id text);
        CREATE FUNCTION pg_temp.to_text(pg_temp.id) RETURNS text LANGUAGE sql
            AS 'INSERT INTO pg_temp.cast_calls (role_name) VALUES (current_user) RETURNING ''ann''';
        CREATE CAST (pg_temp.id AS text) WITH FUNCTION pg_temp.to_text;
        SELECT recsys.forget_customer(ROW('ann')::pg_temp.id)
    """)
    assert database.fetch_column("TABLE cast_calls") == [role]


@pytest.mark.parametrize("search_path", ["", "hostile,pg_catalog"])
def test_commands_ignore_hostile_or_empty_search_path(empty_database, run, search_path, tmp_path):
    with connect(empty_database) as admin:
        admin.execute("""
            CREATE SCHEMA hostile;
            CREATE FUNCTION hostile.fail() RETURNS boolean LANGUAGE plpgsql
                AS 'BEGIN RAISE ''resolved through search_path''; END';
            CREATE TABLE hostile.purchases (); CREATE TABLE hostile.written ();
            CREATE TYPE hostile.record AS (x bool);
            CREATE FUNCTION hostile.now() RETURNS timestamptz
                RETURN CASE WHEN hostile.fail() THEN pg_catalog.now() END;
            CREATE FUNCTION hostile.random() RETURNS float8 RETURN hostile.fail()::integer;
            CREATE FUNCTION hostile.hashtextextended(text, bigint) RETURNS bigint RETURN hostile.fail()::integer;
        """)
        for sql_type in ("text", "integer", "bigint"):
            admin.execute(
                f"CREATE FUNCTION hostile.compare({sql_type}, {sql_type}) RETURNS boolean RETURN hostile.fail()"
            )
            for operator in ("=", "<>", "<", ">"):
                operands = f"LEFTARG={sql_type}, RIGHTARG={sql_type}"
                admin.execute(f"CREATE OPERATOR hostile.{operator} ({operands}, FUNCTION=hostile.compare)")

    conninfo = make_conninfo(empty_database, options=f"-c search_path={search_path}")
    (tmp_path / "orders.csv").write_text("customer_id,item_id\nann,tent\nbob,tent\nbob,stove\ncat,tent\ncat,stove\n")
    for command in (
        "migrate",
        "load orders.csv",
        "rebuild",
        "classic",
        "rate bob lamp 5",
        "refresh",
        "status",
        "experiment start old --placement=old",
    ):
        result = run("--db", conninfo, *command.split())
        assert result.code == 0, result.err
    with connect(conninfo) as connection:
        database = Database(conninfo, connection)
        assert all(
            can_execute(database, statement) for statement, purposes in PURPOSES_BY_STATEMENT.items() if purposes
        )
        assert database.recommend("ann") == ["stove"]
    assert run("--db", conninfo, "uninstall", "--yes").code == 0
