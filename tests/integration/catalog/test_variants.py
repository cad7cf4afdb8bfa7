import pytest


@pytest.fixture(autouse=True)
def _build_model(database):
    """The group "shirt" shares two customers with "tie", but no single variant does."""
    database.insert_purchases(ann="red tie", bob="blue tie", cat="blue")
    database.upsert_items("red blue green", group_id="shirt")
    database.rebuild()


def test_similar_to_merges_variants_and_returns_best_available(database):
    assert database.similar_to("tie") == ["blue"]
    assert database.similar_to("green", fallback=False) == ["tie"]
    database.upsert_items("blue", available=False)
    assert database.similar_to("tie", fallback=False) == ["red"]
    database.upsert_items("red green", available=False)
    assert database.similar_to("tie") == []


def test_recommend_excludes_variants_of_owned_but_not_returned_item(database):
    database.insert_purchases(dan="tie blue")
    assert database.recommend("dan") == []

    database.insert_purchases(dan="blue", quantity=-1, on=1)

    assert database.recommend("dan") == ["red"]
    assert database.fetch_ids("why", "dan", "red") == ["tie"]


def test_for_cart_counts_variants_as_one_seed(database):
    [two_variant_row], [one_variant_row] = (
        database.call("for_cart", ["red", "blue"]),
        database.call("for_cart", ["red"]),
    )
    assert (two_variant_row.item_id, two_variant_row.score) == ("tie", one_variant_row.score)


def test_filter_selects_matching_variant(database):
    database.upsert_items("green", price=5, tags=["sale"])
    assert database.similar_to("tie", max_price=10) == database.best_sellers(tag="sale") == ["green"]


def test_buy_again_returns_purchased_variant(database):
    database.insert_purchases(ann="red", on=7)
    assert database.fetch_ids("buy_again", "ann") == ["red"]


def test_variant_insert_cost_is_linear(database):
    def count_insert_buffers(row_count):
        [[explain_output]] = database.fetch_column(f"""
            EXPLAIN (ANALYZE, BUFFERS, FORMAT JSON) SELECT pg_temp.add_variants({row_count})
        """)
        return explain_output["Plan"]["Shared Hit Blocks"]

    database.execute("""
        CREATE FUNCTION pg_temp.add_variants(row_count integer) RETURNS void LANGUAGE sql AS $$
            INSERT INTO recsys.items (item_id, group_id, title, available)
            SELECT row_count || '-' || n, row_count, 'Sock', TRUE FROM generate_series(1, row_count) AS n
        $$
    """)
    count_insert_buffers(20)
    assert 15 * count_insert_buffers(200) > count_insert_buffers(2000) > 0
