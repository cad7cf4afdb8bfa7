"""Variety, momentum shrinkage and feature rules in personal lists."""

import random

import pytest

from tests.support.strategies import insert_rows


def test_variety_penalizes_repeated_category(database):
    for buyer_count, item in [(9, "milk1"), (8, "milk2"), (7, "milk3"), (6, "bread")]:
        database.insert_buyers(buyer_count, f"tea {item}")
    database.insert_purchases(ann="tea")
    database.upsert_items("milk1 milk2 milk3", category="Milk")
    database.upsert_items("bread", category="Bread")
    database.rebuild()

    assert database.recommend("ann") == ["milk1", "bread", "milk2", "milk3"]
    assert database.recommend("ann", n=2, skip=1) == ["bread", "milk2"]
    database.update_settings(variety=0)
    assert database.recommend("ann") == ["milk1", "milk2", "milk3", "bread"]


def test_momentum_stays_near_1_without_trend(database):
    rng = random.Random(0)
    insert_rows(database, [(str(n), f"i{rng.randrange(200)}", str(n), 1, rng.uniform(0, 300)) for n in range(6000)])
    database.rebuild()
    assert database.fetch_column("SELECT momentum FROM recsys.item_stats") == pytest.approx([1] * 200, abs=0.2)

    database.insert_buyers(15, "i0", on=299)
    database.rebuild()
    assert database.fetch_value("SELECT momentum FROM recsys.item_stats WHERE item_id = 'i0'") > 3


@pytest.fixture
def night_light_database(database):
    database.insert_buyers(3, "rabbit rug")
    database.insert_purchases(ann="rabbit", bob="rug")
    database.upsert_items("rabbit", title="Rabbit night light")
    database.upsert_items("rug", title="Round rug")
    database.rebuild()
    database.upsert_items("unicorn", title="Unicorn night light")
    return database


@pytest.mark.parametrize("for_item_id", [None, "rabbit"])
def test_feature_rule_applies_to_matching_customers(night_light_database, for_item_id):
    night_light_database.insert_rule("feature", "unicorn", for_item_id=for_item_id)

    top_row = night_light_database.call("recommend", "ann")[0]
    assert (top_row.item_id, top_row.source, top_row.because) == ("unicorn", "featured", ["rabbit"])
    assert "unicorn" not in night_light_database.recommend("bob") + night_light_database.recommend("ann", max_price=5)
    night_light_database.insert_purchases(ann="unicorn")
    assert "unicorn" not in night_light_database.recommend("ann")


def test_feature_rule_ignores_weak_title_match(night_light_database):
    night_light_database.upsert_items("saw", title="Round petrol chainsaw blade")
    night_light_database.insert_rule("feature", "saw")
    assert "featured" not in [row.source for row in night_light_database.call("recommend", "bob")]


def test_recommend_returns_at_most_two_featured_items(night_light_database):
    for item in "abcd":
        night_light_database.insert_rule("feature", item, for_item_id="rabbit")
    night_light_database.upsert_items("a", available=False)
    assert night_light_database.recommend("ann", fallback=False) == ["b", "c", "rug"]
