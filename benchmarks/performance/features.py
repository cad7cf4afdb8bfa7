"""On Online Retail: the request overhead of rules, variants and filters, and `recsys export` against a client loop."""

import sys
from functools import partial
from statistics import median, median_high

from benchmarks.performance.growth import measure_median_ms
from benchmarks.support.datasets import load_dataset
from benchmarks.support.harness import RECSYS, measure_process, parse_arguments, start_temporary_server
from recsys import Repository
from recsys.database import connect

# Synthetic merchandising: codes such as 85099B are variants, and there are ten categories and 503 rules.
ADD_MERCHANDISING = r"""
    UPDATE recsys.items
    SET group_id = substring(item_id FROM '^(\d+)[A-Za-z]+$'), category = abs(hashtext(left(item_id, 5))) % 10;

    INSERT INTO recsys.rules (action, item_id, for_item_id)
    SELECT
        (ARRAY['block', 'boost', 'bury', 'pin', 'block'])[1 + n % 5], item_id, CASE WHEN n % 5 > 2 THEN previous_id END
    FROM (
        SELECT item_id, lag(item_id) OVER by_hash AS previous_id, row_number() OVER by_hash AS n
        FROM recsys.items
        WINDOW by_hash AS (ORDER BY md5(item_id))
    ) AS shuffled
    WHERE n <= 500;

    INSERT INTO recsys.rules (action, category) VALUES ('boost', '1'), ('bury', '2'), ('block', '3')
"""
CLIENT_LOOP_SCRIPT = """
import sys
from concurrent.futures import ThreadPoolExecutor
from recsys import Repository
from recsys.database import connect
rows = connect(sys.argv[1]).execute("SELECT DISTINCT customer_id FROM recsys.purchases")
customer_ids = [customer_id for (customer_id,) in rows if customer_id]
def fetch_lists(batch):
    repository = Repository(connect(sys.argv[1]))
    for customer_id in batch:
        repository.recommend(customer_id)
list(ThreadPoolExecutor(2).map(fetch_lists, [customer_ids[::2], customer_ids[1::2]]))
"""
SELECT_CUSTOMERS = (
    "SELECT customer_id FROM recsys.purchases WHERE customer_id IS NOT NULL GROUP BY 1 ORDER BY md5(customer_id)"
)


def compare_requests(baseline, merchandised):
    """Alternates between the two connections, so that variation in machine speed affects both equally."""
    customer_ids = [customer_id for (customer_id,) in baseline.execute(SELECT_CUSTOMERS)][:400]
    for filters in ({}, {"min_price": 1, "max_price": 10, "max_per_category": 3}, {"category": "5"}):
        requests = Repository(baseline).recommend, partial(Repository(merchandised).recommend, **filters)
        rounds = [[measure_median_ms(request, customer_ids[start::20]) for request in requests] for start in range(20)]
        baseline_ms, merchandised_ms = map(median, zip(*rounds, strict=True))
        print(
            f"Baseline {baseline_ms:.1f} ms; with rules, variants and {filters} {merchandised_ms:.1f} ms; "
            f"ratio {merchandised_ms / baseline_ms:.2f}"
        )


def compare_export(conninfo, output_path, run_count):
    export_command = [*RECSYS, "--db", conninfo, "export", output_path]
    loop_command = [sys.executable, "-c", CLIENT_LOOP_SCRIPT, conninfo]
    runs = [(measure_process(*export_command), measure_process(*loop_command)) for _ in range(run_count)]
    export, loop = map(median_high, zip(*runs, strict=True))
    print(f"Export {export}; loop {loop}; ratio {export.seconds / loop.seconds:.2f}")
    print(f"Export of a tenth: {measure_process(*export_command, '--query', f'{SELECT_CUSTOMERS} LIMIT 437')}")


def main():
    options = parse_arguments(__doc__, runs=3)
    with (
        start_temporary_server() as temp_directory,
        load_dataset("retail", options.data_directory, temp_directory) as baseline_conninfo,
        load_dataset("retail", options.data_directory, temp_directory) as merchandised_conninfo,
        connect(baseline_conninfo) as baseline,
        connect(merchandised_conninfo) as merchandised,
    ):
        merchandised.execute(ADD_MERCHANDISING)
        for connection in (baseline, merchandised):
            Repository(connection).rebuild()
        compare_requests(baseline, merchandised)
        compare_export(baseline_conninfo, temp_directory / "lists.csv", options.runs)


if __name__ == "__main__":
    main()
