"""Replays Online Retail's last month day by day, and compares daily refreshes with daily rebuilds."""

from collections import Counter

from benchmarks.support.datasets import load_dataset
from benchmarks.support.harness import parse_arguments, start_temporary_server
from recsys import Repository
from recsys.database import connect
from recsys.evaluation.cases import Case
from recsys.evaluation.metrics import compute_ndcg, estimate_mean
from recsys.evaluation.report import format_estimate

SELECT_CASES = """
    SELECT customer_id, array_agg(DISTINCT item_id)
    FROM last_month
    WHERE purchased_at::date = %s AND quantity > 0
        AND item_id NOT IN (SELECT item_id FROM recsys.items WHERE is_charge)
        AND EXISTS (SELECT FROM recsys.purchases AS past WHERE past.customer_id = last_month.customer_id)
        AND NOT EXISTS (
            SELECT FROM recsys.purchases AS past
            WHERE (past.customer_id, past.item_id) = (last_month.customer_id, last_month.item_id)
        )
    GROUP BY customer_id
    ORDER BY customer_id
"""
INSERT_DAY = """
    INSERT INTO recsys.purchases (customer_id, item_id, order_id, quantity, purchased_at, source, amount)
    SELECT customer_id, item_id, order_id, quantity, purchased_at, source, amount FROM last_month
    WHERE purchased_at::date = %s
"""
SELECT_DRIFT = """
    SELECT
        count(refreshed.score)::float / count(*),
        percentile_cont(ARRAY[0.5, 0.95]) WITHIN GROUP (ORDER BY abs(refreshed.score / rebuilt.score - 1)),
        percentile_cont(ARRAY[0.5, 0.95]) WITHIN GROUP (ORDER BY abs(refreshed.trend / rebuilt.trend - 1))
    FROM (SELECT *, rank() OVER (PARTITION BY item_id ORDER BY score DESC) FROM {rebuilt}) AS rebuilt
    LEFT JOIN {refreshed} AS refreshed USING (item_id, similar_item_id)
    WHERE rank <= 10
"""


def simulate_days(connection, days, method):
    """Returns the NDCG@10 of each visit. `method` is the Repository method to call after each day, or None."""
    repository, lists, cases, build_counts = Repository(connection), [], [], Counter()
    connection.execute("DELETE FROM recsys.purchases WHERE purchased_at >= %s", [days[0]])
    repository.rebuild()
    for day in days:
        for customer, relevant_item_ids in connection.execute(SELECT_CASES, [day]).fetchall():
            lists.append([row.item_id for row in repository.recommend(customer)])
            cases.append(Case(customer, 0, frozenset(relevant_item_ids)))
        connection.execute(INSERT_DAY, [day])
        if build := getattr(repository, method)() if method else None:
            build_counts[build.kind] += 1
        if day in (days[0], days[-1]):
            connection.execute(f"CREATE TABLE {get_snapshot_table(method, day)} AS TABLE recsys.similar_items")
    ndcg = compute_ndcg(lists, cases)
    print(
        f"{method or 'neither'}: NDCG@10 {ndcg.mean():.4f} on {len(cases):,} visits; builds: {dict(build_counts)}",
        flush=True,
    )
    return ndcg


def get_snapshot_table(method, day):
    return f"after_{method}_{day:%m%d}"


def main():
    options = parse_arguments(__doc__)
    with (
        start_temporary_server() as temp_directory,
        load_dataset("retail", options.data_directory, temp_directory) as conninfo,
        connect(conninfo) as connection,
    ):
        connection.execute("""
            UPDATE recsys.settings SET order_pairs = FALSE;
            CREATE TABLE last_month AS SELECT * FROM recsys.purchases
            WHERE purchased_at::date > (SELECT max(purchased_at)::date - 30 FROM recsys.purchases)
        """)
        days = [day for (day,) in connection.execute("SELECT DISTINCT purchased_at::date FROM last_month ORDER BY 1")]
        _, refreshed, rebuilt = (simulate_days(connection, days, method) for method in (None, "refresh", "rebuild"))
        difference = format_estimate(estimate_mean((refreshed - rebuilt) / rebuilt.mean()))
        print(f"Refreshes reach {refreshed.mean() / rebuilt.mean():.3f} of rebuilds; the difference is {difference}")

        for day in (days[0], days[-1]):
            statement = SELECT_DRIFT.format(
                rebuilt=get_snapshot_table("rebuild", day), refreshed=get_snapshot_table("refresh", day)
            )
            overlap, score_errors, trend_errors = connection.execute(statement).fetchone()
            print(f"By {day}, {overlap:.1%} of a rebuild's top ten are in the refreshed lists.")
            print("  Relative error of score: median {:.1%}, p95 {:.1%}".format(*score_errors))
            print("  Relative error of trend: median {:.1%}, p95 {:.1%}".format(*trend_errors))


if __name__ == "__main__":
    main()
