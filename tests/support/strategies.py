"""Hypothesis strategies for small, dense data sets, and assertions that compare the SQL with the reference model."""

from datetime import timedelta
from math import inf

import pytest
from hypothesis import strategies as st

from tests.support.database import NEXT_ITEMS, to_timestamp
from tests.support.reference import Model

CUSTOMERS = [f"c{number}" for number in range(7)]
ITEMS = [*"abcdefg", "007", "7"]

customers, items = st.sampled_from(CUSTOMERS), st.sampled_from(ITEMS)
days = st.sampled_from([None, 0, 1, 2, 3, 10, 30, 31, 200])
quantities = st.sampled_from([1, 1, 1, 1, 2, 0, -1, -2])
purchase = st.builds(
    lambda customer, item, order, quantity, day: (customer, item, f"{customer}-{order}", quantity, day),
    *(customers | customers | st.none(), items, st.integers(1, 3), quantities, days),
)
rating = st.tuples(customers, items, st.integers(1, 5), days)
purchases = st.lists(purchase, min_size=25, max_size=70) | st.lists(purchase, max_size=5)
ratings = st.lists(rating, max_size=25)
model_settings = st.fixed_dictionaries(
    {
        "neighbours": st.sampled_from([100, 1, 3]),
        "pair_window": st.sampled_from([None, 1, 2, 50]),
        "customer_discount": st.sampled_from([0, 0.5, 1]),
        "asymmetry": st.sampled_from([0.5, 0, 0.8, 1]),
        "shrinkage": st.sampled_from([0, 2]),
        "min_shared": st.sampled_from([1, 2, 3]),
        "shared_dislikes": st.booleans(),
        "momentum": st.sampled_from([0, 1, 2.5]),
        "momentum_half_life": st.sampled_from([timedelta(days=7), timedelta(hours=1)]),
        "discovery": st.sampled_from([0.25, 0, 1]),
        "specificity": st.sampled_from([0.25, 0, 1]),
        "popularity_bias": st.sampled_from([0, 0.5]),
        "popular_blend": st.sampled_from([0.2, 0]),
        "history_size": st.sampled_from([None, 2, 100]),
        "history_decay": st.sampled_from([0, 0.5]),
        "next_weight": st.sampled_from([0, 2.5]),
        "rating_min": st.sampled_from([1, 0]),
    }
)


def insert_rows(database, purchases, ratings=()):
    """Inserts `purchases` and `ratings`, given as the tuples that reference.py describes."""
    with database.connection.cursor() as cursor:
        cursor.executemany(
            "INSERT INTO recsys.purchases (customer_id, item_id, order_id, quantity, purchased_at) "
            "VALUES (%s, %s, %s, %s, %s)",
            [(*row[:4], to_timestamp(row[4])) for row in purchases],
        )
        cursor.executemany(
            "INSERT INTO recsys.ratings (customer_id, item_id, rating, rated_at) VALUES (%s, %s, %s, %s)",
            [(*row[:3], to_timestamp(row[3])) for row in ratings],
        )


def remove_ties(rows, settings):
    """Gives each item in `rows` a distinct time of day, if `settings` make the order of a history matter."""
    if (
        settings["pair_window"] in (None, 50)
        and settings["history_size"] in (None, 100)
        and not settings.get("next_weight")
    ):
        return rows
    return [(*row[:-1], (-1 if row[-1] is None else row[-1]) + ITEMS.index(row[1]) / 64) for row in rows]


def build_reference_model(database, purchases, ratings, **options):
    return Model(purchases, ratings, database.execute("TABLE recsys.settings")[0], **options)


def assert_pairs_match(database, purchases, ratings, items=ITEMS):
    """Asserts that the lists of `items` equal those of the reference model for `purchases` and `ratings`."""
    histories = build_reference_model(database, purchases, ratings)
    orders = build_reference_model(database, purchases, ratings, within_orders=True)
    _assert_lists_match(database, "recsys.similar_items", histories, items, histories.score_pairs())
    if has_no_ties(histories):
        _assert_lists_match(database, f"({NEXT_ITEMS}) AS next_items", histories, items, histories.score_next_pairs())
    # All items of an order have the same time, so a hash decides which pair if it is wider than pair_window.
    if max(map(len, orders.held.values()), default=0) <= 1 + (orders.settings.pair_window or len(ITEMS)):
        _assert_lists_match(database, "recsys.together_items", orders, items, orders.score_pairs())
    else:
        orders.settings = orders.settings._replace(pair_window=None)
        assert {
            pair for pair in database.get_pairs("together_items") if pair[0] in items
        } <= orders.score_pairs().keys()


def has_no_ties(model):
    times = [[model.get_sort_time(buyer, item) for item in model.get_history(buyer)] for buyer in model.buyers]
    return all(row.count(time) == 1 for row in times for time in row if time > -inf)


def _assert_lists_match(database, table, model, items, expected):
    for item in items:
        actual_rows = database.execute(f"SELECT * FROM {table} WHERE item_id = %s ORDER BY score DESC", item)
        scores = sorted((score for (left, _), (score, _) in expected.items() if left == item), reverse=True)
        assert [row.score for row in actual_rows] == pytest.approx(scores[: model.settings.neighbours], rel=1e-6)
        for row in actual_rows:
            assert (row.score, row.shared_customers) == pytest.approx(expected[item, row.similar_item_id], rel=1e-6)
