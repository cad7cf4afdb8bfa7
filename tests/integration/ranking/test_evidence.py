"""Evidence scores, backoff and explanations, on enough data for pairs to occur at random."""

import random

import pytest

from tests.support.strategies import insert_rows


@pytest.fixture
def grocery_database(database):
    """Synthetic orders. Each has three random filler items, and half have milk."""
    rng, lines = random.Random(0), []

    def add_order(items):
        order_id = str(len(lines))
        item_ids = [*items, *(f"filler{rng.randrange(400)}" for _ in range(3)), *["milk"] * rng.randrange(2)]
        lines.extend((order_id, item, order_id, 1, 0) for item in item_ids)

    for number in range(900):
        add_order([])
        if number < 40:
            add_order(["tea", "honey"] if number < 6 else ["tea"])
            add_order(["spaghetti", f"sauce{number}"])
            add_order([["honey", "green", "oolong", "battery"][number % 4]])
    for items in [["earl", "battery"]] * 2 + [["earl"]] * 6 + [["tent", "stove"]] * 4 + [["stove", "gas"]] * 6:
        add_order(items)
    insert_rows(database, lines)
    database.upsert_items("spaghetti", category="Pasta")
    database.upsert_items(" ".join(f"sauce{number}" for number in range(40)), category="Sauces")
    database.upsert_items("earl", title="Earl Grey loose tea")
    database.upsert_items("green", title="Green loose tea")
    database.rebuild()
    return database


def fetch_rows(database, function, *arguments, **options):
    return [(row.item_id, row.source, row.because) for row in database.call(function, *arguments, **options)]


def test_best_seller_does_not_outrank_associated_item(grocery_database):
    assert (
        grocery_database.similar_to("tea", n=1)
        == grocery_database.fetch_ids("bought_together", "tea", n=1)
        == ["honey"]
    )
    assert grocery_database.fetch_ids("for_cart", ["tea"], n=1) == ["honey"]


def test_similar_title_outranks_pair_with_two_customers(grocery_database):
    rows = fetch_rows(grocery_database, "similar_to", "earl", n=100)
    assert rows.index(("green", "content", ["earl"])) < rows.index(("battery", "similar", ["earl"]))
    assert "green" not in grocery_database.similar_to("earl", fallback=False)


def test_strong_customer_pair_outranks_order_backoff(grocery_database):
    for number in range(20):
        grocery_database.insert_order("earl", f"regular{number}")
        grocery_database.insert_order("teapot", f"regular{number}", on=5)
    grocery_database.rebuild()
    assert fetch_rows(grocery_database, "bought_together", "earl", n=1) == [("teapot", "similar", ["earl"])]


def test_similar_to_includes_second_neighbours(grocery_database):
    assert fetch_rows(grocery_database, "similar_to", "tent", n=2) == [
        ("stove", "similar", ["tent"]),
        ("gas", "indirect", ["tent"]),
    ]


def test_backoff_uses_related_categories(grocery_database):
    for function, seed in [("bought_together", "spaghetti"), ("for_cart", ["spaghetti", "unknown"])]:
        sauces = [row for row in fetch_rows(grocery_database, function, seed) if row[0].startswith("sauce")]
        assert len(sauces) >= 3
        assert {(source, *because) for _, source, because in sauces} == {("related", "spaghetti")}


@pytest.mark.parametrize(
    "delete_statement",
    [
        "SELECT recsys.forget_customer(customer_id) FROM recsys.purchases WHERE item_id = 'sauce0'",
        "DELETE FROM recsys.purchases WHERE item_id = 'sauce0'",
    ],
)
def test_category_backoff_requires_min_shared(grocery_database, delete_statement):
    def has_related_rows():
        return "related" in [row.source for row in grocery_database.call("bought_together", "spaghetti")]

    grocery_database.update_settings(min_shared=40)
    grocery_database.execute("CALL recsys.rebuild(force => TRUE)")
    assert has_related_rows()

    grocery_database.execute(delete_statement)
    assert (grocery_database.refresh().kind, has_related_rows()) == ("refresh", False)
    grocery_database.rebuild()
    assert not has_related_rows()


def test_reasons_rank_by_excess_over_expected_score(grocery_database):
    grocery_database.insert_purchases(bob="tea", on=-9)
    grocery_database.insert_purchases(bob="milk", on=0)
    grocery_database.rebuild()

    [honey] = grocery_database.call("recommend", "bob", among=["honey"])
    reasons = grocery_database.call("why", "bob", "honey")
    assert honey.because == [reason.item_id for reason in reasons] == ["tea", "milk"]
    assert sum(reason.score for reason in reasons) == pytest.approx(honey.score)
    assert reasons[0].share > 0.9


def test_paper_preset_returns_plain_cosine(grocery_database):
    grocery_database.use_preset("paper")
    grocery_database.rebuild()
    for item in ("tea", "earl", "spaghetti"):
        expected_scores = sorted(
            (score for (left, _), score in grocery_database.get_pairs().items() if left == item), reverse=True
        )
        assert [(row.score, row.source) for row in grocery_database.call("similar_to", item)] == [
            (pytest.approx(score), "similar") for score in expected_scores[:10]
        ]


def test_similar_title_ranks_first_for_rare_item_despite_few_sales(grocery_database):
    grocery_database.upsert_items("filler7", title="Earl Grey loose tea, large")
    grocery_database.rebuild()
    assert (
        grocery_database.similar_to("earl", n=1)
        == grocery_database.fetch_ids("bought_together", "earl", n=1)
        == ["filler7"]
    )
