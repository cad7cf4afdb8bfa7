import pytest


@pytest.fixture(autouse=True)
def _build_model(database):
    database.insert_buyers(2, "tent stove")
    database.insert_buyers(2, "kettle beans")
    database.rebuild()


def test_recommend_weights_events_by_kind(database):
    database.insert_events("visitor", "view", "tent stove")
    database.insert_events("visitor", "cart", "kettle")
    assert database.recommend("visitor", fallback=False) == ["beans", "stove", "tent"]

    database.update_settings(cart_weight=0.1)
    assert database.recommend("visitor", fallback=False) == ["stove", "tent", "beans"]


def test_event_seeds_are_capped_at_event_share(database):
    database.update_settings(history_size=5, popular_blend=0)
    database.insert_purchases(ann="tent")
    database.insert_events("ann", "view", " ".join(f"i{number}" for number in range(50)), on=1)
    database.insert_events("ann", "wishlist", "kettle", on=1)

    stove, beans = database.call("recommend", "ann", fallback=False)

    assert (stove.item_id, beans.item_id) == ("stove", "beans")
    assert beans.score / (stove.score + beans.score) == pytest.approx(0.2)


def test_rebuild_ignores_events(database):
    before = database.get_pairs()
    for crawler in "abc":
        database.insert_events(crawler, "view", "tent kettle")
    database.rebuild()
    assert database.get_pairs() == before


def test_event_retention_expires_views_but_not_dismissals(database):
    database.insert_events("ann", "view", "tent", on=-91)
    database.insert_events("ann", "view", "kettle", on=-89)
    database.insert_events("ann", "dismiss", "tent", on=-1000)
    database.insert_events("bob", "view", "tent", on=-91)
    assert (database.recommend("ann", fallback=False), database.recommend("bob", fallback=False)) == (["beans"], [])

    database.rebuild()

    assert database.fetch_column("SELECT kind || ' ' || item_id FROM recsys.events ORDER BY 1") == [
        "dismiss tent",
        "view kettle",
    ]


@pytest.mark.parametrize(("kind", "item"), [("dismiss", "stove"), ("ignore", "tent")])
def test_undo_event_reverts_dismiss_and_ignore(database, kind, item):
    database.insert_purchases(ann="tent")
    database.insert_events("ann", kind, item)
    assert database.recommend("ann", fallback=False) == []
    assert "tent" not in database.recommend("ann")

    assert database.call("undo_event", "ann", item, kind)[0].undo_event

    assert database.recommend("ann", fallback=False) == ["stove"]
