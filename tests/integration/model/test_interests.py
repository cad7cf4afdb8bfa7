import psycopg
import pytest


def test_interests_count_repeat_purchases_once(database):
    database.insert_purchases(ann="tent tent", quantity=3)
    assert database.get_interests("ann") == {"tent": 1}


def test_full_return_has_zero_interest_but_stays_owned(database):
    database.insert_purchases(ann="tent stove", bob="tent stove", cat="tent stove")
    database.insert_purchases(cat="stove", quantity=-1, on=1)
    database.rebuild()

    assert database.get_interests("cat") == {"tent": 1, "stove": 0}
    assert database.recommend("cat") == []


def test_partial_return_keeps_interest(database):
    database.insert_purchases(ann="peg", quantity=6)
    database.insert_purchases(ann="peg", quantity=-5, on=1)
    assert database.get_interests("ann") == {"peg": 1}


def test_unmatched_return_is_ignored(database):
    database.insert_purchases(ann="tent stove", quantity=-1)
    database.insert_purchases(ann="tent", on=5)
    assert database.get_interests("ann") == {"tent": 1}


def test_ratings_scale_to_interests_and_only_dislikes_override_purchases(database):
    database.insert_purchases(ann="tent stove mat")
    database.insert_ratings("ann", tent=2, stove=3, mat=4, lamp=4, peg=3, cup=1)
    assert database.get_interests("ann") == {"tent": -0.5, "stove": 1, "mat": 1, "lamp": 0.5, "peg": 0, "cup": -1}


def test_latest_rating_wins_within_transaction(database):
    with database.connection.transaction():
        for rating in (5, 1, 4):
            database.insert("ratings", customer_id="ann", item_id="tent", rating=rating)
    database.insert_ratings("ann", on=None, tent=2)
    assert database.get_interests("ann") == {"tent": 0.5}


@pytest.mark.parametrize("rating", [0, 5.5, float("nan")])
def test_insert_rejects_rating_outside_scale(database, rating):
    with pytest.raises(psycopg.errors.CheckViolation, match="off the scale of 1 to 5"):
        database.insert_ratings("ann", tent=rating)


def test_settings_reject_scale_that_excludes_stored_ratings(database):
    database.insert_ratings("ann", tent=5)
    with pytest.raises(psycopg.errors.CheckViolation, match="stored ratings"):
        database.update_settings(rating_max=4)


def test_guest_buyers_are_keyed_by_source_and_order(database):
    database.insert_order("tent stove", order_id="1")
    database.insert_order("tent stove", order_id="2")
    for number in "12":
        database.insert_order("lamp", order_id=number, source="market")
    database.rebuild()
    assert database.get_pairs().keys() == {("tent", "stove"), ("stove", "tent")}


def test_anonymous_lines_count_as_sales_but_do_not_pair(database):
    database.use_preset("paper")
    database.execute("INSERT INTO recsys.purchases (item_id) VALUES ('tent'), ('stove'), ('stove')")
    database.rebuild()
    assert database.get_pairs() == {}
    assert database.best_sellers() == ["stove", "tent"]


def test_insert_rejects_empty_customer_id(database):
    with pytest.raises(psycopg.errors.CheckViolation, match="customer_id"):
        database.insert("purchases", customer_id="", item_id="tent")


def test_charge_is_excluded_from_lists_and_model(database):
    database.insert_purchases(ann="tent postage", bob="tent postage")
    database.rebuild()
    database.upsert_items("postage", is_charge=True)
    assert database.similar_to("tent") == []

    database.rebuild()
    assert database.get_pairs() == {}
