"""Rows that a plain INSERT has stored under two spellings of one email."""

import pytest


@pytest.mark.parametrize(
    ("first_id", "second_id"),
    [("Ann@x.com", "ann@x.com"), ("ann@x.com", "ANN@x.com"), ("Änn@x.com", "änn@x.com"), ("alİ@x.com", "ali@x.com")],
)
def test_refresh_and_rebuild_count_spellings_as_one_buyer(database, first_id, second_id):
    database.insert_buyers(2, "tent stove")
    database.insert_order("tent lamp stove", first_id)
    database.rebuild()
    database.insert_order("tent lamp", second_id, on=1)

    assert database.refresh().kind == "refresh"
    refreshed_pairs = database.get_pairs()
    assert set(refreshed_pairs) == set(database.get_pairs("together_items")) == {("tent", "stove"), ("stove", "tent")}
    database.rebuild()
    assert database.get_pairs() == pytest.approx(refreshed_pairs)
    assert database.fetch_value("SELECT buyers FROM recsys.item_stats WHERE item_id = 'lamp'") == 1


def test_rebuild_applies_returns_and_ratings_across_spellings(database):
    database.insert_order("returned rebought rated", "Ann@x.com")
    database.insert_order("returned", "ann@x.com", on=1, quantity=-1)
    database.insert_order("rebought", "ann@x.com", on=-1, quantity=-1)
    database.insert_ratings("Ann@x.com", on=1, rated=5)
    database.insert_ratings("ann@x.com", on=2, rated=1)
    database.rebuild()
    assert database.fetch_column("SELECT item_id FROM recsys.item_stats WHERE buyers > 0") == ["rebought"]


def test_baselines_and_audience_return_one_spelling(database):
    database.insert_buyers(2, "tent stove")
    database.insert_purchases(**{"Ann@x.com": "tent", "ann@x.com": "tent", "bob": "tent lamp"})
    database.rebuild()
    for rows in (database.call("similar_customers", "bob"), database.call("audience", "stove")):
        assert [row.customer_id for row in rows if "@" in row.customer_id] == ["ann@x.com"]
    assert database.call("_count_shared_buyers", "tent", "tent")[0].customer_count == 4


def test_forget_customer_removes_every_spelling_from_model_and_change_log(database):
    database.insert_purchases(**{"Ann@x.com": "tent stove", "bob": "tent stove"})
    database.rebuild()
    database.insert_order("tent", "ANN@x.com")
    database.execute("DELETE FROM recsys.purchases WHERE customer_id = 'ANN@x.com'")
    database.call("forget_customer", "ann@x.com")

    assert not database.contains_text("ann@x.com")
    assert (database.refresh().kind, database.get_pairs()) == ("refresh", {})
