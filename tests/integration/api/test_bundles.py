import pytest


def test_bundles_returns_exact_counts(database):
    database.insert_buyers(3, "bread butter")
    database.insert_buyers(5, "bread postage")
    database.insert_buyers(1, "butter")
    database.insert_buyers(8, "milk")
    database.insert_order("bread bread salted butter", "ann")
    for _ in range(2):
        database.insert_order("caviar vodka", "bob")
    database.upsert_items("butter salted", group_id="butters")
    database.upsert_items("postage", is_charge=True)
    database.update_settings(max_buyers=8)
    database.rebuild()

    assert database.call("bundles") == [("butter", "bread", 4, 4 / 20, 4 / 5, pytest.approx(4 * 20 / (5 * 9)))]
    database.insert_rule("block", "bread", for_item_id="salted")
    assert database.call("bundles") == []
