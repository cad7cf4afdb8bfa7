"""The cost of a request depends on the customer's history, and not on the size of the tables."""

import json

import pytest

from recsys.database import connect
from recsys.tuning.stored import store_tuning

REQUESTS = [
    "recommend('ann')",
    "recommend('ann', category => 'camping', n => 20)",
    "recommend('nobody', tag => 'green')",
    "recommend('nobody', category => 'none such')",
    "similar_to('tent')",
    "similar_to('brand new')",
    "bought_together('tent')",
    "bought_next('tent')",
    "alternatives('tent')",
    "trending()",
    "for_cart('{tent, lamp}', 'ann')",
    "buy_again('ann')",
    "recommend('Ann@Example.com')",
    "best_sellers()",
    "why('ann', 'stove')",
]


def count_rows_read(database, request):
    """Return the number of table rows that all statements nested in `request` read, according to auto_explain."""
    plans = []

    def collect_plan(notice):
        plans.append(json.loads(notice.message_primary.partition("plan:")[2])["Plan"])

    def count_node_rows(node):
        row_count = sum(node.get(key, 0) for key in ("Actual Rows", "Rows Removed by Filter")) * node["Actual Loops"]
        return (row_count if "Relation Name" in node else 0) + sum(map(count_node_rows, node.get("Plans", [])))

    database.connection.add_notice_handler(collect_plan)
    with database.connection.transaction():
        database.execute("""
            LOAD 'auto_explain';
            SET LOCAL auto_explain.log_analyze = on; SET LOCAL auto_explain.log_nested_statements = on;
            SET LOCAL auto_explain.log_format = json; SET LOCAL auto_explain.log_level = notice;
            SET LOCAL auto_explain.log_min_duration = 0
        """)
        database.execute(f"SELECT * FROM recsys.{request}")
    database.connection.remove_notice_handler(collect_plan)
    return sum(map(count_node_rows, plans))


def insert_unrelated_rows(database, first, last):
    database.execute(f"""
        INSERT INTO recsys.purchases (customer_id, item_id, order_id, purchased_at)
        SELECT 's' || n, 'x' || (n / 2 * 2 + k), n, '2024-01-01Z'
        FROM generate_series({first}, {last}) n, generate_series(0, 1) k;
        INSERT INTO recsys.ratings (customer_id, item_id, rating, rated_at)
        SELECT 's' || n, 'x' || n, 5, '2024-01-01Z' FROM generate_series({first}, {last}) n;
        INSERT INTO recsys.items (item_id, category, tags)
        SELECT 'x' || n, 'other', '{{grey}}' FROM generate_series({first}, {last}) n;
        INSERT INTO recsys.events (customer_id, item_id, kind)
        SELECT 's' || n, 'x' || n, 'view' FROM generate_series({first}, {last}) n;
        INSERT INTO recsys.rules (action, item_id, for_item_id)
        SELECT 'pin', 'x' || n, 'y' || n FROM generate_series({first}, {last}) n
    """)
    database.rebuild()


@pytest.mark.slow
@pytest.mark.parametrize(("statistics", "weights"), [("fresh", {}), ("stale", {}), ("stale", {"taste": 1})])
def test_request_reads_no_more_rows_with_100_times_the_data(database, statistics, weights):
    database.insert_buyers(3, "tent stove lamp")
    database.insert_purchases(ann="tent")
    database.upsert_items("tent stove lamp", category="camping", tags=["green"])
    database.upsert_items("stove lamp", group_id="kit")
    database.insert("items", item_id="brand new", category="other", title="Grey tent")
    database.insert_events("ann", "view", "lamp")
    database.insert_rule("bury", "tent")
    insert_unrelated_rows(database, 0, 99)
    store_tuning(database.connection, weights)
    database.execute("ANALYZE")
    baseline_costs = {request: count_rows_read(database, request) for request in REQUESTS}

    insert_unrelated_rows(database, 100, 9_999)
    store_tuning(database.connection, weights)
    if statistics == "fresh":
        database.execute("ANALYZE")
    costs = {request: count_rows_read(database, request) for request in REQUESTS}

    regressions = {
        request: (baseline_costs[request], costs[request])
        for request in REQUESTS
        if not 0 < costs[request] <= baseline_costs[request]
    }
    assert regressions == {}


def test_recommend_reads_long_history_once(database):
    database.insert_synthetic_orders(30_000, customers=5_000, items=1_000)
    database.execute("""
        INSERT INTO recsys.purchases (customer_id, item_id, purchased_at)
        SELECT 'ann', n, timestamptz '2024-01-01Z' - n * interval '1 hour' FROM generate_series(500, 10499) AS n
    """)
    database.update_settings(neighbours=5)
    database.rebuild()
    database.execute("VACUUM (ANALYZE) recsys.purchases")
    assert count_rows_read(database, "recommend('ann')") < 15_000


WRITES = [
    """write_batch('purchases', '{n}', '[{{"customer_id": "Liz{n}@x.io", "item_id": "a"}}]')""",
    """write_batch('items', '{n}', '[{{"item_id": "a", "title": "Tent {n}"}}]')""",
    "merge_customers('Liz{n}@x.io', 'Tim{n}@x.io')",
    "undo_event('Tim{n}@x.io', 'a', 'view')",
    "undo_rating('Tim{n}@x.io', 'a', now())",
    "forget_customer('Tim{n}@x.io')",
]


def test_writes_stay_cheap_with_plans_cached_on_small_tables(database):
    def count_buffers(write, number):
        [[explain_output]] = database.fetch_column(
            f"EXPLAIN (ANALYZE, BUFFERS, FORMAT JSON) SELECT recsys.{write.format(n=number)}"
        )
        return explain_output["Plan"]["Shared Hit Blocks"] + explain_output["Plan"]["Shared Read Blocks"]

    for table in database.list_tables():
        database.execute(f"ALTER TABLE {table} SET (autovacuum_enabled = FALSE)")
    insert_unrelated_rows(database, 0, 3)
    database.execute("ANALYZE")
    baseline_costs = [{write: count_buffers(write, number) for write in WRITES} for number in range(8)][-1]

    # Inserts from another session and without ANALYZE, so that this session's cached plans stay valid.
    with connect(database.conninfo) as connection:
        for target, values in (
            ("purchases (customer_id, item_id)", "'C@' || n, 'a'"),
            ("ratings (customer_id, item_id, rating)", "'C@' || n, 'a', 5"),
            ("events (customer_id, item_id, kind)", "'C@' || n, 'a', 'view'"),
            ("merged_customers (from_id, into_id)", "'C@' || n, 'M@' || n"),
        ):
            connection.execute(f"INSERT INTO recsys.{target} SELECT {values} FROM generate_series(1, 40000) AS n")
        connection.execute("INSERT INTO recsys.items (item_id) SELECT n FROM generate_series(1, 50000) AS n")
        connection.execute("SELECT recsys.write_batch('events', n::text, '[]') FROM generate_series(1, 5000) AS n")
    costs = {write: count_buffers(write, 8) for write in WRITES}

    regressions = {
        write: (baseline_costs[write], costs[write])
        for write in WRITES
        if costs[write] > 4 * baseline_costs[write] + 50
    }
    assert regressions == {}
