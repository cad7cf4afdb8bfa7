"""Latency of every staff page, on a synthetic shop with a large catalogue."""

import os
import re
import subprocess
import time
from statistics import median

import httpx

from benchmarks.performance.impressions import INSERT_IMPRESSIONS
from benchmarks.support import synthetic
from benchmarks.support.harness import (
    RECSYS,
    create_installed_database,
    measure_rebuild,
    parse_arguments,
    start_temporary_server,
)
from recsys.database import connect

INSERT_ITEMS = """
    INSERT INTO recsys.items (item_id, title, category, tags, price, available)
    SELECT n, concat_ws(' ', 'Synthetic', ('{Red, Green, Blue, Écru}'::text[])[1 + n %% 4],
            translate((n %% 5000)::text, '0123456789', 'abcdefghik') || 'cup'),
        'Aisle ' || n %% 20 || ' > Shelf ' || n %% 300, ARRAY['tag ' || n %% 50], 1 + n %% 100, TRUE
    FROM generate_series(0, %(item_count)s - 1) AS n
"""
INSERT_PAGE_FIXTURES = """
    INSERT INTO recsys.rules (action, item_id, for_item_id) SELECT 'pin', n + 1, n FROM generate_series(1, 300) AS n;
    INSERT INTO recsys.rules (action, category) SELECT 'boost', 'Aisle ' || n FROM generate_series(1, 5) AS n;
    INSERT INTO recsys.purchases (customer_id, item_id, purchased_at)
    SELECT 'frequent', item_id, timestamptz '2024-06-01' + buyers * interval '1 minute' FROM recsys.item_stats
    WHERE buyers > 50 ORDER BY hashtext(item_id) LIMIT 100;
    SELECT recsys.start_experiment('test', 'home', started_at => '2024-12-01');
    UPDATE recsys.experiments SET stopped_at = '2024-12-05'
"""


def build_page_urls(connection, item_count):
    select_by_rank = "SELECT item_id FROM recsys.item_stats ORDER BY buyers DESC OFFSET %s LIMIT 1"
    ranks = 0, 300, item_count // 10
    top, popular, typical = (connection.execute(select_by_rank, [rank]).fetchone()[0] for rank in ranks)
    return {
        "Overview": "/",
        "Customer search": "/customers?q=12",
        "A typical customer": "/customer?id=4321",
        "A customer with 100 items": "/customer?id=frequent",
        "The same, in one category": "/customer?id=frequent&category=Aisle+7&sort=cheapest",
        "Search for a rare word": "/products?q=bcdecups",
        "For a quarter of the catalogue": "/products?q=ecru",
        "For all of it": "/products?q=synthetic&page=9",
        "The best seller's page": f"/product?id={top}",
        "The 300th's": f"/product?id={popular}",
        "A typical product's": f"/product?id={typical}",
        "A cart of three, and a search": f"/cart?item={top}&item={popular}&item={typical}&customer=frequent&q=red",
        "305 rules": "/rules",
        "Experiments": "/experiments",
        "One experiment": "/experiment?name=test",
    }


def measure_pages(conninfo, urls):
    environment = os.environ | {"RECSYS_TOKEN": "benchmark", "RECSYS_DATABASE_URL": conninfo}
    command = [*RECSYS, "serve", "--port=0", "--allow-writes"]
    with subprocess.Popen(command, env=environment, stdout=subprocess.PIPE, text=True) as server:
        base_url = re.search(r"http://\S+", server.stdout.readline())[0]
        try:
            with httpx.Client(
                base_url=base_url, headers={"Authorization": "Bearer benchmark"}, trust_env=False
            ) as client:
                for name, url in urls.items():
                    started_at = time.perf_counter()
                    while "Reload in a moment" in client.get(url).raise_for_status().text:
                        time.sleep(0.5)
                    cold_seconds = time.perf_counter() - started_at
                    responses = [client.get(url).raise_for_status() for _ in range(9)]
                    warm_ms = 1000 * median(response.elapsed.total_seconds() for response in responses)
                    print(f"{name}: {warm_ms:.0f} ms; first complete view after {cold_seconds:.2f} s", flush=True)
        finally:
            server.terminate()


def prepare_database(conninfo, connection, purchase_count, item_count):
    synthetic.insert_purchases(conninfo, purchase_count, item_count=item_count)
    connection.execute(INSERT_ITEMS, {"item_count": item_count})
    connection.execute(INSERT_IMPRESSIONS, {"size": purchase_count // 10})
    print("Rebuilt in", measure_rebuild(conninfo, "native"), flush=True)
    connection.execute(INSERT_PAGE_FIXTURES)
    connection.execute("VACUUM (ANALYZE)")


def main():
    options = parse_arguments(__doc__, purchases=10_000_000, items=500_000)
    with start_temporary_server(), create_installed_database() as conninfo, connect(conninfo) as connection:
        prepare_database(conninfo, connection, options.purchases, options.items)
        measure_pages(conninfo, build_page_urls(connection, options.items))


if __name__ == "__main__":
    main()
