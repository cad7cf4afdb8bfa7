import pytest


def fetch_next_rows(database, item_id):
    return [(row.item_id, row.source, row.because) for row in database.call("bought_next", item_id, fallback=False)]


@pytest.fixture
def camera_database(database):
    for customer_id in ("ann", "bob", "cat"):
        database.insert_purchases(**{customer_id: "camera bag"})
        database.insert_purchases(**{customer_id: "strap"}, on=0.5)
        database.insert_purchases(**{customer_id: "card"}, on=3)
        database.insert_ratings(customer_id, on=4, camera=5)
    database.rebuild()
    return database


def test_bought_next_requires_later_day_and_is_directional(camera_database):
    assert fetch_next_rows(camera_database, "camera") == [("card", "next", ["camera"])]
    assert fetch_next_rows(camera_database, "card") == []


def test_recommend_uses_next_pairs(camera_database):
    camera_database.update_settings(momentum=0)
    camera_database.insert_purchases(dan="camera")
    assert camera_database.recommend("dan", n=1) == ["card"]
    [card] = camera_database.call("recommend", "dan", n=1)
    assert [row.score for row in camera_database.call("why", "dan", "card")] == [pytest.approx(card.score)]
    assert [row.score for row in camera_database.call("audience", "card")] == [pytest.approx(card.score)]

    camera_database.update_settings(next_weight=0)
    assert len({row.score for row in camera_database.call("recommend", "dan")}) == 1


def test_refresh_updates_next_pairs_of_item_without_new_sales(camera_database):
    camera_database.insert_purchases(ann="tripod", on=9)
    camera_database.refresh()
    assert camera_database.fetch_ids("bought_next", "camera", fallback=False) == ["card"]
    camera_database.insert_purchases(bob="tripod", on=9)
    assert camera_database.refresh().kind == "refresh"
    assert camera_database.fetch_ids("bought_next", "camera", fallback=False) == ["card", "tripod"]

    camera_database.call("forget_customer", "bob")
    camera_database.refresh()
    assert camera_database.fetch_ids("bought_next", "camera", fallback=False) == ["card"]
