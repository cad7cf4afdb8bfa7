def test_trending_requires_significant_increase(database):
    for week in range(20):
        database.insert_buyers(3, "milk", on=7 * week)
        database.insert_buyers(1, "tea jam", on=7 * week)
    database.insert_buyers(1, "fluke", on=133)
    database.rebuild()
    assert database.call("trending", fallback=False) == []

    database.insert_buyers(12, "kite", on=133)
    for update in (database.refresh, database.rebuild):
        update()
        assert [(row.item_id, row.source) for row in database.call("trending", 2)] == [
            ("kite", "trending"),
            ("milk", "popular"),
        ]
