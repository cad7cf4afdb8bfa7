"""NDCG@10 on the newest tenth of each data set, against peers tuned on the preceding tenth."""

from benchmarks.support.datasets import TITLES, load_dataset
from benchmarks.support.harness import parse_arguments, start_temporary_server
from benchmarks.support.peers import PARAMETER_GRIDS, TrainingData
from recsys.evaluation.cases import Case, fetch_cases, fetch_predictions
from recsys.evaluation.metrics import compute_ndcg, estimate_mean
from recsys.evaluation.report import format_estimate
from recsys.evaluation.scratch import open_scratch_database

# For each customer's first test order: the lists of buy_again, by recency and by frequency, and the order's items.
SELECT_NEXT_BASKETS = """
    WITH next_order AS (
        SELECT DISTINCT ON (customer_id) customer_id, order_id FROM recsys_scratch.purchases
        WHERE quantity > 0 AND purchased_at > (SELECT max(purchased_at) FROM recsys.purchases)
        ORDER BY customer_id, purchased_at, order_id
    )
    SELECT
        ARRAY(SELECT item_id FROM recsys.buy_again(customer_id)),
        (SELECT (array_agg(item_id ORDER BY latest_at DESC, md5(item_id)))[:10]
         FROM recsys.interests WHERE customer_id = next_order.customer_id),
        (SELECT (array_agg(item_id ORDER BY times_bought DESC, latest_at DESC, md5(item_id)))[:10]
         FROM recsys.interests WHERE customer_id = next_order.customer_id),
        array_agg(item_id)
    FROM next_order INNER JOIN recsys_scratch.purchases USING (customer_id, order_id)
    WHERE quantity > 0 AND EXISTS (SELECT FROM recsys.purchases WHERE customer_id = next_order.customer_id)
    GROUP BY next_order.customer_id
"""


def print_mean(label, values):
    print(f"  {label}: {values.mean():.4f} ({format_estimate(estimate_mean(values))})", flush=True)


def score_method(scratch, task, method, cases):
    """Returns the NDCG@10 of `method` for each of `cases`."""
    return compute_ndcg(fetch_predictions(scratch, task, method, cases, 10).lists, cases)


def tune_peers(scratch, validation_split):
    """Maps each peer to its fit function and its best (parameters, momentum, decay), plain and time-aware."""
    scratch.apply_split(validation_split)
    scratch.rebuild("native")
    data, cases = TrainingData(scratch.connection), fetch_cases(scratch, "personal")
    tuned_peers = {}
    for peer, (fit, grid) in PARAMETER_GRIDS.items():
        plain, time_aware = {}, {}
        for parameters in grid:
            scorer = fit(data.interests, *parameters)
            plain[parameters, 0, 0] = compute_ndcg(data.generate_lists(scorer, cases), cases).mean()
            for decay in (0, 0.5):
                lists = data.generate_lists(scorer, cases, momentum=1, decay=decay)
                time_aware[parameters, 1, decay] = compute_ndcg(lists, cases).mean()
        tuned_peers[peer] = fit, [max(scores, key=scores.get) for scores in (plain, time_aware)]
    return tuned_peers


def evaluate_next_baskets(scratch):
    rows = scratch.connection.execute(SELECT_NEXT_BASKETS).fetchall()
    cases = [Case("", 0, frozenset(row[3])) for row in rows]
    for column, label in enumerate(["buy_again", "most recently bought", "most often bought"]):
        print_mean(f"next basket, {label}", compute_ndcg([row[column] for row in rows], cases))


def evaluate_dataset(scratch, name, include_peers):
    tuned_peers = tune_peers(scratch, scratch.find_time_split(0.8, 0.9)) if include_peers else {}

    scratch.apply_split(scratch.find_time_split(0.9))
    scratch.rebuild("native")
    for task in ("personal", "cart"):
        if cases := fetch_cases(scratch, task):
            for method in ("item_to_item", "popular"):
                print_mean(f"{task} ({len(cases):,}), {method}", score_method(scratch, task, method, cases))
    if name == "journey":
        evaluate_next_baskets(scratch)

    data, cases = TrainingData(scratch.connection), fetch_cases(scratch, "personal")
    for peer, (fit, configurations) in tuned_peers.items():
        for parameters, momentum, decay in configurations:
            lists = data.generate_lists(fit(data.interests, *parameters), cases, momentum=momentum, decay=decay)
            print_mean(f"{peer} {parameters}, momentum {momentum}, history decay {decay}", compute_ndcg(lists, cases))


def main():
    options = parse_arguments(__doc__, sets=",".join(TITLES), peers=1)
    with start_temporary_server() as temp_directory:
        for name in options.sets.split(","):
            print(TITLES[name], flush=True)
            with (
                load_dataset(name, options.data_directory, temp_directory) as conninfo,
                open_scratch_database() as scratch,
            ):
                scratch.copy_from(conninfo)
                evaluate_dataset(scratch, name, options.peers)


if __name__ == "__main__":
    main()
