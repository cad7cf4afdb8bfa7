import pytest


@pytest.fixture(autouse=True)
def _build_model(database):
    database.insert_buyers(3, "tent stove blue")
    database.insert_buyers(2, "tent red")
    database.upsert_items("tent stove", title="Camping")
    database.upsert_items("blue red", group_id="shirt")
    database.rebuild()


@pytest.mark.parametrize(
    "delete_statement",
    [
        "DELETE FROM recsys.items WHERE item_id = 'stove'",
        "UPDATE recsys.items SET item_id = 'cooker', title = NULL WHERE item_id = 'stove'",
        "TRUNCATE recsys.items; INSERT INTO recsys.items (item_id, group_id) VALUES ('tent', NULL), ('blue', 'shirt')",
    ],
)
def test_deleted_item_is_excluded_until_reinserted(database, delete_statement):
    database.insert_rule("pin", "stove", for_item_id="tent")
    database.execute(delete_statement)
    for step in (database.refresh, lambda: database.insert_buyers(2, "tent stove"), database.refresh, database.rebuild):
        assert (database.similar_to("tent"), "stove" in database.best_sellers()) == (["blue"], False)
        step()

    database.insert("items", item_id="stove")
    assert (database.similar_to("tent"), "stove" in database.best_sellers()) == (["stove", "blue"], True)


@pytest.mark.parametrize("delete_statement", ["DELETE FROM recsys.items", "TRUNCATE recsys.items"])
def test_deleted_charge_stays_a_charge_until_reinserted(database, delete_statement):
    database.upsert_items("stove", is_charge=True, price=3)
    database.insert_purchases(ann="stove")
    database.execute(delete_statement)
    assert database.fetch_column("SELECT fields FROM recsys._deleted_items WHERE item_id = 'stove'") == [
        {"title": "Camping", "is_charge": True, "price": 3}
    ]
    for build in (database.refresh, database.rebuild):
        build()
        assert database.get_interests("ann") == {"stove": 0}
        assert ("tent", "stove") not in database.get_pairs()

    database.insert("items", item_id="stove")
    assert database.refresh().kind == "refresh"
    assert ("tent", "stove") in database.get_pairs()


def test_deleted_canonical_variant_keeps_sales_and_owners_in_group(database):
    database.insert_purchases(ann="blue")
    database.execute("DELETE FROM recsys.items WHERE item_id = 'blue'")
    for _ in range(2):
        assert (sorted(database.similar_to("tent")), database.recommend("ann")) == (["red", "stove"], ["tent", "stove"])
        database.rebuild()


def test_load_restores_deleted_item_only_from_catalogue_file(database, cli, tmp_path):
    database.execute("DELETE FROM recsys.items WHERE item_id = 'stove'")
    (tmp_path / "orders.csv").write_text("order_id,customer_id,item_id,title,date\n1,zed,stove,Stove,2024-01-02\n")
    (tmp_path / "items.csv").write_text("item_id,title,category\nstove,Stove,Camping\n")

    assert (cli("load", "orders.csv").code, "stove" in database.similar_to("tent")) == (0, False)
    assert (cli("load", "items.csv").code, "stove" in database.similar_to("tent")) == (0, True)


def test_tombstones_are_reported_until_all_data_is_deleted(database):
    database.execute("DELETE FROM recsys.items")
    assert database.best_sellers() == []
    assert database.execute(
        "SELECT FROM recsys.problems() WHERE is_critical AND problem LIKE '%catalogue has been emptied%'"
    )

    database.execute("DELETE FROM recsys.purchases")
    database.insert_buyers(5, "tent stove")
    database.rebuild()
    assert database.similar_to("tent") == ["stove"]


def test_id_of_deleted_item_resolves_to_group(database):
    database.insert("items", item_id="shirt")
    database.execute("DELETE FROM recsys.items WHERE item_id = 'shirt'")
    database.insert_rule("block", "shirt")
    assert database.similar_to("tent") == ["stove"]
