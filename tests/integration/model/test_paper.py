"""Under the paper preset, rebuild and recommend match the two queries of sql/paper.sql."""

import pytest
from hypothesis import given, settings

from recsys.resources import SQL, read_named_sections
from tests.support import strategies
from tests.support.strategies import CUSTOMERS, insert_rows

PAPER_QUERIES = dict(read_named_sections(SQL / "paper.sql"))


def drop_near_zero(scores):
    """Likes and dislikes that cancel out leave rounding errors."""
    return {key: score for key, score in scores if score > 1e-6}


def assert_matches_paper(database, customers):
    database.use_preset("paper")
    database.update_settings(neighbours=1000)
    database.rebuild()

    expected = drop_near_zero(
        ((item, other), score) for item, other, score in database.execute(PAPER_QUERIES["similar_items"])
    )
    assert drop_near_zero(database.get_pairs().items()) == pytest.approx(expected, rel=1e-6)
    for customer in customers:
        statement = PAPER_QUERIES["recommend"].replace("'ann'", "%s")
        actual = drop_near_zero(
            (row.item_id, row.score) for row in database.call("recommend", customer, fallback=False)
        )
        assert list(actual.values()) == pytest.approx(
            list(drop_near_zero(database.execute(statement, customer)).values()), rel=1e-5
        )
        all_scores = dict(database.execute(statement.replace("LIMIT 10", ""), customer))
        assert actual == pytest.approx({item: all_scores[item] for item in actual}, rel=1e-5)


@settings(max_examples=30)
@given(purchases=strategies.purchases, ratings=strategies.ratings)
def test_paper_preset_matches_with_guests_returns_and_ratings(database, purchases, ratings):
    database.clear()
    insert_rows(database, purchases, ratings)
    assert_matches_paper(database, CUSTOMERS)


def test_paper_preset_matches_with_long_histories_and_rare_items(database):
    database.insert_synthetic_orders(3000, customers=200, items=400)
    database.insert_purchases(ann=" ".join(map(str, range(300, 600))))
    assert_matches_paper(database, ["ann", "0", "1"])
    assert len(database.similar_to("599", n=1000, fallback=False)) == 299
