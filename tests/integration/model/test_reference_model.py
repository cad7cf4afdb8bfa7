"""The SQL matches the NumPy reference model on random data and settings."""

from itertools import combinations

import pytest
from hypothesis import given, settings

from tests.support import strategies
from tests.support.strategies import (
    CUSTOMERS,
    ITEMS,
    assert_pairs_match,
    build_reference_model,
    insert_rows,
    remove_ties,
)


@settings(max_examples=120)
@given(purchases=strategies.purchases, ratings=strategies.ratings, config=strategies.model_settings)
def test_pairs_and_recommendations_match_reference(database, purchases, ratings, config):
    database.clear()
    database.update_settings(**config, hide_dormant=False)
    purchases, ratings = remove_ties(purchases, config), remove_ties(ratings, config)
    insert_rows(database, purchases, ratings)
    database.rebuild()
    model = build_reference_model(database, purchases, ratings)

    assert_pairs_match(database, purchases, ratings)

    for customer in CUSTOMERS:
        assert database.get_interests(customer) == pytest.approx(
            {i: x for i, (x, _) in model.held.get(customer, {}).items()}
        )
        actual = {row.item_id: row.score for row in database.call("recommend", customer, fallback=False)}
        expected = model.recommend(customer, database.get_pairs(), database.get_next_pairs())
        assert [actual.get(i, 0) for i in ITEMS] == pytest.approx([expected.get(i, 0) for i in ITEMS], 1e-5, 1e-6)


def test_scores_match_reference_across_chunk_boundaries(database):
    purchases = [
        (customer, f"i{number * step % 83}", "1", 1, number)
        for customer, step in [("ann", 1), ("bob", 2), ("cat", 3), (None, 5)]
        for number in range(70)
    ]
    database.update_settings(pair_window=3, min_shared=1)
    insert_rows(database, purchases)
    database.rebuild()

    expected = build_reference_model(database, purchases, []).score_pairs()
    assert database.get_pairs() == pytest.approx({pair: score for pair, (score, _) in expected.items()}, rel=1e-6)


def test_sampled_list_matches_reference_for_some_sample(database):
    baskets = ["a b", "a c d", "b c", "a", "a b c d", "b d", "c"]
    purchases = [
        (f"c{n}", item, str(n), 1, 0) for n, basket in enumerate(baskets) for item in ["milk", *basket.split()]
    ]
    database.update_settings(max_buyers=4, min_shared=1)
    insert_rows(database, purchases)
    database.rebuild()
    model = build_reference_model(database, purchases, [])

    def compute_milk_list(sample):
        scores = model.score_pairs(lambda buyers: list(sample) if len(buyers) == 7 else buyers)
        return pytest.approx({pair: score for pair, (score, _) in scores.items() if pair[0] == "milk"}, rel=1e-6)

    stored = {pair: score for pair, score in database.get_pairs().items() if pair[0] == "milk"}
    assert stored in map(compute_milk_list, combinations(range(7), 4))
    assert stored != compute_milk_list(range(7))
