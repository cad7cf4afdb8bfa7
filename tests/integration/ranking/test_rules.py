from datetime import UTC, datetime, timedelta

import psycopg
import pytest


@pytest.fixture(autouse=True)
def _build_model(database):
    for buyer_count, item in [(5, "stove"), (4, "mat"), (3, "lamp"), (2, "pegs")]:
        database.insert_buyers(buyer_count, f"tent {item}")
    database.insert_purchases(ann="tent")
    database.upsert_items("stove mat", category="big")
    database.rebuild()


def test_block_excludes_item_or_category(database):
    database.insert_rule("block", "lamp")
    database.insert_rule("block", category="big")
    database.insert_rule("boost", "mat")
    assert database.recommend("ann") == ["pegs"]


def test_pair_block_is_symmetric(database):
    database.insert_rule("block", "stove", for_item_id="tent")
    assert "stove" not in database.similar_to("tent")
    assert "stove" not in database.recommend("ann")
    assert "stove" not in database.fetch_ids("for_cart", ["mat", "tent"])
    assert "tent" not in database.similar_to("stove")
    assert "stove" in database.similar_to("mat")


def test_pins_rank_first_in_rule_order_unless_unavailable(database):
    for item in ("new", "pegs", "gone"):
        database.insert_rule("pin", item, for_item_id="tent")
    database.upsert_items("gone", available=False)

    for rows in (database.call("similar_to", "tent", n=3), database.call("for_cart", ["tent"], n=3)):
        assert [(row.item_id, row.source == "pinned") for row in rows] == [
            ("new", True),
            ("pegs", True),
            ("stove", False),
        ]
        assert rows[0].because == ["tent"]


def test_boost_applies_beyond_first_batch_and_item_rule_overrides_category_rule(database):
    database.insert_rule("boost", "pegs", strength=10)
    assert database.similar_to("tent", n=1) == database.best_sellers(n=1) == ["pegs"]

    database.insert_rule("boost", "mat", strength=1)
    database.insert_rule("bury", category="big", strength=100)
    assert database.similar_to("tent") == ["pegs", "mat", "lamp", "stove"]


def test_rule_applies_between_starts_at_and_ends_at(database):
    now, hour = datetime.now(UTC), timedelta(hours=1)
    database.insert_rule("block", "stove", ends_at=now - hour)
    database.insert_rule("block", "mat", starts_at=now - hour, ends_at=now + hour)
    database.insert_rule("block", "lamp", starts_at=now + hour)
    assert database.similar_to("tent") == ["stove", "lamp", "pegs"]


def test_max_per_category_applies_across_sources(database):
    assert database.similar_to("tent", max_per_category=1) == ["stove", "lamp", "pegs"]


@pytest.mark.parametrize("columns", [{}, {"item_id": "a", "category": "b"}, {"item_id": "a", "strength": 11}])
def test_invalid_rule_violates_check_constraint(database, columns):
    with pytest.raises(psycopg.errors.CheckViolation):
        database.insert_rule("boost", **columns)
