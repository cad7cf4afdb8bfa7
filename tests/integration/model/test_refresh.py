import psycopg
import pytest

from recsys import Repository
from recsys.database import connect

TABLES = ("similar_items", "together_items")


@pytest.fixture
def built(database):
    database.insert_synthetic_orders(6000, customers=900, items=300)
    database.rebuild()
    return database


def fetch_scores(database, *items):
    query = "SELECT item_id, similar_item_id, score FROM recsys.{} WHERE item_id = ANY(%s)"
    return {
        (table, i, j): score for table in TABLES for i, j, score in database.execute(query.format(table), list(items))
    }


def assert_refresh_equals_rebuild(database, *items):
    assert database.refresh().kind == "refresh"
    refreshed = fetch_scores(database, *items)
    database.rebuild()
    assert refreshed == pytest.approx(fetch_scores(database, *items), rel=1e-6)


def test_refresh_adds_new_product_to_both_lists(built):
    built.upsert_items("kite", category="toys")
    built.insert_buyers(30, "kite 0", on=2)
    built.refresh()

    assert (
        built.similar_to("kite", fallback=False) == built.fetch_ids("bought_together", "kite", fallback=False) == ["0"]
    )
    assert "kite" in built.similar_to("0", n=100, fallback=False)
    assert built.fetch_value("SELECT count(*) FROM recsys.similar_items WHERE item_id = '0'") <= 100
    assert [(row.item_id, row.source) for row in built.call("best_sellers", category="toys")] == [("kite", "popular")]
    assert built.count_pending() == built.count_staged_rows() == 0


@pytest.mark.parametrize(
    "change",
    [
        "INSERT INTO recsys.purchases (customer_id, item_id, order_id) "
        "SELECT n, 77, 'x' || n FROM generate_series(1, 9) n",
        "INSERT INTO recsys.purchases (item_id, order_id, source) SELECT n, 'x', n % 2 FROM generate_series(70, 79) n",
        "INSERT INTO recsys.purchases (item_id) VALUES ('77')",
        "INSERT INTO recsys.purchases (customer_id, item_id, order_id, quantity) "
        "SELECT customer_id, 77, 0, -9 FROM recsys.purchases WHERE item_id = '77' LIMIT 4",
        "INSERT INTO recsys.ratings (customer_id, item_id, rating) "
        "SELECT customer_id, item_id, 1 FROM recsys.purchases WHERE item_id = '77' LIMIT 4",
        "UPDATE recsys.purchases SET item_id = '77' WHERE item_id = '78'",
        "UPDATE recsys.purchases SET customer_id = NULL WHERE item_id = '77'",
        "DELETE FROM recsys.purchases WHERE item_id = '77'",
        "SELECT recsys.forget_customer(min(customer_id)) FROM recsys.purchases WHERE item_id = '77'",
        "SELECT recsys.merge_customers(min(customer_id), '5') FROM recsys.purchases WHERE item_id = '77'",
        "SET session_replication_role = replica; UPDATE recsys.purchases SET item_id = '77' WHERE item_id = '78'",
    ],
)
def test_refresh_matches_rebuild_for_changed_item(built, change):
    assert fetch_scores(built, "77")
    built.execute(change)
    assert_refresh_equals_rebuild(built, "77")


def test_refresh_removes_item_without_buyers(built):
    built.execute("DELETE FROM recsys.purchases WHERE item_id = '77'")
    built.refresh()
    assert not any("77" in pair for table in TABLES for pair in built.get_pairs(table))
    assert "77" not in built.best_sellers(n=1000)


def test_refresh_matches_rebuild_with_chunks_and_sampling(built):
    built.update_settings(pair_window=2, max_buyers=12)
    built.insert_purchases(ann=" ".join(map(str, range(60))), bob=" ".join(map(str, range(0, 90, 2))))
    built.rebuild()
    built.insert_purchases(ann="77 78", bob="77 78 4", on=1)
    assert_refresh_equals_rebuild(built, "77", "78", "4")


def test_refresh_adds_new_variant_to_its_product(built):
    built.upsert_items("77", group_id="shirt")
    built.rebuild()
    built.upsert_items("77-blue", group_id="shirt")
    built.insert_buyers(3, "77-blue 78")
    assert_refresh_equals_rebuild(built, "77", "78")


@pytest.mark.parametrize(
    "change",
    [
        "UPDATE recsys.items SET group_id = 'shirt' WHERE item_id = '70'",
        "UPDATE recsys.items SET group_id = NULL WHERE item_id = '71'",
        "UPDATE recsys.items SET group_id = 'sock' WHERE item_id = '72'",
        "UPDATE recsys.items SET group_id = 'blouse' WHERE group_id = 'shirt'",
        "UPDATE recsys.items SET group_id = 'shirt' WHERE group_id = 'sock'",
        "UPDATE recsys.items SET is_charge = TRUE WHERE item_id = '71'",
        "DELETE FROM recsys.items WHERE item_id = '71'",
    ],
)
def test_refresh_applies_group_change_without_rebuild(built, change):
    built.upsert_items("70", group_id=None)
    built.upsert_items("71 72 73", group_id="shirt")
    built.upsert_items("74 75", group_id="sock")
    built.update_settings(neighbours=1000, rare_neighbours=None)
    built.rebuild()
    built.execute(change)

    def fetch_state():
        products = built.execute("SELECT item_id, product_id, buyers FROM recsys.item_stats ORDER BY 1")
        return products, [set(built.get_pairs(table)) for table in TABLES], sorted(built.best_sellers(n=1000))

    assert built.refresh().kind == "refresh"
    refreshed = fetch_state()
    built.rebuild()
    assert refreshed == fetch_state()


def test_refresh_does_not_reuse_number_of_removed_product(database):
    database.update_settings(pair_window=1)
    for item, on in (("a", 0), ("m", 4), ("z", 3)):
        database.insert_purchases(ann=item, bob=item, on=on)
    database.insert_buyers(1, "b c")
    database.rebuild()
    # These move a and z out of each other's window. Neither becomes dirty, so a's list keeps z.
    for item, on in (("b", 1), ("c", 2)):
        database.insert_purchases(ann=item, bob=item, on=on)
    database.refresh()
    database.upsert_items("z", is_charge=True)
    database.refresh()
    database.insert_purchases(eve="secret")
    database.refresh()
    assert database.similar_to("a", fallback=False) == ["b"]


def test_refresh_treats_reinserted_variant_as_separate_product(database):
    database.insert_buyers(2, "red tie")
    database.insert_buyers(3, "blue belt")
    database.upsert_items("blue red", group_id="shirt")
    database.rebuild()
    database.execute("DELETE FROM recsys.items WHERE item_id = 'red'")
    database.refresh()
    database.insert("items", item_id="red")
    assert database.best_sellers(among=["red"]) == ["red"]
    database.refresh()
    assert database.similar_to("tie", fallback=False) == ["red"]


def test_refresh_keeps_unsold_variant_when_sold_sibling_is_ungrouped(database):
    database.insert_buyers(2, "blue")
    database.upsert_items("blue red", group_id="shirt", available=True)
    database.rebuild()
    database.upsert_items("blue", group_id=None)
    database.refresh()
    assert database.recommend("nobody") == ["blue", "red"]
    database.insert("items", item_id="shirt", available=False)
    assert database.recommend("nobody") == ["blue", "red"]


def test_refresh_ignores_rating_times_if_there_are_purchases(database):
    database.insert_buyers(10, "top")
    database.insert_buyers(2, "rated")
    database.rebuild()
    database.insert_ratings("ann", rated=5, on=27)
    database.refresh()
    assert database.best_sellers() == ["top", "rated"]


def test_refresh_repairs_popularity_of_item_updated_during_rebuild(database):
    database.insert_buyers(9, "fan")
    database.upsert_items("fan", price=1)
    database.update_settings(hide_dormant=False)
    database.rebuild()
    database.insert_buyers(3, "heater", on=27)
    with connect(database.conninfo) as other, other.transaction():
        other.execute("UPDATE recsys.items SET price = 2")
        database.rebuild()
    database.insert_buyers(1, "heater", on=27)
    database.refresh()
    assert database.best_sellers() == ["heater", "fan"]


def test_refresh_matches_rebuild_for_regrouped_product(built):
    built.upsert_items("77 78", group_id="shirt")
    assert_refresh_equals_rebuild(built, "77", "78")


def test_refresh_updates_best_sellers_and_trend(built):
    built.update_settings(specificity=0)
    built.rebuild()
    built.insert_buyers(25, "77 78", on=20)
    built.refresh()
    trend = "SELECT trend FROM recsys.similar_items WHERE (item_id, similar_item_id) = ('77', '78')"
    refreshed = built.best_sellers(n=5), built.fetch_value(trend)
    built.rebuild()
    assert refreshed == (built.best_sellers(n=5), pytest.approx(built.fetch_value(trend), rel=1e-5))


def test_refresh_defers_best_seller_until_one_percent_changed(database):
    database.execute(
        "INSERT INTO recsys.purchases (customer_id, item_id) "
        "SELECT n, unnest('{milk, bread}'::text[]) FROM generate_series(1, 5100) n"
    )
    database.rebuild()
    database.insert_buyers(2, "milk kite")
    assert database.refresh().items == 1
    assert database.similar_to("milk", fallback=False) == ["bread", "kite"]

    database.insert_buyers(49, "milk")
    assert_refresh_equals_rebuild(database, "milk")


def count_rows_read(database):
    database.execute("SELECT pg_stat_force_next_flush()")
    return database.fetch_value(
        "SELECT sum(seq_tup_read + coalesce(idx_tup_fetch, 0))::bigint FROM pg_stat_user_tables"
    )


def test_refresh_cost_is_independent_of_table_size(clone_database):
    def measure_refresh_rows(lines):
        with clone_database() as database:
            database.insert_synthetic_orders(lines, customers=lines // 6, items=lines // 6)
            database.execute("UPDATE recsys.purchases SET item_id = item_id || '-' || customer_id::integer / 50")
            database.rebuild()
            database.insert_buyers(3, "tent stove 0-0")
            before = count_rows_read(database)
            assert database.refresh().kind == "refresh"
            return count_rows_read(database) - before

    assert 0 < measure_refresh_rows(30000) < 1.5 * measure_refresh_rows(3000)


@pytest.mark.parametrize("statement", ["CALL recsys.refresh()", "CALL recsys.rebuild()"])
def test_refresh_applies_write_that_commits_late(built, statement):
    with connect(built.conninfo) as writer, writer.transaction():
        writer.execute("INSERT INTO recsys.purchases (customer_id, item_id) VALUES ('ann', 'kite'), ('ann', 'string')")
        built.insert_purchases(bob="kite string")
        built.execute(statement)
    assert built.refresh().kind == "refresh"
    assert built.similar_to("kite", fallback=False) == ["string"]


def test_refresh_applies_write_made_during_rebuild(built):
    built.run_during_rebuild(lambda: built.insert_buyers(2, "kite string"))
    built.refresh()
    assert built.similar_to("kite", fallback=False) == ["string"]


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        ("UPDATE recsys.settings SET neighbours = 5", "settings have changed (neighbours)"),
        ("INSERT INTO recsys.purchases (item_id) SELECT item_id FROM recsys.purchases LIMIT 1000", "in bulk"),
        ("TRUNCATE recsys.ratings", "in bulk"),
        ("INSERT INTO recsys.items (item_id, group_id) SELECT n, n / 2 FROM generate_series(0, 299) n", "group_id"),
    ],
)
def test_refresh_falls_back_to_rebuild(built, change, reason):
    built.execute(change)
    build = built.refresh()
    assert (build.kind, build.state, reason in build.reason) == ("rebuild", "done", True)


def test_refresh_rebuilds_after_failed_rebuild(built):
    with pytest.raises(ZeroDivisionError):
        built.run_during_rebuild(lambda: 1 / 0)
    assert "did not finish" in built.refresh().reason


def test_refresh_skips_when_no_change_affects_model(built):
    built.update_settings(history_size=5)
    built.upsert_items("77", title="Tent", available=False)
    built.insert_events("ann", "view", "77")
    built.execute("SET IntervalStyle = iso_8601")
    assert built.refresh().build_id == 1
    assert Repository(built.connection).refresh() is None


@pytest.mark.slow
def test_refresh_skips_during_rebuild(built):
    assert built.run_during_rebuild(built.refresh).kind == "rebuild"
    assert built.fetch_column("SELECT state FROM recsys.builds") == ["done", "done"]


def test_refresh_stops_retrying_failing_rebuild(built):
    built.execute("""
        INSERT INTO recsys.builds (kind, state, forced, settings, started_at, failed_at, error)
        SELECT 'rebuild', 'failed', FALSE, '{}', now() - interval '6 minutes', now(), 'disk full'
        FROM generate_series(1, 2);
        UPDATE recsys.settings SET neighbours = 5
    """)
    with pytest.raises(psycopg.errors.ObjectNotInPrerequisiteState, match=r"keep failing.*disk full"):
        built.refresh()
    built.rebuild()
    built.insert_buyers(2, "kite string")
    assert built.refresh().kind == "refresh"


def test_change_log_stays_bounded_without_losing_changes(built):
    built.insert_buyers(2, "kite string")
    for _ in range(4):
        built.execute("INSERT INTO recsys.purchases (item_id) SELECT 'gum' FROM generate_series(1, 45000)")
    assert built.count_pending() < 101_000
    built.execute("DELETE FROM recsys.purchases WHERE item_id = 'gum'")
    assert built.count_pending() < 101_000

    built.refresh()
    assert built.similar_to("kite", fallback=False) == ["string"]


@pytest.mark.parametrize("role", ["origin", "replica"])
def test_change_log_stops_only_for_overflowing_transaction(built, role):
    with built.connection.transaction():
        for _ in range(2):
            built.execute("INSERT INTO recsys.purchases (item_id) SELECT 'gum' FROM generate_series(1, 51000)")
        built.execute(f"SET LOCAL session_replication_role = {role}")
        logged_count = built.count_pending()
        built.insert_buyers(2, "kite string")
    built.insert_purchases(ann="tent")
    assert built.count_pending() == logged_count + 1

    assert built.refresh().kind == "rebuild"
    assert built.similar_to("kite", fallback=False) == ["string"]


def test_change_log_trigger_preserves_lastval(database):
    database.execute("CREATE SEQUENCE orders START 41; SELECT nextval('orders')")
    database.insert_purchases(ann="tent")
    assert database.fetch_value("SELECT lastval()") == 41


def test_refresh_without_dirty_products_preserves_momentum(built):
    momentum = "SELECT momentum FROM recsys.item_stats WHERE item_id = '77'"
    built.upsert_items("unsold", group_id="new")
    assert built.refresh().items == 0
    built.insert_buyers(1, "77")
    built.refresh()
    refreshed = built.fetch_value(momentum)
    built.rebuild()
    assert refreshed == pytest.approx(built.fetch_value(momentum), rel=1e-5)


def test_refresh_skips_item_while_it_is_a_charge(built):
    built.upsert_items("POST", is_charge=True)
    built.insert_purchases(ann="POST 77", bob="POST 77")
    assert built.refresh().items == 1

    built.upsert_items("POST", is_charge=False)
    built.execute("UPDATE recsys.purchases SET quantity = 2 WHERE item_id = 'POST' AND customer_id = 'ann'")
    assert_refresh_equals_rebuild(built, "POST")
    assert built.similar_to("POST", fallback=False) == ["77"]


def test_refresh_applies_repeated_erasure(built):
    built.insert_buyers(1, "kite string")
    built.insert_purchases(ann="kite string")
    built.refresh()
    built.execute("BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT recsys.forget_customer('ann'); COMMIT")
    built.call("forget_customer", "ann")
    built.refresh()
    assert built.similar_to("kite", fallback=False) == []


def test_refresh_rejects_emptying_small_model(database):
    database.insert_buyers(3, "tent stove lamp map")
    database.rebuild()
    database.execute("DELETE FROM recsys.purchases")
    with pytest.raises(psycopg.errors.ObjectNotInPrerequisiteState, match="nearly empty"):
        database.refresh()
