"""Item embeddings, and personal lists with stored ranking weights."""

import numpy as np
import pytest

from recsys.model.build import rebuild
from recsys.tuning.embeddings import compute_embeddings
from recsys.tuning.stored import store_tuning

WEIGHTS = {"votes": 0.2, "taste": 1, "recent_buyers": 0.5, "buyers": 1, "usual_votes": -0.5}


@pytest.fixture
def tuned_database(clustered_database):
    clustered_database.rebuild()
    store_tuning(clustered_database.connection, WEIGHTS)
    return clustered_database


def fetch_full_list(database, customer="c0", **arguments):
    return database.call("recommend", customer, n=200, fallback=False, **arguments)


def compute_vectors(database):
    embeddings = compute_embeddings(database.connection, min_shared=2)
    return {embedding.item_ids[0]: np.array(embedding.vector) for embedding in embeddings}


def test_recommend_uses_updated_weights_immediately(database):
    database.insert_buyers(3, "tent stove")
    database.insert_buyers(2, "tent lamp")
    database.insert_buyers(2, "lamp mat")
    database.insert_purchases(ann="tent")
    database.rebuild()
    store_tuning(database.connection, {"votes": 1, "buyers": 0})
    assert database.recommend("ann", fallback=False) == ["stove", "lamp"]

    database.execute("UPDATE recsys.ranking_weights SET weight = 9 WHERE meaning = 'has had many buyers in all'")

    assert database.recommend("ann", fallback=False) == ["lamp", "stove"]


def test_rerank_reorders_only_window_and_keeps_score_of_each_rank(tuned_database):
    tuned_database.update_settings(hide_dormant=False)
    before, after = fetch_full_list(tuned_database, method="untuned"), fetch_full_list(tuned_database)

    assert [row.item_id for row in after[:10]] != [row.item_id for row in before[:10]]
    assert [row.score for row in after] == [row.score for row in before]
    assert after[64:] == before[64:] != []
    assert {row.item_id: row.because for row in after} == {row.item_id: row.because for row in before}


def test_filters_and_skip_return_subsets_of_full_list(tuned_database):
    rows = [(row.item_id, row.score) for row in fetch_full_list(tuned_database)]

    for arguments, expected in [
        ({"among": [item for item, _ in rows[5::9]]}, rows[5::9]),
        ({"exclude": [item for item, _ in rows[:30]]}, rows[30:]),
        ({"skip": 7}, rows[7:]),
    ]:
        assert [(row.item_id, row.score) for row in fetch_full_list(tuned_database, **arguments)] == expected


def test_why_and_audience_return_tuned_score(tuned_database):
    tuned_database.insert_ratings("c0", on=100, **{"1-0": 1})
    for row in fetch_full_list(tuned_database)[::20]:
        assert sum(reason.score for reason in tuned_database.call("why", "c0", row.item_id)) == pytest.approx(row.score)

    top = fetch_full_list(tuned_database)[0]
    audience_scores = {row.customer_id: row.score for row in tuned_database.call("audience", top.item_id, 300)}
    assert audience_scores["c0"] == pytest.approx(top.score)


def test_variety_diversifies_tuned_lists(tuned_database):
    def count_categories():
        return sum(len({item[0] for item in tuned_database.recommend(f"c{n}")}) for n in range(20))

    tuned_database.execute("UPDATE recsys.items SET category = title")
    count_with_variety = count_categories()
    tuned_database.update_settings(variety=0)
    assert count_with_variety > count_categories() + 20


def test_preset_setting_and_method_each_disable_tuning(tuned_database):
    untuned = fetch_full_list(tuned_database, method="untuned")
    tuned_database.update_settings(tuned=False)
    assert fetch_full_list(tuned_database) == untuned
    tuned_database.update_settings(tuned=True)
    assert fetch_full_list(tuned_database) != untuned
    tuned_database.use_preset("default")
    assert fetch_full_list(tuned_database) == untuned


def test_experiment_serves_untuned_list_to_control_arm(tuned_database):
    tuned_database.execute("SELECT recsys.start_experiment('tuning', 'home', 0.5, control => 'untuned')")
    arms = {f"c{n}": tuned_database.fetch_value("SELECT recsys.arm('tuning', %s::text)", f"c{n}") for n in range(8)}

    assert set(arms.values()) == {"control", "treatment"}
    for customer, arm in arms.items():
        method = "untuned" if arm == "control" else "item_to_item"
        assert tuned_database.recommend(customer, placement="home") == tuned_database.recommend(customer, method=method)


def test_builds_keep_tuning_and_new_item_keeps_untuned_rank(tuned_database):
    tuned_database.execute("DELETE FROM recsys.pending")
    tuned_database.insert_buyers(20, "0-0 0-1 0-2 !launch", on=100)

    for build in (tuned_database.refresh, tuned_database.rebuild):
        build()
        before, after = tuned_database.recommend("c0", n=30, method="untuned"), tuned_database.recommend("c0", n=30)
        assert after != before
        assert after.index("!launch") == before.index("!launch")


def test_compute_embeddings_shares_vector_among_variants(clustered_database):
    clustered_database.upsert_items("0-0 0-1 unsold", group_id="tent")
    clustered_database.insert_buyers(2, "tent 1-0")
    embeddings = compute_embeddings(clustered_database.connection, 2)
    [embedding] = [embedding for embedding in embeddings if "0-0" in embedding.item_ids]
    assert sorted(embedding.item_ids) == ["0-0", "0-1", "tent", "unsold"]


def test_compute_embeddings_returns_similar_vectors_within_cluster(clustered_database):
    vectors = compute_vectors(clustered_database)
    centroid = sum(vectors[f"0-{index}"] for index in range(10, 20))
    assert np.mean([centroid @ vectors[f"0-{n}"] for n in range(10)]) > max(
        np.mean([centroid @ vectors[f"{other}-{n}"] for n in range(10)]) for other in range(1, 6)
    )


def test_compute_embeddings_ignores_pairs_below_min_shared(database):
    def compute_similarity():
        vectors = compute_vectors(database)
        return abs(vectors["test"] @ vectors["cot"])

    for buyer_count, items in [(30, "tent stove pan"), (5, "mat lamp"), (3, "test"), (4, "cot")]:
        database.insert_buyers(buyer_count, items)
    database.insert_purchases(ann="test cot")
    similarity_below_threshold = compute_similarity()
    database.insert_purchases(bob="test cot")

    assert similarity_below_threshold == pytest.approx(0, abs=1e-4)
    assert compute_similarity() > 0.01


def test_raising_min_shared_invalidates_embeddings(tuned_database):
    tuned_database.update_settings(min_shared=3)
    tuned_database.rebuild()
    assert fetch_full_list(tuned_database) == fetch_full_list(tuned_database, method="untuned")
    assert "Run: recsys tune --apply" in tuned_database.fetch_column("SELECT fix FROM recsys.problems()")


def fetch_embeddings(database):
    return dict(database.execute("SELECT product_id, embedding FROM recsys._product_features"))


def test_client_rebuild_recomputes_embeddings_after_erasure(tuned_database):
    before, weights = fetch_embeddings(tuned_database), tuned_database.execute("TABLE recsys.ranking_weights")
    tuned_database.call("forget_customer", "c0")
    rebuild(tuned_database.conninfo, jobs=1)

    after = fetch_embeddings(tuned_database)
    assert after.keys() == before.keys()
    assert after != before
    assert np.allclose(after["0-0"], compute_vectors(tuned_database)["0-0"], atol=1e-3)
    assert tuned_database.execute("TABLE recsys.ranking_weights") == weights
    assert not tuned_database.execute("SELECT FROM recsys.problems() WHERE problem LIKE '%erasure%'")


def test_sql_rebuild_deletes_embeddings_that_lost_a_tenth_of_their_lines(tuned_database):
    before = fetch_embeddings(tuned_database)
    tuned_database.call("forget_customer", "c0")
    tuned_database.rebuild()
    assert len(fetch_embeddings(tuned_database)) >= 0.95 * len(before)
    assert tuned_database.execute("SELECT FROM recsys.problems() WHERE problem LIKE '%latest erasure%'")

    tuned_database.execute("SELECT recsys.forget_customer('c' || n) FROM generate_series(1, 150) AS n")
    tuned_database.execute(
        "INSERT INTO recsys.purchases (customer_id, item_id) "
        "SELECT n, item_id FROM recsys.items, generate_series(1, 20) AS n"
    )
    tuned_database.rebuild()
    assert fetch_embeddings(tuned_database) == {}


def test_app_role_reads_tuned_lists_after_builder_role_rebuilds(tuned_database, create_role):
    app, builder = create_role(), create_role()
    tuned_database.execute("SELECT recsys.grant_role(%s, 'app') AS app, recsys.grant_role(%s, 'builder')", app, builder)
    expected = tuned_database.recommend("c0")

    tuned_database.execute(f"SET ROLE {builder}")
    tuned_database.rebuild()
    tuned_database.execute(f"SET ROLE {app}")

    assert tuned_database.recommend("c0") == expected
    assert dict(tuned_database.execute("SELECT signal, weight FROM recsys.ranking_weights")) == WEIGHTS


def test_taste_signal_uses_items_beyond_history_size(clustered_database):
    clustered_database.insert_purchases(ann=" ".join(f"3-{index}" for index in range(10, 20)), on=90)
    clustered_database.insert_purchases(ann="0-0", on=100)
    clustered_database.update_settings(history_size=1, hide_dormant=False)
    clustered_database.rebuild()
    store_tuning(clustered_database.connection, {"taste": 1})

    assert [clustered_database.recommend("ann", method=method)[0][0] for method in ("untuned", "item_to_item")] == [
        "0",
        "3",
    ]
