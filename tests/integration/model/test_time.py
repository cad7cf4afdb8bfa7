"""Momentum, best sellers and dormancy."""

from datetime import timedelta

import pytest

from tests.support.database import to_timestamp


@pytest.fixture
def seasonal_db(database):
    database.insert_buyers(6, "tent fan", on=0)
    database.insert_buyers(4, "tent heater", on=100)
    database.insert_purchases(ann="tent", on=100)
    database.update_settings(hide_dormant=False)
    database.rebuild()
    return database


def test_momentum_affects_recommend_but_not_similar_to(seasonal_db):
    assert seasonal_db.recommend("ann") == ["heater", "fan"]
    assert seasonal_db.similar_to("tent") == ["fan", "heater"]
    assert seasonal_db.best_sellers() == ["tent", "heater", "fan"]


@pytest.mark.parametrize("on", [1000, 100_000], ids=["years later", "in the future"])
def test_outlier_time_does_not_reorder_lists(seasonal_db, on):
    seasonal_db.update_settings(momentum_half_life="1 minute")
    seasonal_db.insert_purchases(zed="outlier", on=on)
    seasonal_db.rebuild()

    assert seasonal_db.recommend("ann", fallback=False) == ["heater", "fan"]
    assert seasonal_db.best_sellers(n=2) == ["tent", "heater"]


def test_best_sellers_count_all_buyers_without_times(database):
    database.insert_buyers(3, "tent", on=None)
    database.insert_buyers(2, "stove", on=None)
    database.insert_purchases(zed="outlier")
    database.rebuild()
    assert [(row.item_id, row.score) for row in database.call("best_sellers")] == [
        ("tent", 3),
        ("stove", 2),
        ("outlier", 1),
    ]


@pytest.fixture
def dormant_db(database):
    for week in range(12):
        database.insert_buyers(3, "tent stove" if week < 4 else "tent lamp", on=7 * week)
    database.insert_buyers(2, "tent rare", on=0)
    database.rebuild()
    return database


def test_dormancy_hides_steady_seller_but_not_rare_item(dormant_db):
    assert dormant_db.similar_to("tent") == ["lamp", "rare"]


def test_new_sale_ends_dormancy(dormant_db):
    dormant_db.insert_purchases(zed="stove", on=90, quantity=-1)
    assert "stove" not in dormant_db.best_sellers()
    dormant_db.insert_purchases(zed="stove", on=90)
    assert "stove" in dormant_db.best_sellers()


def test_dormant_item_is_listed_if_available_or_hide_dormant_is_off(dormant_db):
    dormant_db.upsert_items("stove", available=True)
    assert "stove" in dormant_db.similar_to("tent")
    dormant_db.upsert_items("stove", available=None)
    dormant_db.update_settings(hide_dormant=False)
    assert "stove" in dormant_db.similar_to("tent")


def test_gap_in_all_sales_causes_no_dormancy(database):
    for week in range(10):
        database.insert_buyers(3, "tent stove", on=7 * week)
    database.insert_buyers(3, "lamp", on=400)
    database.rebuild()
    assert set(database.best_sellers()) == {"tent", "stove", "lamp"}


def test_batches_minutes_apart_cause_no_dormancy(database):
    database.insert_buyers(20, "tent")
    database.insert_buyers(60, "stove", on=0.01)
    database.rebuild()
    assert database.best_sellers() == ["stove", "tent"]


def test_model_clock_needs_enough_buyers_to_cross_gap(database):
    database.execute(
        """
        INSERT INTO recsys.purchases (customer_id, item_id, purchased_at)
        SELECT n, n %% 50, %s + n * interval '1 second' FROM generate_series(1, 3000) AS n
        """,
        to_timestamp(0),
    )
    database.insert_buyers(19, "outlier", on=300)
    database.rebuild()
    assert database.fetch_value("SELECT max(shop_clock) FROM recsys.builds") == to_timestamp(0) + timedelta(
        seconds=3000
    )

    database.insert_buyers(1, "outlier", on=300)
    database.rebuild()
    assert database.fetch_value("SELECT max(shop_clock) FROM recsys.builds") == to_timestamp(300)


def test_pin_and_buy_again_override_dormancy(dormant_db):
    dormant_db.insert_purchases(ann="stove", on=0)
    dormant_db.insert_purchases(ann="stove", on=7)
    dormant_db.insert_rule("pin", "stove", for_item_id="lamp")
    assert "stove" not in dormant_db.best_sellers()
    assert dormant_db.fetch_ids("buy_again", "ann") == dormant_db.similar_to("lamp", n=1) == ["stove"]


def test_future_purchases_do_not_make_best_seller(seasonal_db):
    seasonal_db.insert_buyers(30, "typo", on=14_000)
    for run_build in (seasonal_db.refresh, seasonal_db.rebuild):
        run_build()
        assert seasonal_db.best_sellers() == ["tent", "heater", "fan", "typo"]


def test_future_rating_is_superseded_by_later_insert(database):
    database.insert_ratings("ann", tent=5, on=14_000)
    database.execute("INSERT INTO recsys.ratings (customer_id, item_id, rating) VALUES ('ann', 'tent', 1)")
    assert database.get_interests("ann") == {"tent": -1}


def test_new_ratings_do_not_move_clock_of_old_purchases(seasonal_db):
    seasonal_db.execute(
        "INSERT INTO recsys.ratings (customer_id, item_id, rating) VALUES ('x', 'fan', 5), ('y', 'map', 5)"
    )
    seasonal_db.rebuild()
    assert seasonal_db.fetch_value("SELECT max(shop_clock) FROM recsys.builds") == to_timestamp(100)
    assert seasonal_db.best_sellers(n=2) == ["tent", "heater"]
