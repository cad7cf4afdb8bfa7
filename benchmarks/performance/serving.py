"""Latency of `recommend` from Python: against implicit in memory, by shop and history size, and under pgbench."""

import re
import subprocess
import warnings
from contextlib import contextmanager
from functools import partial

import numpy as np
from scipy import sparse
lazy from implicit.nearest_neighbours import CosineRecommender

from benchmarks.support import synthetic
from benchmarks.support.datasets import TITLES, load_dataset
from benchmarks.support.harness import (
    RECSYS,
    create_installed_database,
    find_program,
    measure_rebuild,
    parse_arguments,
    start_temporary_server,
    time_call,
)
from benchmarks.support.peers import TrainingData
from recsys import Repository
from recsys.database import connect

SAMPLE_CUSTOMERS = """
    SELECT customer_id FROM recsys.purchases WHERE customer_id IS NOT NULL
    GROUP BY customer_id
    ORDER BY hashtext(customer_id)
    LIMIT 1000
"""
# Adds 20 customers with `size` purchases each, one per hour. The items are sampled from the existing purchases.
INSERT_HISTORIES = """
    INSERT INTO recsys.purchases (customer_id, item_id, purchased_at)
    SELECT %(size)s || ' ' || n %% 20, item_id, timestamptz '2024-01-01' + n / 20 * interval '1 hour'
    FROM (
        SELECT item_id, row_number() OVER () AS n
        FROM (SELECT item_id FROM recsys.purchases ORDER BY hashtext(order_id || item_id) LIMIT 20 * %(size)s) AS sample
    ) AS numbered
"""


def measure_latency(request, customer_ids, rounds=3, warm_up_rounds=1):
    """Returns p50 and p99 of `request`, in ms, over `rounds` passes through `customer_ids`."""
    seconds = [time_call(request, customer_id) for customer_id in customer_ids * (warm_up_rounds + rounds)]
    return 1000 * np.percentile(seconds[warm_up_rounds * len(customer_ids) :], [50, 99])


def format_latency(percentiles):
    return "p50 {:.2f} ms, p99 {:.2f} ms".format(*percentiles)


def sample_customers(connection):
    return [customer_id for (customer_id,) in connection.execute(SAMPLE_CUSTOMERS)]


def make_recsys_request(connection):
    return partial(Repository(connection).recommend, exclude=["1", "2"])


def make_implicit_request(connection):
    """Fits implicit, and returns a function that reads a customer's history and scores it in memory."""
    data, model = TrainingData(connection), CosineRecommender(K=100)
    with warnings.catch_warnings(action="ignore"):  # implicit warns about the sparse format of its own weighting.
        model.fit(data.interests.astype(float), show_progress=False)
    column_by_item = {item_id: column for column, item_id in enumerate(data.item_ids.tolist())}

    def fetch_list(customer_id):
        rows = connection.execute("SELECT DISTINCT item_id FROM recsys.purchases WHERE customer_id = %s", [customer_id])
        columns = [column_by_item[item_id] for (item_id,) in rows if item_id in column_by_item]
        history = sparse.csr_matrix((np.ones(len(columns)), columns, [0, len(columns)]), (1, len(column_by_item)))
        return data.item_ids[model.recommend(0, history, N=10)[0]]

    return fetch_list


def compare_with_implicit(name, data_directory, temp_directory):
    with load_dataset(name, data_directory, temp_directory) as conninfo, connect(conninfo) as connection:
        measure_rebuild(conninfo, "native")
        customer_ids = sample_customers(connection)
        requests = make_recsys_request(connection), make_implicit_request(connection)
        # Interleaved, since the machine's speed varies.
        rounds = [
            [measure_latency(request, customer_ids, rounds=1, warm_up_rounds=int(index == 0)) for request in requests]
            for index in range(5)
        ]
    recsys_latency, implicit_latency = np.median(rounds, axis=0)
    print(f"{TITLES[name]}: {format_latency(recsys_latency)}; implicit {format_latency(implicit_latency)}", flush=True)


def compare_history_sizes(connection):
    latencies = {100: [], 5000: []}
    for size in latencies:
        connection.execute(INSERT_HISTORIES, {"size": size})
    connection.execute("VACUUM recsys.purchases")
    for size in [*latencies] * 9:  # Interleaved, since the machine's speed varies.
        customer_ids = [f"{size} {index}" for index in range(20)]
        latencies[size].append(measure_latency(make_recsys_request(connection), customer_ids, rounds=5))
    short, long = (np.median(samples, axis=0) for samples in latencies.values())
    print(
        f"  Customers with 100 purchases: {format_latency(short)}; with 5,000: {format_latency(long)}; "
        f"{long[0] / short[0]:.2f} times"
    )


def measure_throughput(conninfo, script_path, customer_count):
    script_path.write_text(f"\\set id random(0, {customer_count - 1})\nSELECT * FROM recsys.recommend(:id);\n")

    def run_pgbench():
        command = [find_program("pgbench"), "-n", "-c4", "-T15", "-f", script_path, conninfo]
        return float(re.search(r"tps = ([\d.]+)", subprocess.check_output(command, text=True))[1])

    print(f"  pgbench, 4 clients: {run_pgbench():.0f} lists a second when idle", flush=True)
    with subprocess.Popen([*RECSYS, "--db", conninfo, "rebuild"], stdout=subprocess.DEVNULL) as rebuild:
        rates = [run_pgbench()]
        while rebuild.poll() is None:
            rates.append(run_pgbench())
    mean_rate = np.mean(rates[:-1] or rates)  # The last run outlasts the rebuild.
    print(f"  and {mean_rate:.0f} during a rebuild, with {min(rates):.0f} in the worst 15 s", flush=True)


@contextmanager
def create_synthetic_database(purchase_count):
    with create_installed_database() as conninfo, connect(conninfo) as connection:
        synthetic.insert_purchases(conninfo, purchase_count)
        measure_rebuild(conninfo, "native")
        connection.execute("CHECKPOINT")
        yield conninfo, connection


def compare_shop_sizes(purchase_count, temp_directory):
    with (
        create_synthetic_database(purchase_count // 100) as (_, small_connection),
        create_synthetic_database(purchase_count) as (conninfo, connection),
    ):
        small = measure_latency(make_recsys_request(small_connection), sample_customers(small_connection))
        large = measure_latency(make_recsys_request(connection), sample_customers(connection))
        peer = measure_latency(make_implicit_request(connection), sample_customers(connection))
        print(f"{purchase_count // 100:,} synthetic purchases: {format_latency(small)}")
        print(f"{purchase_count:,} synthetic purchases: {format_latency(large)}; {large[0] / small[0]:.2f} times")
        print(f"  implicit {format_latency(peer)}; p99 ratio {large[1] / peer[1]:.1f}", flush=True)
        compare_history_sizes(connection)
        measure_throughput(conninfo, temp_directory / "request.sql", purchase_count // 8)


def main():
    options = parse_arguments(__doc__, sets="retail,beauty,journey", purchases=10_000_000)
    with start_temporary_server() as temp_directory:
        for name in filter(None, options.sets.split(",")):
            compare_with_implicit(name, options.data_directory, temp_directory)
        if options.purchases:
            compare_shop_sizes(options.purchases, temp_directory)


if __name__ == "__main__":
    main()
