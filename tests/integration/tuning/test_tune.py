"""`recsys tune`, and its isolation from the test period."""

import json
from pathlib import Path

import pytest

from recsys.evaluation.model_selection import find_validation_splits, tune_weights
from recsys.evaluation.scratch import open_scratch_database
from recsys.tuning.stored import read_weights, store_tuning


@pytest.fixture
def run_tune(cli, empty_database):
    return lambda *flags: cli("tune", "--scratch", empty_database, *flags)


def test_apply_split_hides_test_period_from_model_and_signals(clustered_database, empty_database):
    def snapshot_model():
        with open_scratch_database(empty_database) as scratch:
            scratch.copy_from(clustered_database.conninfo)
            # The second call reuses the first call's split, since new rows move the quantiles.
            scratch.apply_split(cache.setdefault("split", scratch.find_time_split(0.9)))
            scratch.rebuild()
            tables = (
                "similar_items",
                "together_items",
                "item_stats",
                "items",
                "events",
                "_product_features",
            )
            queries = [f"TABLE recsys.{table} ORDER BY 1, 2" for table in tables]
            queries.append("SELECT item_id, embedding FROM recsys._item_embeddings ORDER BY 1")
            queries.append("SELECT * FROM generate_series(0, 30) AS n, recsys.recommend(n::text)")
            queries.append("SELECT signals FROM generate_series(0, 30) AS n, recsys._get_training_signals(n::text)")
            return [scratch.connection.execute(query).fetchall() for query in queries]

    cache = {}
    store_tuning(clustered_database.connection, {"taste": 1, "buyers": 1})
    before = snapshot_model()
    for index in range(60):
        clustered_database.insert_order("unseen 0-0 1-1", customer_id=f"c{index}", on=101)
        clustered_database.insert_order("0-1", customer_id=f"c{index}", on=101, quantity=-1)
        clustered_database.insert_ratings(f"c{index}", on=101, unseen=5)
        clustered_database.insert_events(f"c{index}", "view", "2-2", on=101)
    clustered_database.upsert_items("unseen", title="Tent sold only in the test period", available=True)
    store_tuning(clustered_database.connection, {"taste": 1, "buyers": 1})

    assert snapshot_model() == before
    for signal in clustered_database.fetch_column("SELECT signal FROM recsys._signal_meanings"):
        assert len({signals[signal] for (signals,) in before[-1]}) > 20


@pytest.mark.slow
def test_tune_weights_fits_without_test_period(clustered_database, empty_database):
    def run_tuning():
        with open_scratch_database(empty_database) as scratch:
            scratch.copy_from(clustered_database.conninfo)
            splits = find_validation_splits(scratch, 0.1, 0.9, 2), scratch.find_time_split(0.9)
            return tune_weights(scratch, *cache.setdefault("splits", splits))

    cache = {}
    before = run_tuning()
    for index in range(100):
        clustered_database.insert_order("5-19 4-19", customer_id=f"c{index}", on=101)
    after = run_tuning()

    assert after.signals == before.signals
    assert after.test_after != before.test_after


def test_tune_stores_and_describes_winning_weights(run_tune, clustered_database):
    clustered_database.update_settings(
        asymmetry=0, shrinkage=0, momentum=0
    )  # The untuned scores now favour rare items.
    clustered_database.rebuild()
    before = clustered_database.recommend("c0")

    out = run_tune("--apply", "--minutes", 0).out

    assert "In this shop, an item moves up if it" in out
    assert "They are stored" in out
    assert read_weights(clustered_database.connection)["buyers"] > 0
    assert clustered_database.recommend("c0") != before == clustered_database.recommend("c0", method="untuned")
    assert clustered_database.execute("SELECT order_pairs, min_shared FROM recsys.settings") == [(True, 2)]


@pytest.fixture
def drifting_database(database):
    """Synthetic: customers buy their cluster's niche item in the validation period, and its best seller in the test."""
    for n in range(60):
        cluster = n % 3
        database.insert_buyers(2, f"{cluster}-base {cluster}-hit")
        database.insert_buyers(n % 2, f"{cluster}-base {cluster}-niche")
        database.insert_purchases(**{f"c{n}": f"{cluster}-base", f"d{n}": f"{cluster}-base"}, on=1)
    for n in range(60):
        database.insert_purchases(**{f"c{n}": f"{n % 3}-niche"}, on=2 + n / 1000)
        database.insert_purchases(**{f"d{n}": f"{n % 3}-hit"}, on=3 + n / 1000)
    database.update_settings(momentum=0, next_weight=0)
    return database


@pytest.mark.slow
def test_tune_discards_losing_and_disabled_weights(run_tune, drifting_database):
    store_tuning(drifting_database.connection, {"taste": 1})
    drifting_database.update_settings(tuned=False)

    result = json.loads(run_tune("--apply", "--format", "json").out)

    assert (result["applied"], result["winner"]) == (False, "untuned")
    assert result["test_after"]["value"] < result["test_before"]["value"]
    assert (
        drifting_database.execute("TABLE recsys.ranking_weights")
        == drifting_database.execute("TABLE recsys._item_embeddings")
        == []
    )


@pytest.mark.slow
def test_tune_removes_stored_weights_that_lose(run_tune, drifting_database):
    store_tuning(drifting_database.connection, {"votes": -1})

    assert "To remove the stored ones" in run_tune().out
    assert read_weights(drifting_database.connection) == {"votes": -1}
    assert "The stored ones were removed" in run_tune("--apply").out
    assert drifting_database.fetch_value("SELECT tuned FROM recsys.settings") is False


@pytest.mark.slow
def test_tune_keeps_winning_stored_weights_and_recomputes_embeddings(run_tune, clustered_database):
    clustered_database.update_settings(asymmetry=0, shrinkage=0, momentum=0)
    run_tune("--apply")
    weights = read_weights(clustered_database.connection)
    clustered_database.execute("DELETE FROM recsys._item_embeddings WHERE item_id = '0-0'")

    assert "The stored weights did best" in run_tune("--apply").out
    assert read_weights(clustered_database.connection) == weights != {}
    assert clustered_database.fetch_value("SELECT count(*) FROM recsys._item_embeddings") == 120


@pytest.mark.slow
def test_tune_applies_min_shared_option(run_tune, clustered_database):
    clustered_database.update_settings(min_shared=40)
    result = json.loads(run_tune("--apply", "--min-shared", 2, "--trials", 1, "--format", "json").out)
    assert (result["trials"], result["changes"]) == (1, {"min_shared": 2})
    assert clustered_database.execute("SELECT min_shared, tuned FROM recsys.settings") == [(2, True)]


@pytest.mark.slow
def test_tune_uses_hash_split_without_timestamps(run, clustered_database, empty_database):
    for name, condition in (("train.csv", "<"), ("test.csv", ">=")):
        lines = (
            f"SELECT customer_id || ',' || item_id FROM recsys.purchases WHERE purchased_at {condition} '2024-03-30'"
        )
        Path(name).write_text("\n".join(["user,item", *clustered_database.fetch_column(lines)]))
    out = run("tune", "--train", "train.csv", "--test", "test.csv", "--scratch", empty_database).out
    assert "Fitted on a tenth of the training file" in out


@pytest.mark.slow
def test_evaluate_compares_tuned_with_untuned_lists(cli, clustered_database, empty_database):
    store_tuning(clustered_database.connection, {"votes": -1})
    results = json.loads(cli("evaluate", "--scratch", empty_database, "--format", "json").out)["results"]
    ndcg = {result["method"]: result["metrics"]["ndcg"] for result in results if result["history"] == "all"}
    assert ndcg["item_to_item"]["high"] < ndcg["untuned"]["low"]


def test_tune_reports_too_little_data_and_stores_nothing(run_tune, database):
    for index in range(20):
        database.insert_purchases(**{f"c{index}": "tent"}, on=index)
        database.insert_purchases(**{f"c{index}": "stove"}, on=index + 5)

    result = run_tune("--apply")

    assert (result.code, "too little data to tune on" in result.err) == (1, True)
    assert database.execute("TABLE recsys.ranking_weights") == []


def test_tune_checks_write_access_before_fitting(run, database, create_role):
    database.execute("SELECT recsys.grant_role(%s, 'analyst')", role := create_role())
    assert "--apply requires the role that owns" in run("--db", database.get_role_conninfo(role), "tune", "--apply").err
