"""Holds out the newest tenth of the purchases, so that a performance benchmark can also score its lists."""

from recsys import Repository
from recsys.evaluation.cases import Case
from recsys.evaluation.metrics import compute_ndcg

DELETE_NEWEST_TENTH = """
    WITH deleted AS (
        DELETE FROM recsys.purchases
        WHERE purchased_at > (SELECT percentile_disc(0.9) WITHIN GROUP (ORDER BY purchased_at) FROM recsys.purchases)
        RETURNING customer_id, item_id, quantity
    )
    SELECT customer_id, array_agg(DISTINCT item_id)
    FROM deleted
    WHERE quantity > 0 AND item_id NOT IN (SELECT item_id FROM recsys.items WHERE is_charge)
        AND EXISTS (SELECT FROM recsys.purchases WHERE customer_id = deleted.customer_id)
    GROUP BY customer_id
    ORDER BY hashtext(customer_id)
    LIMIT 6000
"""
SELECT_HISTORY = "SELECT item_id FROM recsys.purchases WHERE customer_id = %(customer_id)s"
SELECT_PEER_LIST = f"""
    SELECT similar_item_id FROM {{peer}}_similar
    WHERE item_id = ANY(ARRAY({SELECT_HISTORY})) AND similar_item_id NOT IN ({SELECT_HISTORY})
        AND similar_item_id NOT IN (SELECT item_id FROM recsys.items WHERE is_charge)
    GROUP BY similar_item_id
    ORDER BY sum(score) DESC
    LIMIT 10
"""


def extract_holdout_cases(connection):
    """Deletes the newest tenth of the purchases, and returns a Case for each customer with a new item in it."""
    connection.execute("SET work_mem = '256MB'; SET jit = off")
    cases = []
    for customer_id, item_ids in connection.execute(DELETE_NEWEST_TENTH).fetchall():
        if new_item_ids := set(item_ids) - set(_fetch_item_ids(connection, SELECT_HISTORY, customer_id)):
            cases.append(Case(customer_id, 0, frozenset(new_item_ids)))
    connection.execute("VACUUM (ANALYZE) recsys.purchases")
    return cases


def score_recsys(connection, cases):
    """Returns the mean NDCG@10 of `recommend` on `cases`."""
    lists = [[row.item_id for row in Repository(connection).recommend(case.list_input)] for case in cases]
    return compute_ndcg(lists, cases).mean()


def score_peer(connection, cases, peer):
    """Returns the mean NDCG@10 on `cases` of the table that the pipeline of `peer` wrote."""
    connection.execute(f"ANALYZE {peer}_similar")
    lists = [_fetch_item_ids(connection, SELECT_PEER_LIST.format(peer=peer), case.list_input) for case in cases]
    return compute_ndcg(lists, cases).mean()


def _fetch_item_ids(connection, statement, customer_id):
    return [item_id for (item_id,) in connection.execute(statement, {"customer_id": customer_id})]
