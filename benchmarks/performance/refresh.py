"""On a large synthetic shop: a refresh against retraining implicit, and the triggers' overhead on a checkout."""

import re
import subprocess
from statistics import median, median_high

from benchmarks.support import synthetic
from benchmarks.support.harness import (
    RECSYS,
    create_installed_database,
    find_program,
    measure_peer_pipeline,
    measure_process,
    parse_arguments,
    start_temporary_server,
)
from recsys.database import connect

# Inserts 100 orders of five lines, with items and customers sampled from the existing purchases.
INSERT_ORDERS = """
    WITH sampled AS (
        SELECT *, row_number() OVER (ORDER BY random()) - 1 AS line
        FROM recsys.purchases TABLESAMPLE BERNOULLI (%(percent)s) REPEATABLE (%(run)s)
    )
    INSERT INTO recsys.purchases (customer_id, item_id, order_id, purchased_at)
    SELECT
        first_value(customer_id) OVER (PARTITION BY line / 5 ORDER BY line),
        item_id,
        'new ' || %(run)s || ' ' || line / 5,
        (SELECT max(shop_clock) + interval '1 minute' FROM recsys.builds)
    FROM sampled
    WHERE line < 500
"""
ROW_TEMPLATE = "(:customer, (:item + {}) % 1000, :order)"
INSERT_TEMPLATE = "INSERT INTO recsys.purchases (customer_id, item_id, order_id) VALUES {};\n"
CHECKOUTS = {
    "one statement": INSERT_TEMPLATE.format(", ".join(map(ROW_TEMPLATE.format, range(5)))),
    "five statements": "".join(INSERT_TEMPLATE.format(ROW_TEMPLATE.format(line)) for line in range(5)),
}


def measure_checkout_ms(conninfo, script_path):
    output = subprocess.check_output([find_program("pgbench"), "-n", "-t300", "-f", script_path, conninfo], text=True)
    return float(re.search(r"latency average = ([\d.]+)", output)[1])


def time_checkouts(conninfo, connection, script_path):
    for name, statements in CHECKOUTS.items():
        variables = "".join(f"\\set {name} random(1, 1000000)\n" for name in ("customer", "item", "order"))
        script_path.write_text(f"{variables}BEGIN;\n{statements}COMMIT;\n")
        latencies_ms = {"DISABLE": [], "ENABLE": []}
        for action in [*latencies_ms] * 15:
            connection.execute(f"ALTER TABLE recsys.purchases {action} TRIGGER record_inserted")
            latencies_ms[action].append(measure_checkout_ms(conninfo, script_path))
        disabled_ms, enabled_ms = map(median, latencies_ms.values())
        print(
            f"Checkout in {name}: {enabled_ms:.3f} ms, and {disabled_ms:.3f} ms without the trigger; "
            f"ratio {enabled_ms / disabled_ms:.2f}"
        )


def time_refreshes(conninfo, connection, purchase_count, run_count):
    """Returns the median seconds of a refresh after 100 orders, through the CLI and through psql."""
    commands = {
        "recsys refresh": [*RECSYS, "--db", conninfo, "refresh"],
        "CALL from psql": [find_program("psql"), conninfo, "-c", "CALL recsys.refresh()"],
    }
    usages = {name: [] for name in commands}
    for run, name in enumerate([*commands] * run_count):
        connection.execute(INSERT_ORDERS, {"percent": min(100_000 / purchase_count, 100), "run": run})
        usages[name].append(measure_process(*commands[name]))
        build = connection.execute(
            "SELECT kind, changes, items, timings FROM recsys.builds ORDER BY build_id DESC LIMIT 1"
        ).fetchone()
        print(f"  {name}, {usages[name][-1].seconds:.2f} s: {build}", flush=True)
    return {name: median_high(samples).seconds for name, samples in usages.items()}


def main():
    options = parse_arguments(__doc__, purchases=10_000_000, runs=5)
    with (
        start_temporary_server() as temp_directory,
        create_installed_database() as conninfo,
        connect(conninfo) as connection,
    ):
        synthetic.insert_purchases(conninfo, options.purchases)
        rebuild = measure_process(*RECSYS, "--db", conninfo, "rebuild", "--engine=native")
        print(f"{options.purchases:,} synthetic purchases, rebuilt natively in {rebuild}", flush=True)
        connection.execute("CHECKPOINT")
        refreshes = time_refreshes(conninfo, connection, options.purchases, options.runs)
        retrain = median_high([measure_peer_pipeline(conninfo, "implicit", "similar", "together") for _ in range(3)])
        print(f"implicit retrains in {retrain}")
        for name, seconds in refreshes.items():
            print(f"After 100 orders, {name} takes {seconds:.2f} s: {retrain.seconds / seconds:.0f} times faster")
        connection.execute("CHECKPOINT")
        time_checkouts(conninfo, connection, temp_directory / "checkout.sql")


if __name__ == "__main__":
    main()
