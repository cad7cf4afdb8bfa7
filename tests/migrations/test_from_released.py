"""Upgrades a populated database from each released revision to the head revision."""

import json
import re
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from recsys import Repository
from recsys.database import connect
from recsys.schema.migrate import generate_migration_sql, migrate
from tests.support.cluster import wait_until
from tests.support.database import Database
from tests.support.released import RELEASED_REVISIONS
from tests.support.source_tables import SourceTables
from tests.support.traffic import run_traffic

PURPOSES = ("analyst", "app", "builder")
# The columns of revision 0001 that hold user data or the model, by table.
PRESERVED_COLUMNS = {
    "purchases": "customer_id, item_id, order_id, quantity, purchased_at, source",
    "ratings": "customer_id, item_id, rating, rated_at, rating_id",
    "events": "customer_id, item_id, kind, occurred_at",
    "items": "item_id, title, category, tags, creator, group_id, price, available, url, image_url, is_charge",
    "rules": "rule_id, action, item_id, category, for_item_id, strength, starts_at, ends_at, note",
    "settings": "neighbours, min_shared, momentum_half_life, rating_min, rating_max, hide_dormant",
    "similar_items": "item_id, similar_item_id, score, shared_customers",
    "together_items": "item_id, similar_item_id, score, shared_customers",
    "item_stats": "item_id, product_id, buyers",
    "builds": "build_id, kind, state, finished_at",
    "merged_customers": "from_id, into_id, merged_at",
    "cancelled_orders": "order_id, source, item_id",
    "segment_members": "customer_id, segment",
}
PRESERVED_COLUMNS_SINCE_0002 = {
    "purchases": PRESERVED_COLUMNS["purchases"] + ", amount, mirror_id",
    "ratings": PRESERVED_COLUMNS["ratings"] + ", mirror_id",
    "items": PRESERVED_COLUMNS["items"] + ", other_categories",
    "settings": PRESERVED_COLUMNS["settings"] + ", rare_neighbours, next_weight, variety, impression_retention, tuned",
    "mirrors": "mirror_id, kind, query, columns, search_path, time_zone, synced_at, compared_at",
    "impressions": "impression_id, shown_at, customer_id, placement, shown_to, item_ids",
    "clicks": "impression_id, item_id, clicked_at",
    "experiments": "name, placement, holdout, control, treatment, started_at, stopped_at",
    "ranking_weights": "signal, weight, tuned_at",
}
from_each_revision = pytest.mark.parametrize("revision", RELEASED_REVISIONS)
BATCH = ("purchases", "first", [{"customer_id": "dan", "item_id": "7"}])


def read_preserved_rows(database, revision):
    columns_by_table = PRESERVED_COLUMNS if revision == "0001" else PRESERVED_COLUMNS | PRESERVED_COLUMNS_SINCE_0002
    return {
        table: set(database.fetch_column(f"SELECT ({columns})::text FROM recsys.{table}"))
        for table, columns in columns_by_table.items()
    }


def grant_roles(database, roles):
    for purpose in PURPOSES:
        database.call("grant_role", roles[purpose], purpose)


@pytest.fixture
def roles(create_role):
    return {purpose: create_role() for purpose in PURPOSES}


def use_features_of_0002(database, roles):
    """Connects three sources, starts an experiment with impressions and clicks, and stores tuned weights."""
    source = SourceTables(database)
    source.insert_order(90001, "web customer", 1, 2)
    source.insert_order(90002, "ann", 3)
    database.execute(f"""
        INSERT INTO reviews (customer_id, item_id, rating, rated_at, updated_at)
        VALUES ('web customer', 1, 8, '2024-01-02', '2024-01-02');
        GRANT SELECT ON sales, goods, reviews TO {roles["builder"]};
        UPDATE recsys.items SET other_categories = '{{Gifts}}' WHERE item_id = '7';
        SELECT recsys.start_experiment('autumn', 'home', holdout => 0.5, started_at => '2023-12-01');
        SELECT recsys.record_impression(n, 'home', '{{7, 8}}', '2023-12-02') FROM generate_series(0, 299) AS n;
        SELECT recsys.record_impression('cookie', 'home', '{{9}}', '2023-12-02');
        SELECT recsys.record_click(n, '7', '2023-12-03') FROM generate_series(1, 300, 7) AS n;
        UPDATE recsys.settings SET impression_retention = NULL, variety = 0.2;
        INSERT INTO recsys._tastes (item_id, min_shared, taste)
        SELECT n, 2, ARRAY(SELECT sin(n * axis) FROM generate_series(1, 64) AS axis) FROM generate_series(0, 39) AS n;
        SELECT recsys._store_weights((SELECT jsonb_object_agg(signal, length(signal)) FROM recsys._signal_meanings))
    """)
    source.connect()
    return source


@pytest.fixture
def populated_database(released_database, roles, revision):
    """A released database with rows in every table, an erasure, a merge, three roles and user-owned objects."""
    database = released_database
    database.update_settings(neighbours=30, rating_max=10, momentum_half_life="3 days", hide_dormant=False)
    database.insert_synthetic_orders(3000, customers=300, items=40)
    database.insert_order("7 8", order_id="guest's", source="market")
    database.insert_purchases(ann="7 8 post", erased="7 9", cookie="9")
    database.insert_purchases(ann="8", quantity=-1, on=1)
    database.insert_ratings("ann", **{"7": 9, "9": 1})
    for kind in ("view", "cart", "wishlist", "dismiss", "ignore"):
        database.insert_events("ann", kind, "11")
    database.upsert_items("7 8 9 10 11", title="Tent", category="Camping", tags=["green"], price=5, creator="Acme")
    database.upsert_items("10 11", group_id="shirt")
    database.upsert_items("post", is_charge=True)
    database.insert_rule("pin", "9", for_item_id="7", note="new")
    database.insert_rule("boost", category="Camping")
    database.insert("cancelled_orders", order_id="void", source="", item_id="")
    database.execute("SELECT recsys.write_batch(%s, %s, %s::text::jsonb)", *BATCH[:2], json.dumps(BATCH[2]))
    if revision != "0001":
        database.source = use_features_of_0002(database, roles)
    database.rebuild()
    database.execute("SELECT recsys.store_customer_vectors(), recsys.build_segments(3)")
    database.execute("SELECT recsys.forget_customer('erased'), recsys.merge_customers('cookie', 'ann')")
    database.insert_buyers(2, "kite string")
    grant_roles(database, roles)
    database.execute(f"""
        CREATE SCHEMA reports AUTHORIZATION {database.owner};
        GRANT ALL ON SCHEMA reports TO {roles["analyst"]};
        SET ROLE {database.owner};
        CREATE VIEW reports.picks AS SELECT item_id FROM recsys.recommend('ann', n => 3);
        CREATE VIEW reports.pairs AS TABLE recsys.similar_items;
        CREATE VIEW reports.alerts AS SELECT * FROM recsys.problems() WHERE is_critical;
        CREATE MATERIALIZED VIEW reports.health AS SELECT * FROM recsys.status(0);
        CREATE TABLE reports.mail AS SELECT * FROM recsys.campaign('{{ann, 5}}');
        COMMENT ON TABLE reports.mail IS 'Written by recsys export, which replaces its rows.';
        CREATE FUNCTION reports.describe(line recsys.purchases, item recsys.items, config recsys.settings)
        RETURNS text RETURN concat((line).order_id, (item).title, (config).neighbours);
        RESET ROLE
    """)
    return database


@pytest.mark.slow
@from_each_revision
def test_upgrade_under_traffic_loses_no_rows(populated_database, roles, run, tmp_path, revision):
    database = populated_database

    def wrap_with_role(purpose, action):
        def run_as_role(session, rng):
            session.execute(f"SET LOCAL ROLE {roles[purpose]}")
            action(session, rng)

        return run_as_role

    def read_lists(session, rng):
        assert len(session.recommend(str(rng.randrange(300)), method=rng.choice(["item_to_item", "cluster"]))) == 10
        assert len(session.best_sellers(category="Camping")) == 4

    def record_purchase(session, rng):
        session.execute(
            """
            INSERT INTO recsys.purchases (customer_id, item_id, order_id, quantity, purchased_at, source)
            VALUES (recsys.customer_key('Eve@example.com'), '7', %s, 1, current_timestamp, NULL)
            """,
            str(rng.random()),
        )
        read_lists(session, rng)

    def send_batch(session, rng):
        rows = json.dumps([{"customer_id": 1, "item_id": 1, "kind": "view"}])
        session.execute("SELECT recsys.write_batch('events', %s, %s::text::jsonb)", str(rng.random()), rows)
        session.insert("items", item_id=str(rng.random()), category="New", available=True)

    def merge_and_forget_customer(session, rng):
        session.insert_events(visitor := f"visitor {rng.random()}", "view", "7")
        session.call("merge_customers", visitor, "Zoe@example.com")
        session.call("forget_customer", "zoe@example.com")

    def read_reports(session, _):
        assert len(session.execute("TABLE reports.picks")) == 3
        assert session.execute("TABLE reports.pairs LIMIT 1")
        session.execute("TABLE reports.alerts")

    def record_impression_and_click(session, rng):
        customer_id = str(rng.randrange(300))
        item_ids = session.recommend(customer_id, placement="home")
        [[impression_id]] = session.call("record_impression", customer_id, "email", item_ids)
        assert session.call("record_click", impression_id, item_ids[0]) == [(True,)]

    before, recommendations_before = read_preserved_rows(database, revision), database.call("recommend", "ann")
    workers = [
        wrap_with_role("app", record_purchase),
        wrap_with_role("app", send_batch),
        wrap_with_role("analyst", read_lists),
        read_reports,
        wrap_with_role("app", merge_and_forget_customer),
    ]
    workers += [] if revision == "0001" else [wrap_with_role("app", record_impression_and_click)]
    with run_traffic(database.conninfo, *workers, lock_timeout="3s") as iteration_counts:
        time.sleep(0.3)
        assert run("--db", database.get_role_conninfo(database.owner), "migrate").out.startswith("Upgraded")
        time.sleep(0.3)

    after = read_preserved_rows(database, revision)
    assert all(before.values())
    assert {table: before[table] - after[table] for table in before} == {table: set() for table in before}
    assert database.list_customer_ids().count("Eve@example.com") == iteration_counts[0] > 2
    assert len(database.recommend("nobody", category="New", n=10000)) == iteration_counts[1] > 2
    assert database.call("recommend", "ann") == [
        row._replace(score=pytest.approx(row.score)) for row in recommendations_before
    ]
    assert database.execute("SELECT purchases > 3000 FROM reports.health") == [(True,)]

    assert run("--db", database.get_role_conninfo(roles["builder"]), "refresh").code == 0
    assert database.similar_to("kite", fallback=False) == ["string"]
    with Repository(database.get_role_conninfo(roles["app"])) as app:
        assert not app.write_batch(*BATCH)
        app.forget_customer(5)
    assert database.fetch_column("SELECT DISTINCT customer_id FROM reports.mail") == ["ann"]
    (tmp_path / "old.csv").write_text("customer,item,date\nerased,old,2024-01-01\ncookie,old,2024-01-01\n")
    assert run("--db", database.get_role_conninfo(database.owner), "load", "old.csv").code == 0
    assert database.fetch_column("SELECT customer_id FROM recsys.purchases WHERE item_id = 'old'") == ["ann"]


@pytest.mark.parametrize("revision", ["0002"])
def test_upgrade_keeps_sources_experiment_and_tuning_working(populated_database, roles, run):
    def read_results():
        return (
            populated_database.call("experiment_results", "autumn", "2024-02-01"),
            [populated_database.recommend(str(customer), placement="home") for customer in range(20)],
        )

    before = read_results()
    migrate(populated_database.get_role_conninfo(populated_database.owner))

    assert read_results() == before
    assert before[0][0].control_customers > 100

    populated_database.source.insert_order(90003, "web customer", 4)
    populated_database.source.update_order(90002, "is_cancelled = TRUE")
    assert run("--db", populated_database.get_role_conninfo(roles["builder"]), "rebuild").code == 0
    assert populated_database.execute(
        "SELECT order_id, item_id FROM recsys.purchases WHERE mirror_id IS NOT NULL ORDER BY 1, 2"
    ) == [
        ("90001", "1"),
        ("90001", "2"),
        ("90003", "4"),
    ]
    assert populated_database.recommend("5") != populated_database.recommend("5", method="untuned")


CALLS_IN_FLIGHT = [
    *(f"recommend('5', method => '{method}')" for method in ("item_to_item", "untuned", "user_based", "cluster")),
    *(f"{name}('7')" for name in ("similar_to", "bought_together", "bought_next", "alternatives", "audience")),
    "recommend('5', placement => 'home', tag => 'green', max_per_category => 1)",
    "for_cart('{7, 8}', 'ann')",
    "best_sellers(category => 'Camping', max_price => 9)",
    "trending()",
    "buy_again('5')",
    "bundles()",
    "why('ann', '1')",
    "campaign('{ann, 5}')",
    """page('["recommend", "similar_to"]', 'ann', '{7}')""",
    "experiment_results('autumn', '2024-02-01')",
    "placement_report()",
    "problems(max_silence => NULL)",
    "forget_customer('Nobody@example.com')",
    "merge_customers('visitor', 'nobody')",
    "cancel_order('none')",
    "remove_rating('nobody', '7')",
    "record_return('none', '7')",
]


@pytest.mark.parametrize("revision", ["0002"])
def test_calls_blocked_by_upgrade_finish_with_same_rows(populated_database, roles):
    def call_function(call):
        with connect(populated_database.get_role_conninfo(roles["app"])) as connection:
            return connection.execute(f"SELECT * FROM recsys.{call}").fetchall()

    def count_blocked():
        return populated_database.fetch_value(
            "SELECT count(DISTINCT pid) FROM pg_locks WHERE %s = ANY(pg_blocking_pids(pid))", pid
        )

    expected = list(map(call_function, CALLS_IN_FLIGHT))
    script = generate_migration_sql("0002", wait_seconds=10, subscribers_ready=False)
    with (
        ThreadPoolExecutor(len(CALLS_IN_FLIGHT)) as pool,
        connect(populated_database.get_role_conninfo(populated_database.owner)) as upgrade,
    ):
        pid = upgrade.info.backend_pid
        upgrade.execute(re.split(r"(?m)^COMMIT;$", script)[0])
        futures = [pool.submit(call_function, call) for call in CALLS_IN_FLIGHT]
        wait_until(lambda: count_blocked() + sum(future.done() for future in futures) == len(futures))
        assert count_blocked() > 20
        upgrade.execute("COMMIT")

    for call, future, rows in zip(CALLS_IN_FLIGHT, futures, expected, strict=True):
        assert future.result() == rows, call


def test_upgrade_marks_exports_of_0_1_0_or_names_those_it_cannot(released_database, roles, run):
    released_database.execute(f"""
        CREATE TABLE picks AS SELECT 'ann' AS customer_id;
        COMMENT ON TABLE picks IS 'Written by recsys export, which replaces its rows.';
        ALTER TABLE picks OWNER TO {roles["analyst"]};
        GRANT SELECT, DELETE ON picks TO {released_database.owner}
    """)
    result = run("--db", released_database.get_role_conninfo(released_database.owner), "migrate")
    assert (result.code, "have its owner run: ALTER TABLE public.picks" in result.err) == (1, True)

    migrate(released_database.conninfo)
    released_database.execute("COMMENT ON TABLE picks IS 'For the newsletter'")
    released_database.call("forget_customer", "ann")

    assert released_database.execute("TABLE picks") == []


@from_each_revision
@pytest.mark.parametrize("method", ["as the owner", "as a superuser", "by the printed script"])
def test_upgraded_schema_and_grants_match_fresh_install(
    released_database, roles, create_database, run, psql, dump, method, revision
):
    grant_roles(released_database, roles)
    if method == "by the printed script":
        psql(
            released_database.get_role_conninfo(released_database.owner),
            script=run("migrate", "--sql", "--from", revision).out,
        )
    else:
        migrate(
            released_database.get_role_conninfo(released_database.owner)
            if method == "as the owner"
            else released_database.conninfo
        )

    with create_database() as conninfo, connect(conninfo) as connection:
        fresh = Database(conninfo, connection)
        fresh.execute(f"CREATE SCHEMA recsys AUTHORIZATION {released_database.owner}")
        migrate(fresh.get_role_conninfo(released_database.owner))
        grant_roles(fresh, roles)
        assert dump(released_database.conninfo, "-s") == dump(conninfo, "-s")
    assert run("--db", released_database.get_role_conninfo(released_database.owner), "uninstall", "--yes").code == 0


def test_upgrade_keeps_custom_grants_revocations_and_functions(released_database, roles):
    app, analyst = roles["app"], roles["analyst"]
    grant_roles(released_database, roles)
    released_database.execute(f"""
        REVOKE DELETE ON recsys.rules FROM {app}; REVOKE EXECUTE ON FUNCTION recsys.problems FROM {app};
        DROP OWNED BY {analyst};
        CREATE FUNCTION recsys.history(n integer) RETURNS integer RETURN 7;
        GRANT SELECT ON recsys.purchases TO public
    """)
    migrate(released_database.get_role_conninfo(released_database.owner))
    assert released_database.execute(f"""
        SELECT
            has_table_privilege('{app}', 'recsys.rules', 'DELETE') AS can_delete,
            has_function_privilege('{app}', 'recsys.problems'::regproc, 'EXECUTE') AS can_execute,
            EXISTS (SELECT FROM pg_proc, aclexplode(proacl) WHERE grantee = '{analyst}'::regrole),
            has_table_privilege('public', 'recsys.purchases', 'SELECT') AS can_select,
            recsys.history(1)
    """) == [(False, False, False, True, 7)]


@pytest.mark.parametrize(
    "definition",
    [
        "CREATE VIEW user_object AS SELECT * FROM recsys.problems()",
        "CREATE MATERIALIZED VIEW user_object AS SELECT * FROM recsys.status(0)",
        "CREATE VIEW user_object AS SELECT recsys.shop_clock()",
        "CREATE TABLE user_object (seed recsys.seed)",
    ],
)
def test_upgrade_names_unrebindable_object_and_rolls_back(released_database, run, dump, definition):
    released_database.execute(definition)
    before = dump(released_database.conninfo)
    result = run("--db", released_database.get_role_conninfo(released_database.owner), "migrate")
    assert (result.code, "public.user_object" in result.err, dump(released_database.conninfo) == before) == (
        1,
        True,
        True,
    )


@pytest.mark.slow
def test_upgrade_waits_for_long_transaction_without_blocking_checkouts(released_database, run):
    def record_purchase(session, _):
        session.insert_purchases(ann="tent")

    with ThreadPoolExecutor() as pool, run_traffic(released_database.conninfo, record_purchase, lock_timeout="1s"):
        with released_database.connection.transaction():
            released_database.recommend("ann")
            result = run("--db", released_database.conninfo, "migrate", "--wait", "2")
            assert (result.code, f"process {released_database.connection.info.backend_pid}" in result.err) == (1, True)
            upgrade = pool.submit(migrate, released_database.conninfo)
            time.sleep(1)
            assert not upgrade.done()
        assert upgrade.result().previous_revision == "0001"


def test_upgrade_ignores_lock_on_unchanged_table(released_database):
    with released_database.connection.transaction():
        released_database.execute("SELECT FROM recsys.segment_members")
        assert migrate(released_database.conninfo, wait_seconds=0).has_changed


def test_upgrade_waits_for_running_build_but_not_for_killed_build(released_database, run):
    build_id = released_database.fetch_value("SELECT build_id FROM recsys.begin_build('rebuild', FALSE)")
    with released_database.connection.transaction():
        released_database.execute("SELECT recsys.join_build(%s)", build_id)
        assert "still running" in run("--db", released_database.conninfo, "migrate", "--wait", "0.2").err
    assert run("--db", released_database.conninfo, "migrate", "--wait", "0").code == 0


def test_upgrade_preserves_lists_and_view_columns(released_database):
    released_database.insert_synthetic_orders(3000, customers=300, items=40)
    released_database.upsert_items("1 2 3", category="Camping > Tents", tags=["green"], price=5)
    released_database.upsert_items("4 5", group_id="shirt")
    released_database.update_settings(popular_blend=0)  # for_cart applies a smaller blend than 0001 did.
    released_database.rebuild()
    released_database.execute(
        "CREATE VIEW user_object AS TABLE recsys.similar_items UNION ALL TABLE recsys.together_items"
    )

    def read_served_results():
        lists = [released_database.recommend(str(customer)) for customer in range(20)] + [
            released_database.best_sellers(tag="green")
        ]
        pairs = released_database.execute(
            "SELECT item_id, similar_item_id, score, round(lift::numeric, 2) FROM user_object ORDER BY 1, 2, 3"
        )
        return lists, released_database.fetch_ids("for_cart", ["4", "7"]), pairs

    before = read_served_results()
    migrate(released_database.conninfo)
    released_database.update_settings(variety=0)

    assert read_served_results() == before
    assert sorted(released_database.best_sellers(category="camping", max_price=5)) == ["1", "2", "3"]
    assert not released_database.execute("SELECT FROM recsys.problems(max_silence => NULL) WHERE is_critical")
    released_database.insert_buyers(2, "kite string")
    assert (released_database.refresh().kind, released_database.similar_to("kite", n=1)) == ("rebuild", ["string"])


@pytest.mark.parametrize("revision", ["0002"])
def test_upgrade_requests_rebuild_for_email_with_capitals(released_database):
    released_database.insert_purchases(**{"Ann@x.com": "kite string", "ann@x.com": "kite string"})
    released_database.rebuild()
    migrate(released_database.conninfo)
    assert (released_database.refresh().kind, released_database.get_pairs()) == ("rebuild", {})


def test_refresh_after_upgrade_applies_large_backlog(released_database):
    released_database.insert_synthetic_orders(3000, customers=300, items=40)
    released_database.rebuild()
    released_database.insert_buyers(2, "kite string")
    released_database.insert_synthetic_orders(20000, customers=300, items=40)
    migrate(released_database.conninfo)
    released_database.refresh()
    assert released_database.similar_to("kite", fallback=False) == ["string"]


def test_migrate_drops_retired_objects_after_interrupted_upgrade(populated_database, run, psql):
    upgrade, _ = re.split(r"(?m)^BEGIN;$", run("migrate", "--sql", "--from", "0001").out)[1:]
    psql(populated_database.conninfo, script=f"BEGIN; {upgrade}")
    old_routines = "SELECT count(*) FROM pg_proc WHERE proname IN ('history', 'begin_build')"
    assert (run("--db", populated_database.conninfo, "rebuild").code, populated_database.fetch_value(old_routines)) == (
        0,
        2,
    )
    assert (run("--db", populated_database.conninfo, "migrate").code, populated_database.fetch_value(old_routines)) == (
        0,
        0,
    )


def test_upgrade_script_rejects_other_revision(database, run):
    with pytest.raises(Exception, match="starts from the revision '0001'"):
        database.execute(run("migrate", "--sql", "--from", "0001").out)


def test_upgrade_keeps_revoked_helper_revoked_and_other_functions_callable(released_database, roles):
    app, analyst = roles["app"], roles["analyst"]
    grant_roles(released_database, roles)
    released_database.execute(f"""
        DO $$ BEGIN EXECUTE (
            SELECT 'REVOKE EXECUTE ON FUNCTION ' || string_agg(oid::regprocedure::text, ', ') || ' FROM {app}'
            FROM pg_proc WHERE proname IN ('forget_customer', 'erase_rows', 'status', 'recommend')
        ); END $$;
        REVOKE SELECT ON recsys.customer_rows FROM {analyst}
    """)
    migrate(released_database.get_role_conninfo(released_database.owner))
    with connect(released_database.get_role_conninfo(app)) as connection:
        repository = Repository(connection)
        assert repository.write_batch("purchases", "first", [{"customer_id": "cookie", "item_id": "tent"}])
        repository.merge_customers("cookie", "ann")
    assert released_database.execute(f"""
        SELECT
            has_function_privilege('{app}', 'recsys._erase_rows'::regproc, 'EXECUTE') AS can_execute,
            has_table_privilege('{analyst}', 'recsys._customer_rows', 'SELECT') AS can_select
    """) == [(False, False)]
