import random

import pytest

from tests.support.strategies import insert_rows


@pytest.fixture
def clustered_database(database):
    """Synthetic: 300 customers in 6 clusters place 12 orders each, mostly for the first of their cluster's 20 items."""
    rng = random.Random(0)
    lines = [
        (f"c{n}", f"{n % 6 if rng.random() < 0.8 else rng.randrange(6)}-{int(20 * rng.random() ** 2)}", f"{n}-{k}")
        for n in range(300)
        for k in range(12)
    ]
    insert_rows(database, [(*line, 1, rng.uniform(0, 100)) for line in lines])
    database.execute("""
        INSERT INTO recsys.items (item_id, title)
        SELECT DISTINCT item_id, ('{Tent, Golf, Yoga, Surf, Chess, Bake}'::text[])[left(item_id, 1)::int + 1] || ' kit'
        FROM recsys.purchases
    """)
    return database
