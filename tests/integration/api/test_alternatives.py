def test_alternatives_ranks_similar_title_above_complement(database):
    database.insert_buyers(9, "stand cup")
    database.insert_buyers(2, "heart")
    database.upsert_items("stand", title="Regency cake stand", available=False, price=12)
    database.upsert_items("cup", title="Regency teacup")
    database.upsert_items("heart", title="Sweetheart cake stand", price=10)
    database.rebuild()
    database.upsert_items("silver", title="Silver cake stand", price=300, available=True)

    assert database.fetch_ids("alternatives", "stand") == ["heart", "silver", "cup"]
    top_row = database.call("alternatives", "stand", fallback=False)[0]
    assert (top_row.item_id, top_row.source, top_row.because) == ("heart", "alternative", ["stand"])


def test_alternatives_ranks_same_category_above_accessory(database):
    database.insert_buyers(5, "canon lens")
    database.insert_buyers(2, "sony")
    database.upsert_items("canon", title="Canon EOS camera", category="Cameras")
    database.upsert_items("lens", title="Canon EOS camera lens", category="Lenses")
    database.upsert_items("sony", title="Sony Alpha", category="Cameras")
    database.rebuild()
    assert database.fetch_ids("alternatives", "canon") == ["sony", "lens"]


def test_alternatives_uses_shared_neighbours_without_catalogue(database):
    database.insert_buyers(4, "tent stove")
    database.insert_buyers(4, "tent cooker")
    database.rebuild()
    assert database.fetch_ids("alternatives", "stove", fallback=False) == ["cooker"]
