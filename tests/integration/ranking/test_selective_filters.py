"""A list returns the items that match a selective filter without scanning the whole catalogue."""

import pytest

from tests.integration.ranking.test_request_cost import count_rows_read

ITEM_COUNT = 12_000
# Maps list arguments to the SQL condition on the item number n that selects the expected items.
FILTERS = {
    "category => 'rare', tag => 'all'": "n % 1000 = 999",
    "categories => '{home, rare}', tags => '{odd}'": "n % 1000 = 999",
    "min_price => 11000, max_price => 11006": "n BETWEEN 11000 AND 11006",
    "among => '{11999, 11000, 5}'": "n IN (5, 11000, 11999)",
    "max_per_category => 1": "n IN (0, 1, 999)",
    "category => 'boats'": "FALSE",
}


@pytest.fixture(scope="module")
def large_catalogue(clone_database):
    """Each item has one purchase. A lower item_id has a more recent one."""
    with clone_database() as database:
        database.execute(f"""
            INSERT INTO recsys.items (item_id, category, tags, price)
            SELECT
                n, CASE WHEN n % 1000 = 999 THEN 'Rare > Finds' WHEN n % 2 = 0 THEN 'Home' ELSE 'Garden' END,
                ARRAY['all', CASE n % 2 WHEN 1 THEN 'odd' ELSE 'even' END], n
            FROM generate_series(0, {ITEM_COUNT - 1}) AS n;
            INSERT INTO recsys.purchases (customer_id, item_id, purchased_at)
            SELECT n, n, timestamptz '2024-01-01Z' - n * interval '1 minute'
            FROM generate_series(0, {ITEM_COUNT - 1}) AS n
        """)
        database.rebuild()
        yield database


@pytest.mark.parametrize("method", ["item_to_item", "all_time"])
@pytest.mark.parametrize("arguments", FILTERS)
def test_selective_filter_returns_all_matches_without_full_scan(large_catalogue, arguments, method):
    expected = large_catalogue.fetch_column(
        f"SELECT n::text FROM generate_series(0, {ITEM_COUNT - 1}) AS n WHERE {FILTERS[arguments]}"
    )
    request = f"recommend('nobody', 20, method => '{method}', {arguments})"
    actual = large_catalogue.fetch_column(f"SELECT item_id FROM recsys.{request}")

    assert actual == expected if method == "item_to_item" else len(actual) == len(expected)
    assert count_rows_read(large_catalogue, request) < ITEM_COUNT / 1.5


def test_best_sellers_skips_deep_into_filter_matches(large_catalogue):
    assert large_catalogue.best_sellers(min_price=9000, n=5, skip=2500) == [str(n) for n in range(11500, 11505)]


def test_best_sellers_avoids_full_scan_when_most_categories_are_blocked(large_catalogue):
    with large_catalogue.connection.transaction(force_rollback=True):
        large_catalogue.insert_rule("block", category="home")
        large_catalogue.insert_rule("block", category="garden")
        assert large_catalogue.best_sellers(n=3) == ["999", "1999", "2999"]
        assert count_rows_read(large_catalogue, "best_sellers()") < ITEM_COUNT / 1.5
