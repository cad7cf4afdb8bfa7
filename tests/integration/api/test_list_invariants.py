"""Invariants that hold for every list function."""

import math
from collections import Counter

import psycopg
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from recsys.tuning.stored import store_tuning
from tests.support import strategies
from tests.support.strategies import ITEMS, build_reference_model, insert_rows

# The positional arguments of each list function, for the customer c0 and the item a.
LIST_ARGUMENTS = {
    "recommend": ["c0"],
    "similar_to": ["a"],
    "bought_together": ["a"],
    "for_cart": [["a"], "c0"],
    "bought_next": ["a"],
    "alternatives": ["a"],
    "best_sellers": [],
    "trending": [],
    "buy_again": ["c0"],
}
parametrize_all_lists = pytest.mark.parametrize("function", LIST_ARGUMENTS)
parametrize_lists_with_fallback = pytest.mark.parametrize("function", [*LIST_ARGUMENTS][:4])

catalogues = st.fixed_dictionaries(
    dict.fromkeys(
        ITEMS[:-1],
        st.fixed_dictionaries(
            {
                "category": st.sampled_from(["x", "x", "y", None]),
                "tags": st.sampled_from([["red"], ["red", "big"], [], None]),
                "available": st.sampled_from([None, None, True, False]),
                "price": st.sampled_from([5, 20, None]),
                "group_id": st.sampled_from([None, None, None, "shirt", "a"]),
            }
        ),
    )
)
requests = st.fixed_dictionaries(
    {"exclude": st.lists(strategies.items | st.none(), max_size=2), "include_owned": st.booleans()},
    optional={
        "category": st.sampled_from(["x", None, "none such"]),
        "tag": st.sampled_from([None, "red"]),
        "max_price": st.sampled_from([None, 5]),
        "min_price": st.sampled_from([None, 5]),
        "max_per_category": st.sampled_from([None, 1, 2]),
    },
)
weights = st.dictionaries(
    st.sampled_from(["votes", "taste", "recent_buyers", "buyers", "usual_votes"]), st.integers(-2, 2), min_size=1
)
rules = st.lists(
    st.tuples(st.sampled_from(["block", "boost", "bury", "pin", "feature"]), st.sampled_from(ITEMS[1:])), max_size=3
)


@settings(max_examples=80)
@given(
    old_purchases=strategies.purchases, ratings=strategies.ratings, catalogue=catalogues, rules=rules, data=st.data()
)
def test_lists_return_exactly_the_eligible_items(database, old_purchases, ratings, catalogue, rules, data):
    database.clear()
    database.update_settings(hide_dormant=False)
    insert_rows(database, old_purchases, ratings)
    if data.draw(st.booleans(), label="variants are known at the rebuild"):
        for item, columns in catalogue.items():
            database.upsert_items(item, group_id=columns["group_id"])
    database.rebuild()
    store_tuning(database.connection, data.draw(st.just({}) | weights, label="weights"))
    reference_model = build_reference_model(database, old_purchases, ratings)
    sold_ids = {
        item for history in reference_model.held.values() for item, (interest, _) in history.items() if interest > 0
    }

    new_purchases, request = data.draw(st.lists(strategies.purchase, max_size=5)), data.draw(requests)
    dismissed = data.draw(st.lists(strategies.items, max_size=1))
    insert_rows(database, new_purchases)
    database.insert_events("c0", "dismiss", " ".join(dismissed))
    for item, columns in catalogue.items():
        database.upsert_items(item, **columns)
    for action, item in rules:
        database.insert_rule(action, item, strength=5, for_item_id="a" if action == "pin" else None)
    interests = build_reference_model(database, old_purchases + new_purchases, ratings).held.get("c0", {})

    def get_column(item, name):
        return catalogue.get(item, {}).get(name)

    def get_product_key(item):
        return (get_column(item, "group_id"),) if get_column(item, "group_id") else item

    def matches_filters(item):
        return (
            get_column(item, "available") is not False
            and ("block", item) not in rules
            and request.get("category") in (None, get_column(item, "category"))
            and request.get("tag") in (None, *(get_column(item, "tags") or []))
            and (request.get("min_price") or -math.inf) <= (get_column(item, "price") or -math.inf)
            and (request.get("max_price") or math.inf) >= (get_column(item, "price") or math.inf)
        )

    for function, arguments in LIST_ARGUMENTS.items():
        has_customer = "c0" in arguments
        seed_ids = ["a"] if "a" in arguments or function == "for_cart" else []
        dismissed_ids = dismissed if has_customer else []
        owned = interests if has_customer and function != "buy_again" and not request["include_owned"] else {}
        excluded = [*request["exclude"], *dismissed_ids, *seed_ids, *(item for item in owned if owned[item][0])]
        eligible = {
            item
            for item in ITEMS
            if matches_filters(item)
            and item not in owned
            and get_product_key(item) not in map(get_product_key, excluded)
        }
        rows = database.call(function, *arguments, n=20, **request)
        ids = [row.item_id for row in rows]

        assert set(ids) <= eligible
        assert len(set(map(get_product_key, ids))) == len(ids)
        if limit := request.get("max_per_category"):
            assert all(
                n <= limit for category, n in Counter(get_column(item, "category") for item in ids).items() if category
            )
        elif function != "buy_again":
            assert set(map(get_product_key, eligible & sold_ids)) <= set(map(get_product_key, ids))
        assert [row.rank for row in rows] == list(range(1, len(rows) + 1))
        assert all(
            math.isfinite(row.score) and bool(row.because) == (row.source not in ("popular", "catalogue", "trending"))
            for row in rows
        )
        for n in (1, 3):
            assert database.call(function, *arguments, n=n, **request) == rows[:n]
        primary_rows = database.call(function, *arguments, n=20, fallback=False, **request)
        if not limit:
            primary_sources = {row.source for row in primary_rows}
            assert [row[1:] for row in primary_rows] == [row[1:] for row in rows if row.source in primary_sources]


@pytest.fixture
def populated_database(database):
    """Each source has exactly one candidate for the seed "a". Its item_id is the name of the source."""
    for customer_id in ("ann", "bob", "cat"):
        database.insert_purchases(**{customer_id: "a together"})
    for customer_id in ("ann", "bob"):
        database.insert_purchases(**{customer_id: "similar"}, on=1)
    database.insert_buyers(9, "popular", on=2)
    database.insert_purchases(c0="a")
    database.insert_purchases(c0="a", on=2)
    database.upsert_items("a content", creator="Acme")
    database.upsert_items("a together similar content", tags=["red"])
    database.rebuild()
    return database


@parametrize_all_lists
def test_list_is_empty_for_empty_database(database, function):
    assert database.call(function, *LIST_ARGUMENTS[function]) == []
    database.rebuild()
    assert database.call(function, *LIST_ARGUMENTS[function]) == []


@pytest.mark.parametrize(
    ("function", "unknown_id"),
    [
        *[("recommend", "nobody"), ("recommend", None), ("similar_to", "?"), ("bought_together", "?")],
        *[("for_cart", cart) for cart in ([], None, [None], ["?", "?", None])],
    ],
)
def test_list_falls_back_for_unknown_id(populated_database, function, unknown_id):
    assert populated_database.fetch_ids(function, unknown_id) == populated_database.best_sellers() != []
    assert populated_database.fetch_ids(function, unknown_id, fallback=False) == []


@parametrize_lists_with_fallback
@pytest.mark.parametrize("item", ["together", "similar", "content", "popular"])
def test_availability_change_applies_to_every_source_in_same_transaction(populated_database, function, item):
    before = populated_database.fetch_ids(function, *LIST_ARGUMENTS[function])
    assert sorted(before[:2]) + before[2:] == ["similar", "together", "content", "popular"]
    with populated_database.connection.transaction():
        populated_database.upsert_items(item, available=False)
        assert populated_database.fetch_ids(function, *LIST_ARGUMENTS[function]) == [
            other for other in before if other != item
        ]


@parametrize_lists_with_fallback
def test_list_returns_whole_category_smaller_than_n(populated_database, function):
    populated_database.upsert_items("a similar popular", category="few")
    assert populated_database.fetch_ids(function, *LIST_ARGUMENTS[function], category="few") == ["similar", "popular"]


def test_for_cart_accepts_duplicates_nulls_and_unknown_ids(populated_database):
    cart = ["a", "a", None, *(f"unknown {number}" for number in range(1000))]
    assert populated_database.call("for_cart", cart, n=2) == populated_database.call("for_cart", ["a"], n=2) != []
    with pytest.raises(psycopg.errors.InvalidParameterValue, match="item_ids must have at most 10000 elements"):
        populated_database.call("for_cart", cart * 10)


@parametrize_all_lists
def test_list_is_read_only_and_leaves_no_session_state(populated_database, function):
    populated_database.execute("SET default_transaction_read_only = on; SET search_path = ''")
    with populated_database.connection.transaction():
        before = populated_database.execute("SHOW ALL")
        assert populated_database.fetch_ids(function, *LIST_ARGUMENTS[function])
        assert populated_database.execute("SHOW ALL") == before


@parametrize_all_lists
def test_list_error_names_invalid_argument(database, function):
    for invalid_arguments in (
        *({"n": n} for n in (-1, None, 10_001)),
        *({"fallback": None}, {"include_owned": None}, {"exclude": [["a"]]}),
        *({"min_price": 2, "max_price": 1}, {"max_per_category": 0}),
    ):
        with pytest.raises(psycopg.errors.InvalidParameterValue, match=f"^{next(iter(invalid_arguments))} "):
            database.call(function, *LIST_ARGUMENTS[function], **invalid_arguments)


def test_recommend_rejects_unknown_method(database):
    with pytest.raises(psycopg.errors.InvalidParameterValue, match=r"^method .*'magic'"):
        database.recommend("ann", method="magic")
