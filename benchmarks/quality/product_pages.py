"""Precision@5 of product pages, against pairs from held-out purchases and against Amazon's "also bought" lists."""

import csv
import gzip
from collections import defaultdict
from hashlib import md5

import numpy as np
from scipy import sparse

from benchmarks.support.datasets import TITLES, load_dataset
from benchmarks.support.harness import measure_rebuild, parse_arguments, start_temporary_server
from recsys.database import connect

# For each task: the condition that selects the held-out purchases, and the column that groups them into baskets.
HOLDOUTS = {
    "orders": (
        "purchased_at > (SELECT percentile_disc(0.75) WITHIN GROUP (ORDER BY purchased_at) FROM recsys.purchases)",
        "order_id",
    ),
    "customers": ("abs(hashtext(customer_id)) % 4 = 0", "customer_id"),
}
DELETE_HOLDOUT = """
    WITH deleted AS (DELETE FROM recsys.purchases WHERE {condition} RETURNING *)
    SELECT DISTINCT {basket_column}, item_id FROM deleted
    WHERE quantity > 0 AND customer_id IS NOT NULL AND item_id NOT IN (SELECT item_id FROM recsys.items WHERE is_charge)
"""
SELECT_TRAINING_ITEMS = (
    "SELECT item_id FROM recsys.purchases WHERE quantity > 0 GROUP BY 1 HAVING count(DISTINCT customer_id) >= 3"
)


def extract_holdout_pairs(connection, condition, basket_column):
    """Maps each item to those that share at least 3 held-out baskets with it, and 3 times the expected count."""
    statement = DELETE_HOLDOUT.format(condition=condition, basket_column=basket_column)
    basket_ids, purchased_ids = zip(*connection.execute(statement).fetchall(), strict=True)
    _, rows = np.unique(basket_ids, return_inverse=True)
    item_ids, columns = np.unique(purchased_ids, return_inverse=True)
    baskets = sparse.csc_matrix((np.ones(len(rows)), (rows, columns)))
    pair_counts = baskets.T @ (baskets.sum(axis=1).A1 - 1)
    in_training = np.isin(item_ids, [item_id for (item_id,) in connection.execute(SELECT_TRAINING_ITEMS)])
    query_columns = np.flatnonzero(in_training & (baskets.sum(axis=0).A1 >= 10))
    relevant_by_item = {}
    for column, shared in zip(query_columns, (baskets[:, query_columns].T @ baskets).tocsr(), strict=True):
        expected = pair_counts[column] * pair_counts[shared.indices] / pair_counts.sum()
        is_relevant = shared.data >= np.maximum(3, 3 * expected)
        relevant_by_item[str(item_ids[column])] = set(item_ids[shared.indices[is_relevant]])
    return relevant_by_item


def read_amazon_lists(data_directory):
    """Maps each item to its "also bought" items, where it has at least 5."""
    relevant_by_item = defaultdict(set)
    with gzip.open(data_directory / "amazon-beauty/related.csv.gz", "rt") as file:
        for row in csv.DictReader(file):
            if row["kind"] == "also_bought":
                relevant_by_item[row["item_id"]].add(row["related_id"])
    return {item_id: relevant for item_id, relevant in relevant_by_item.items() if len(relevant) >= 5}


def compute_precision(connection, function, relevant_by_item, sample_size):
    item_ids = sorted(relevant_by_item, key=lambda item_id: md5(item_id.encode()).digest())[:sample_size]
    statement = f"SELECT item_id FROM recsys.{function}(%s::text, 5)"
    hit_count = sum(
        listed_id in relevant_by_item[item_id]
        for item_id in item_ids
        for (listed_id,) in connection.execute(statement, [item_id])
    )
    return hit_count / 5 / len(item_ids)


def main():
    options = parse_arguments(__doc__, sets="journey,retail,beauty", sample=5000)
    with start_temporary_server() as temp_directory:
        for name in options.sets.split(","):
            for task in ["Amazon's lists"] if name == "beauty" else HOLDOUTS:
                with (
                    load_dataset(name, options.data_directory, temp_directory) as conninfo,
                    connect(conninfo) as connection,
                ):
                    if task in HOLDOUTS:
                        relevant_by_item = extract_holdout_pairs(connection, *HOLDOUTS[task])
                    else:
                        relevant_by_item = read_amazon_lists(options.data_directory)
                    measure_rebuild(conninfo, "native")
                    function = "bought_together" if task == "orders" else "similar_to"
                    precision = compute_precision(connection, function, relevant_by_item, options.sample)
                print(f"{TITLES[name]}, {task}: {precision:.3f}", flush=True)


if __name__ == "__main__":
    main()
