import pytest

from recsys import InvalidArgumentError, Repository


@pytest.fixture
def repository(database):
    return Repository(database.connection)


def test_page_deduplicates_products_across_lists(database, repository):
    database.insert_buyers(3, "tent stove red")
    database.insert_buyers(2, "blue mat")
    database.insert_purchases(ann="lamp")
    database.upsert_items("red blue", group_id="shirt")
    database.upsert_items("lamp mat", category="Home")
    database.rebuild()
    home = {"list": "best_sellers", "name": "home", "category": "Home", "n": 5}

    page = repository.page(["bought_together", home, "best_sellers", "buy_again"], "ann", ["tent"], n=2)

    assert {name: {row.item_id for row in rows} for name, rows in page.items()} == {
        "bought_together": {"stove", "red"},
        "home": {"mat"},
        "best_sellers": set(),
        "buy_again": set(),
    }
    assert page["bought_together"] == repository.bought_together("tent", customer_id="ann", n=2)
    assert list(repository.page(["buy_again", "recommend"])) == ["buy_again", "recommend"]


@pytest.mark.parametrize(
    ("lists", "message"),
    [
        (["similar_to"], "similar_to needs item_ids"),
        (["trending", "trending"], "Duplicate name 'trending'"),
        (["nonsense"], "list must be recommend"),
        ("recommend", "lists must be a list"),
        ([{"list": "trending", "n": -1}], "n must be from 0"),
    ],
)
def test_page_rejects_invalid_lists(repository, lists, message):
    with pytest.raises(InvalidArgumentError, match=message):
        repository.page(lists)
