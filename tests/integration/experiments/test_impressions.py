import pytest

from recsys import Funnel, InvalidArgumentError, Repository
from tests.support.database import to_timestamp


@pytest.fixture
def repository(database):
    return Repository(database.connection)


def test_record_click_ignores_repeats_and_rejects_unshown_item(database, repository):
    database.upsert_items("red blue", group_id="shirt")
    impression_id = repository.record_impression(None, "home", [7, "red"])

    clicks = [
        repository.record_click(impression_id, 7),
        repository.record_click(impression_id, 7),
        repository.record_click(impression_id, "shirt"),
        repository.record_click(0, 7),
    ]

    assert clicks == [True, False, True, False]
    assert database.fetch_column("SELECT item_id FROM recsys.clicks") == ["7", "shirt"]
    with pytest.raises(InvalidArgumentError, match="did not show 'mat'"):
        repository.record_click(impression_id, "mat")


def test_record_impressions_is_atomic(database, repository):
    rows = [{"customer_id": number, "placement": "home", "item_ids": range(number)} for number in (3, 0, 2)]
    with pytest.raises(InvalidArgumentError, match="no column 'items'"):
        repository.record_impressions([*rows, {"placement": "home", "items": []}])

    ids = repository.record_impressions(rows)

    stored = dict(database.execute("SELECT impression_id, customer_id FROM recsys.impressions"))
    assert (len(stored), [stored[impression_id] for impression_id in ids]) == (3, ["3", "0", "2"])
    assert repository.record_clicks({"impression_id": ids[0], "item_id": item} for item in (1, 2, 1)) == 2


def test_impressions_follow_merge_and_erasure(database, repository):
    repository.record_click(repository.record_impression("cookie-1", "home", ["kayak"]), "kayak")
    repository.record_impression("Ännie@Example.com", "home", ["kayak"])

    repository.merge_customers("cookie-1", "ÄNNIE@example.com")
    repository.record_impression("cookie-1", "home", ["kayak"])
    assert repository.placement_report()[0].customers == 1

    repository.forget_customer("änniE@example.com")
    assert not any(map(database.contains_text, ["cookie-1", "nnie@", "kayak"]))


def test_placement_report_attributes_net_sale_to_last_click(database, repository):
    database.upsert_items("red blue", group_id="shirt")
    for placement, day in [("home", 1), ("cart", 2)]:
        impression_id = repository.record_impression(
            "ann", placement, ["red", "mat", "tent"], shown_at=to_timestamp(day)
        )
        repository.record_clicks(
            {"impression_id": impression_id, "item_id": item, "clicked_at": to_timestamp(day)}
            for item in ("red", "mat")
        )
    repository.record_impression("bob", "home", [], shown_at=to_timestamp(1))
    repository.record_impression(None, "home", ["tent"], shown_at=to_timestamp(1))
    for order, (item, day) in enumerate([("red", 0), ("blue", 3), ("tent", 3), ("mat", 3), ("mat", 10)]):
        repository.record_purchase("ann", item, order_id=order, amount=10, purchased_at=to_timestamp(day))
    repository.record_return(3, "mat")

    assert repository.placement_report(to_timestamp(0)) == [
        Funnel("home", 2, 1, 2, 1, 0, None),
        Funnel("cart", 1, 1, 2, 2, 1, 10),
    ]
    assert [row.placement for row in repository.placement_report(to_timestamp(2))] == ["cart"]
