"""Latency of every list and command through SQL, Python, the CLI and the API, on a small and a large shop."""

import http.client
import subprocess
import time
from functools import partial
from statistics import median
from urllib.parse import urlencode

from benchmarks.performance.api import TOKEN, start_http_server
from benchmarks.support import synthetic
from benchmarks.support.datasets import TITLES, load_dataset
from benchmarks.support.harness import (
    RECSYS,
    create_installed_database,
    measure_rebuild,
    parse_arguments,
    start_temporary_server,
    time_call,
)
from recsys import Repository
from recsys.database import connect

SAMPLE_PURCHASES = """
    SELECT customer_id, item_id FROM recsys.purchases WHERE customer_id IS NOT NULL AND quantity > 0
    ORDER BY hashtext(customer_id || item_id) LIMIT 30
"""
# For each SQL function: the equivalent CLI command, and the names of its arguments.
LISTS = {
    "recommend": ("recommend {customer_id}", ["customer_id"]),
    "similar_to": ("similar {item_id}", ["item_id"]),
    "bought_together": ("together {item_id}", ["item_id"]),
    "bought_next": ("bought-next {item_id}", ["item_id"]),
    "alternatives": ("alternatives {item_id}", ["item_id"]),
    "trending": ("trending", []),
    "bundles": ("bundles", []),
    "for_cart": ("cart {item_id} --customer {customer_id}", ["item_ids", "customer_id"]),
    "best_sellers": ("best-sellers", []),
    "buy_again": ("buy-again {customer_id}", ["customer_id"]),
    "why": ("why {customer_id} {item_id}", ["customer_id", "item_id"]),
    "audience": ("audience {item_id}", ["item_id"]),
}
METHODS = ("popular", "all_time", "search", "user_based", "cluster")
COMMANDS = (
    *("--help", "status", "settings", "rules", "migrate", "refresh", "rebuild", "rebuild --engine=native"),
    *("classic", "export {temp_directory}/lists.csv", "evaluate", "evaluate --compare"),
)


def measure_median_ms(function, cases, timeout=3):
    """Calls `function` twice per case, or until `timeout` seconds pass. The first half of the calls is a warm-up."""
    seconds, deadline = [], time.monotonic() + timeout
    for case in cases * 2:
        seconds.append(time_call(function, case))
        if time.monotonic() > deadline:
            break
    return 1000 * median(seconds[len(seconds) // 2 :])


def run_command(conninfo, command):
    subprocess.run([*RECSYS, "--db", conninfo, *command.split()], check=True, capture_output=True)


def time_list(conninfo, connection, port, function, cases, **extra_arguments):
    command, names = LISTS[function]
    api = http.client.HTTPConnection("127.0.0.1", port)

    def build_arguments(case):
        return {name: case[name] for name in names} | extra_arguments

    def call_sql(case):
        placeholders = ", ".join(
            f"{name} => %({name})s" + "::text" * (name != "item_ids") for name in build_arguments(case)
        )
        connection.execute(f"SELECT * FROM recsys.{function}({placeholders})", build_arguments(case)).fetchall()

    def call_python(case):
        getattr(Repository(connection), function)(**build_arguments(case))

    def call_api(case):
        url = f"/api/v1/{function}?{urlencode(build_arguments(case), doseq=True)}"
        api.request("GET", url, headers={"Authorization": f"Bearer {TOKEN}"})
        response = api.getresponse()
        assert response.status == 200, response.read()
        response.read()

    def call_cli(case):
        flags = "".join(f" --{name}={value}" for name, value in extra_arguments.items())
        run_command(conninfo, command.format(**case) + flags)

    cells = (f"{measure_median_ms(call, cases):10,.1f}" for call in (call_sql, call_python, call_api, call_cli))
    print(f"{' '.join([function, *extra_arguments.values()]):28}", *cells, flush=True)


def time_dataset(title, conninfo, temp_directory, commands):
    measure_rebuild(conninfo, "native")
    print(f"{title:28}", *(f"{name:>10}" for name in ("SQL, ms", "Python", "API", "Command")))
    for command in commands:
        median_ms = measure_median_ms(partial(run_command, conninfo), [command.format(temp_directory=temp_directory)])
        print(f"{command.split(' {')[0]:61}", f"{median_ms:10,.1f}", flush=True)
    with (
        connect(conninfo) as connection,
        start_http_server(*RECSYS, "--db", conninfo, "serve", "--port=0", "--timeout=600") as port,
    ):
        cases = [
            {"customer_id": customer_id, "item_id": item_id, "item_ids": [item_id]}
            for customer_id, item_id in connection.execute(SAMPLE_PURCHASES)
        ]
        for function in LISTS:
            time_list(conninfo, connection, port, function, cases)
        for method in METHODS:
            time_list(conninfo, connection, port, "recommend", cases, method=method)


def main():
    options = parse_arguments(__doc__, purchases=1_000_000)
    with start_temporary_server() as temp_directory:
        with load_dataset("retail", options.data_directory, temp_directory) as conninfo:
            time_dataset(TITLES["retail"], conninfo, temp_directory, COMMANDS)
        if options.purchases:
            with create_installed_database() as conninfo:
                synthetic.insert_purchases(conninfo, options.purchases)
                time_dataset(f"{options.purchases:,} synthetic", conninfo, temp_directory, COMMANDS[:-1])


if __name__ == "__main__":
    main()
