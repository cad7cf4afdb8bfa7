"""Median request latency of each method, as the customer count of a synthetic shop grows tenfold."""

import subprocess
from functools import partial
from statistics import median

from benchmarks.support import synthetic
from benchmarks.support.harness import (
    RECSYS,
    create_installed_database,
    parse_arguments,
    start_temporary_server,
    time_call,
)
from recsys import Repository
from recsys.database import connect

METHODS = ("item_to_item", "user_based", "cluster", "search", "popular")
INSERT_ITEMS = "INSERT INTO recsys.items (item_id, category) SELECT n, n % 10 FROM generate_series(0, 1999) AS n"


def measure_median_ms(request, customer_ids):
    """Returns the median latency of `request` over `customer_ids`, after one warm-up pass."""
    for customer_id in customer_ids:
        request(customer_id)
    return 1000 * median(time_call(request, customer_id) for customer_id in customer_ids)


def measure_methods(conninfo, orders_path):
    commands = ["load", orders_path], ["settings", "order_pairs=false"], ["rebuild"], ["classic", "--segments=20"]
    with connect(conninfo) as connection:
        connection.execute(INSERT_ITEMS)
        for command in commands:
            subprocess.run([*RECSYS, "--db", conninfo, *command], check=True, capture_output=True)
        recommend = Repository(connection).recommend
        return {method: measure_median_ms(partial(recommend, method=method), range(200)) for method in METHODS}


def main():
    options = parse_arguments(__doc__, customers=5_000)
    with start_temporary_server() as temp_directory:
        orders_path = temp_directory / "orders.csv"
        for customer_count in (options.customers, 10 * options.customers):
            synthetic.write_csv(orders_path, 8 * customer_count, customer_count=customer_count, item_count=2_000)
            with create_installed_database() as conninfo:
                latency_ms = measure_methods(conninfo, orders_path)
            summary = ", ".join(f"{method} {value:.1f} ms" for method, value in latency_ms.items())
            print(f"{customer_count:,} customers: {summary}", flush=True)


if __name__ == "__main__":
    main()
