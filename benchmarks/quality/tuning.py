"""`recsys tune --apply` on each data set: its NDCG gain, its duration, and the latency of tuned requests."""

import json
import subprocess
import time

import numpy as np

from benchmarks.quality.personal_lists import score_method
from benchmarks.support.datasets import TITLES, load_dataset
from benchmarks.support.harness import RECSYS, parse_arguments, start_temporary_server, time_call
from recsys.database import connect
from recsys.evaluation.cases import fetch_cases
from recsys.evaluation.scratch import open_scratch_database
from recsys.model.build import rebuild
from recsys.tuning.stored import store_tuning

SAMPLE_CUSTOMERS = """
    SELECT customer_id FROM recsys.interests WHERE customer_id IS NOT NULL
    GROUP BY customer_id ORDER BY md5(customer_id) LIMIT 300
"""
SELECT_AUDIENCE = "SELECT recsys.audience((SELECT item_id FROM recsys.best_sellers(1, skip => 99)))"
RESTORE_EMBEDDINGS = """
    INSERT INTO recsys._item_embeddings (item_id, min_shared, embedding)
    SELECT item_id, min_shared, embedding FROM stale_embeddings
"""


def measure_request_ms(connection):
    """Returns the median latency, untuned and tuned, for 300 customers. The two alternate every 30 requests."""
    customer_ids = [customer_id for (customer_id,) in connection.execute(SAMPLE_CUSTOMERS)]

    def fetch_list(customer_id):
        return connection.execute("SELECT * FROM recsys.recommend(%s::text)", [customer_id]).fetchall()

    seconds = np.zeros((5, len(customer_ids), 2))
    for round_index, offset, is_tuned in np.ndindex(5, 10, 2):
        connection.execute("UPDATE recsys.settings SET tuned = %s", [bool(is_tuned)])
        for index in range(offset, len(customer_ids), 10):
            seconds[round_index, index, is_tuned] = time_call(fetch_list, customer_ids[index])
    return 1000 * np.median(np.median(seconds, axis=0), axis=0)


def time_audience(connection, is_tuned):
    connection.execute("UPDATE recsys.settings SET tuned = %s", [is_tuned])
    return time_call(connection.execute, SELECT_AUDIENCE)


def score_stale_embeddings(conninfo, weights):
    """Returns NDCG@10 on the newest tenth, with a model of the first 90% of rows and embeddings of the first 80%."""
    with open_scratch_database() as scratch:
        scratch.copy_from(conninfo)
        scratch.update_settings({"order_pairs": False})
        scratch.apply_split(scratch.find_time_split(0.8))
        store_tuning(scratch.connection, weights)
        scratch.connection.execute("CREATE TEMPORARY TABLE stale_embeddings AS TABLE recsys._item_embeddings")
        scratch.apply_split(scratch.find_time_split(0.9))
        scratch.connection.execute(RESTORE_EMBEDDINGS)
        rebuild(scratch.conninfo, engine="native")  # scratch.rebuild would recompute the embeddings.
        return score_method(scratch, "personal", "item_to_item", fetch_cases(scratch, "personal")).mean()


def measure_tuning(conninfo):
    rebuild(conninfo, engine="native")
    started_at = time.perf_counter()
    result = json.loads(subprocess.check_output([*RECSYS, "--db", conninfo, "tune", "--apply", "--format=json"]))
    weights = {signal["name"]: signal["weight"] for signal in result["signals"]}
    print(f"  tuned in {time.perf_counter() - started_at:.0f} s: {weights}")
    print(f"  untuned {result['test_untuned']['value']:.4f}, after {result['test_after']['value']:.4f}")
    print(f"  gain from {result['test_gain']['low']:.4f} to {result['test_gain']['high']:.4f}")
    if not result["applied"]:
        return
    with connect(conninfo) as connection:
        untuned_ms, tuned_ms = measure_request_ms(connection)
        audience_seconds = [time_audience(connection, is_tuned) for is_tuned in (False, True)]
    print("  the audience of the 100th best seller: {:.1f} s untuned, {:.1f} tuned".format(*audience_seconds))
    print(f"  a request: {untuned_ms:.2f} ms untuned, {tuned_ms:.2f} tuned, {tuned_ms / untuned_ms:.2f} times")
    print(f"  with stale embeddings: {score_stale_embeddings(conninfo, weights):.4f}", flush=True)


def main():
    options = parse_arguments(__doc__, sets=",".join(TITLES))
    with start_temporary_server() as temp_directory:
        for name in options.sets.split(","):
            print(TITLES[name], flush=True)
            with load_dataset(name, options.data_directory, temp_directory) as conninfo:
                measure_tuning(conninfo)


if __name__ == "__main__":
    main()
