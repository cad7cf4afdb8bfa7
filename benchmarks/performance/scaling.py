"""Rebuild time with ten times the purchases, a bot, or a universally bought item; and NDCG under max_buyers."""

from statistics import median

from benchmarks.support import synthetic
from benchmarks.support.datasets import TITLES, load_dataset
from benchmarks.support.harness import (
    create_installed_database,
    measure_rebuild,
    parse_arguments,
    start_temporary_server,
)
from benchmarks.support.holdout import extract_holdout_cases, score_recsys
from recsys.database import connect

# Outlier rows, added to the existing purchases for one rebuild. The item is added to one order of each customer.
OUTLIERS = {
    "a bot with 20,000 items": """
        SELECT 'outlier', n::text, 'outlier', 1, timestamptz '2024-06-01' FROM generate_series(1, 20000) AS n
    """,
    "an item that everybody buys": """
        SELECT DISTINCT ON (customer_id) customer_id, 'outlier', order_id, 1, purchased_at FROM recsys.purchases
    """,
}


def time_rebuild(conninfo, engine, extra_rows=None):
    with connect(conninfo) as connection:
        if extra_rows:
            columns = "customer_id, item_id, order_id, quantity, purchased_at"
            connection.execute(f"INSERT INTO recsys.purchases ({columns}) {extra_rows}")
        connection.execute("VACUUM recsys.purchases")
        connection.execute("CHECKPOINT")
        seconds = measure_rebuild(conninfo, engine).seconds
        (stages,) = connection.execute("SELECT timings FROM recsys.builds ORDER BY build_id DESC LIMIT 1").fetchone()
        connection.execute("DELETE FROM recsys.purchases WHERE customer_id = 'outlier' OR item_id = 'outlier'")
    print(f"  {seconds:.1f} s: {stages}", flush=True)
    return seconds


def measure_scaling(options):
    with create_installed_database() as small, create_installed_database() as large:
        for conninfo, purchases in ((small, options.purchases // 10), (large, options.purchases)):
            synthetic.insert_purchases(conninfo, purchases)
            measure_rebuild(conninfo, "native")  # So that every timed run has a model to replace.
        # Interleaved, since the machine's speed varies.
        cases = [(small, None), (large, None), *((large, rows) for rows in OUTLIERS.values())]
        rounds = [
            [time_rebuild(conninfo, options.engine, rows) for conninfo, rows in cases] for _ in range(options.runs)
        ]

    small_seconds, large_seconds, *outlier_seconds = map(median, zip(*rounds, strict=True))
    ratio = large_seconds / small_seconds
    print(f"{options.purchases:,} synthetic purchases: {large_seconds:.0f} s, {ratio:.1f} times a tenth")
    for name, seconds in zip(OUTLIERS, outlier_seconds, strict=True):
        print(f"With {name}: {seconds / large_seconds - 1:+.0%}")


def measure_sampling_loss(name, data_directory, temp_directory):
    with load_dataset(name, data_directory, temp_directory) as conninfo, connect(conninfo) as connection:
        cases, scores = extract_holdout_cases(connection), []
        for max_buyers in (None, 1000):
            connection.execute("UPDATE recsys.settings SET max_buyers = %s", [max_buyers])
            measure_rebuild(conninfo, "native")
            scores.append(score_recsys(connection, cases))
        (sampled_count,) = connection.execute("SELECT count(*) FROM recsys.item_stats WHERE buyers > 1000").fetchone()
    print(f"{TITLES[name]}: {sampled_count} items sampled; NDCG@10 {scores[0]:.4f} to {scores[1]:.4f}", flush=True)


def main():
    options = parse_arguments(__doc__, sets="retail,journey,beauty", purchases=10_000_000, engine="sql", runs=3)
    with start_temporary_server() as temp_directory:
        for name in filter(None, options.sets.split(",")):
            measure_sampling_loss(name, options.data_directory, temp_directory)
        if options.purchases:
            measure_scaling(options)


if __name__ == "__main__":
    main()
