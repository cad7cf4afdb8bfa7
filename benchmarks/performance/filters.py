"""Row count and latency of lists on a large synthetic catalogue, under filters of varying selectivity."""

from functools import partial
from statistics import median

from benchmarks.support import synthetic
from benchmarks.support.harness import (
    create_installed_database,
    measure_rebuild,
    parse_arguments,
    start_temporary_server,
    time_call,
)
from recsys import Repository
from recsys.database import connect

# Low ids are the most popular in each cluster, so the price and the tag "late" correlate negatively with popularity.
INSERT_ITEMS = """
    INSERT INTO recsys.items (item_id, title, category, tags, price, available)
    SELECT
        n, 'Item ' || n,
        CASE
            WHEN n %% 25000 = 77 THEN 'Rare > Finds'
            WHEN n %% 2 = 0 THEN 'Home > Shelf ' || n %% 6
            ELSE 'Garden > Bed ' || n %% 200
        END,
        array_remove(ARRAY[
            'all',
            CASE WHEN n %% 2 = 1 OR n %% 25000 = 78 THEN 'odd' END,
            CASE WHEN n > 0.9 * %(item_count)s THEN 'late' END
        ], NULL),
        n / 100.0, TRUE
    FROM generate_series(0, %(item_count)s - 1) AS n
"""
INSERT_LONG_HISTORY = """
    INSERT INTO recsys.purchases (customer_id, item_id, purchased_at)
    SELECT 'frequent', item_id, timestamptz '2024-06-01' FROM recsys.item_stats WHERE buyers > 50
    ORDER BY hashtext(item_id) LIMIT 100
"""


def build_filters(item_count):
    return {
        "none": {},
        "half of the catalogue": {"category": "Home"},
        "a two-hundredth": {"category": "garden > bed 7"},
        "20 items, and a tag that all have": {"category": "Rare", "tag": "all"},
        "two halves that share 20 items": {"category": "Home", "tag": "odd"},
        "the tenth that sells least, by tag": {"tag": "late"},
        "the same, by price": {"min_price": item_count * 0.009},
        "a price that 20 have": {"min_price": item_count * 0.008, "max_price": item_count * 0.008 + 0.19},
        "among 20": {"among": range(item_count - 20, item_count)},
        "among 2,000": {"among": range(7, item_count, item_count // 2000)},
        "one for each of 3 categories": {"category": "Home", "max_per_category": 1},
        "one for each category": {"max_per_category": 1},
        "no such category": {"category": "Boats"},
    }


def measure_filters(connection, item_count):
    repository = Repository(connection)
    requests = {
        "new customer": partial(repository.recommend, None),
        "100 purchases": partial(repository.recommend, "frequent"),
        "product page": partial(repository.similar_to, 3),
    }
    print(f"{'Rows and ms':40}", *(f"{name:>16}" for name in requests))
    for name, filters in build_filters(item_count).items():
        cells = []
        for request in requests.values():
            median_ms = 1000 * median(time_call(request, **filters) for _ in range(9))
            cells.append(f"{len(request(**filters)):8} {median_ms:7.1f}")
        print(f"{name:40}", *cells, flush=True)


def prepare_database(conninfo, connection, item_count):
    synthetic.insert_purchases(conninfo, 4 * item_count, item_count=item_count)
    connection.execute(INSERT_ITEMS, {"item_count": item_count})
    print("Rebuilt in", measure_rebuild(conninfo, "native"), flush=True)
    connection.execute(INSERT_LONG_HISTORY)


def main():
    item_count = parse_arguments(__doc__, items=500_000).items
    with start_temporary_server(), create_installed_database() as conninfo, connect(conninfo) as connection:
        prepare_database(conninfo, connection, item_count)
        measure_filters(connection, item_count)


if __name__ == "__main__":
    main()
