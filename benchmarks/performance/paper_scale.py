"""A synthetic shop at the paper's scale: 29 million customers and 3 million items. Needs 40 minutes and 60 GB."""

import os
import random
import shutil
import sys

from benchmarks.performance.refresh import time_refreshes
from benchmarks.performance.serving import format_latency, make_recsys_request, measure_latency
from benchmarks.support import synthetic
from benchmarks.support.harness import (
    create_installed_database,
    measure_rebuild,
    parse_arguments,
    start_temporary_server,
)
from recsys.database import connect
from recsys.local_server.server import LocalServer

BYTES_PER_PURCHASE = 600
SELECT_TABLE_SIZES = """
    SELECT relname, pg_size_pretty(pg_total_relation_size(oid)) FROM pg_class
    WHERE relnamespace = 'recsys'::regnamespace AND relkind = 'r' AND pg_total_relation_size(oid) > 10000000
    ORDER BY pg_total_relation_size(oid) DESC
"""


def clear_caches(temp_directory):
    """Restarts the server, and evicts its data files from the page cache."""
    LocalServer().stop()
    for path in filter(os.path.isfile, temp_directory.glob("server/*/data/base/*/*")):
        with path.open("rb") as file:
            os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)
    LocalServer().start()


def main():
    options = parse_arguments(__doc__, purchases=100_000_000, customers=29_000_000, items=3_000_000, engine="native")
    with start_temporary_server() as temp_directory, create_installed_database() as conninfo:
        if shutil.disk_usage(temp_directory).free < (required_bytes := BYTES_PER_PURCHASE * options.purchases):
            sys.exit(f"{temp_directory.parent} needs {required_bytes / 1e9:.0f} GB free. Set TMPDIR to another disk.")
        synthetic.insert_purchases(
            conninfo, options.purchases, customer_count=options.customers, item_count=options.items
        )
        print(f"Rebuild, {options.engine}: {measure_rebuild(conninfo, options.engine)}", flush=True)
        with connect(conninfo) as connection:
            print(
                connection.execute("SELECT interests, customers, items, pairs, timings FROM recsys.builds").fetchone()
            )
            print("Disk:", dict(connection.execute(SELECT_TABLE_SIZES).fetchall()), flush=True)
            print("Refresh:", time_refreshes(conninfo, connection, options.purchases, 3), flush=True)

        clear_caches(temp_directory)
        customer_ids = random.Random(0).sample(range(options.customers), 2000)
        with connect(conninfo) as connection:
            for cache in ("Cold", "Warm"):
                latency = measure_latency(make_recsys_request(connection), customer_ids, rounds=1, warm_up_rounds=0)
                print(f"{cache} requests: {format_latency(latency)}")


if __name__ == "__main__":
    main()
