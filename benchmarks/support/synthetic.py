"""Generates seeded synthetic purchases: long-tailed items and customers, item clusters and a few bots."""

import io

import numpy as np
import pyarrow as arrow
from pyarrow import csv

from recsys.database import connect

YEAR_START, YEAR_SECONDS = 1_704_067_200, 366 * 86_400
ITEMS_PER_CLUSTER = 200
BOT_ITEM_COUNT = 2_000
CUSTOMERS_PER_CHUNK = 200_000
SELECT_INDEXES = (
    "SELECT 'recsys.' || indexname, indexdef FROM pg_indexes WHERE (schemaname, tablename) = ('recsys', 'purchases')"
)


def generate_purchases(purchase_count, customer_count=None, item_count=None, seed=0):
    """Yields Arrow tables of about `purchase_count` rows in total, one for each range of customers."""
    customer_count = customer_count or purchase_count // 8
    item_count = item_count or max(purchase_count // 50, ITEMS_PER_CLUSTER)
    rng, cluster_count, order_offset = np.random.default_rng(seed), item_count // ITEMS_PER_CLUSTER, 0

    def sample_long_tail(limit, size):
        return ((limit + 9) ** rng.random(size) * 10 ** (1 - rng.random(size)) % limit).astype(np.int64)

    for customer_offset in range(0, customer_count, CUSTOMERS_PER_CHUNK):
        chunk_size = min(CUSTOMERS_PER_CHUNK, customer_count - customer_offset)
        activity = rng.lognormal(0, 1, chunk_size)
        history_sizes = 1 + rng.poisson(activity / activity.mean() * (purchase_count / customer_count - 1))
        history_sizes[rng.random(chunk_size) < 1e-5] = min(BOT_ITEM_COUNT, item_count)
        customers = np.repeat(np.arange(chunk_size), history_sizes)
        row_count = len(customers)

        # 80% of a customer's rows are from their cluster. Item n belongs to cluster n % cluster_count.
        clusters = sample_long_tail(cluster_count, chunk_size)[customers]
        cluster_items = clusters + cluster_count * sample_long_tail(ITEMS_PER_CLUSTER, row_count)
        items = np.where(rng.random(row_count) < 0.8, cluster_items, sample_long_tail(item_count, row_count))
        orders = np.cumsum((rng.random(row_count) < 0.3) | np.r_[True, customers[1:] != customers[:-1]])
        purchased_at = YEAR_START + rng.integers(YEAR_SECONDS, size=orders[-1] + 1)[orders]
        yield arrow.table(
            {
                "customer_id": customer_offset + customers,
                "item_id": items,
                "order_id": order_offset + orders,
                "quantity": np.ones(row_count, np.int8),
                "purchased_at": arrow.array(purchased_at, arrow.timestamp("s", "UTC")),
            }
        )
        order_offset += orders[-1]


def write_csv(path, purchase_count, **options):
    """Writes purchases to `path`. `options` are those of `generate_purchases`."""
    with path.open("wb") as file:
        for index, chunk in enumerate(generate_purchases(purchase_count, **options)):
            csv.write_csv(chunk, file, csv.WriteOptions(include_header=index == 0))


def copy_purchases(connection, table, purchase_count, **options):
    """Writes purchases to `table` with COPY. `options` are those of `generate_purchases`."""
    columns = "customer_id, item_id, order_id, quantity, purchased_at"
    with connection.cursor().copy(f"COPY {table} ({columns}) FROM STDIN CSV") as copy:
        for chunk in generate_purchases(purchase_count, **options):
            csv.write_csv(chunk, buffer := io.BytesIO(), csv.WriteOptions(include_header=False))
            copy.write(buffer.getbuffer())


def insert_purchases(conninfo, purchase_count, **options):
    """Fills recsys.purchases without `recsys load`, for benchmarks that don't time the load."""
    with connect(conninfo) as connection:
        # Creating the indexes after the COPY is several times faster.
        indexes = connection.execute(SELECT_INDEXES).fetchall()
        connection.execute(f"DROP INDEX {', '.join(name for name, _ in indexes)}")
        copy_purchases(connection, "recsys.purchases", purchase_count, **options)
        connection.execute("SET maintenance_work_mem = '2GB'")
        for _, definition in indexes:
            connection.execute(definition)
        connection.execute("VACUUM (ANALYZE) recsys.purchases")
