"""NDCG@10 on shops of 500 orders, each a sample of the customers of a real data set."""

import numpy as np

from benchmarks.quality.personal_lists import print_mean, score_method
from benchmarks.support.datasets import TITLES, load_dataset
from benchmarks.support.harness import parse_arguments, start_temporary_server
from recsys.evaluation.cases import fetch_cases
from recsys.evaluation.scratch import open_scratch_database

# Without an order id, a customer's rows with the same timestamp count as one order.
SAVE_ALL_ROWS = """
    CREATE TEMPORARY TABLE all_purchases AS TABLE recsys_scratch.purchases;
    CREATE TEMPORARY TABLE all_ratings AS TABLE recsys_scratch.ratings;
    CREATE TEMPORARY TABLE order_counts AS
    SELECT customer_id, count(DISTINCT order_key) AS order_count FROM (
        SELECT customer_id, coalesce(order_id, purchased_at::text) FROM all_purchases WHERE customer_id IS NOT NULL
        UNION ALL
        SELECT customer_id, rated_at::text FROM all_ratings
    ) AS interactions (customer_id, order_key)
    GROUP BY customer_id
"""
# Skips customers with over 100 orders, who would be more than a fifth of the sample.
SAMPLE_CUSTOMERS = """
    CREATE TEMPORARY TABLE sampled AS
    SELECT customer_id FROM (
        SELECT *, sum(order_count) OVER (ORDER BY hashtextextended(customer_id, {seed})) AS running_total
        FROM order_counts WHERE order_count <= 100
    ) AS shuffled
    WHERE running_total - order_count < 500;

    TRUNCATE recsys_scratch.purchases, recsys_scratch.ratings;
    INSERT INTO recsys_scratch.purchases (customer_id, item_id, order_id, quantity, purchased_at, source)
    SELECT customer_id, item_id, order_id, quantity, purchased_at, source FROM all_purchases
    WHERE customer_id IN (TABLE sampled);
    INSERT INTO recsys_scratch.ratings (customer_id, item_id, rating, rated_at, rating_id)
    SELECT customer_id, item_id, rating, rated_at, rating_id FROM all_ratings
    WHERE customer_id IN (TABLE sampled);
    DROP TABLE sampled
"""


def score_samples(scratch, sample_count):
    """Maps each method to its mean NDCG@10 on every sample that has a test case."""
    scores = {"item_to_item": [], "popular": []}
    scratch.update_settings({"order_pairs": False})
    scratch.connection.execute(SAVE_ALL_ROWS)
    for seed in range(sample_count):
        scratch.connection.execute(SAMPLE_CUSTOMERS.format(seed=seed))
        scratch.apply_split(scratch.find_time_split(0.9))
        scratch.rebuild()
        if cases := fetch_cases(scratch, "personal"):
            for method, values in scores.items():
                values.append(score_method(scratch, "personal", method, cases).mean())
    return scores


def main():
    options = parse_arguments(__doc__, sets=",".join(TITLES), shops=30)
    with start_temporary_server() as temp_directory:
        for name in options.sets.split(","):
            with (
                load_dataset(name, options.data_directory, temp_directory) as conninfo,
                open_scratch_database() as scratch,
            ):
                scratch.copy_from(conninfo)
                scores = score_samples(scratch, options.shops)
            print(TITLES[name])
            for method, values in scores.items():
                print_mean(method, np.array(values))
            print_mean("difference", np.subtract(*scores.values()))


if __name__ == "__main__":
    main()
