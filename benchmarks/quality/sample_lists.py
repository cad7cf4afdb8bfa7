"""Writes a shuffled sample of lists for a judge to label, and a key that gives each list's data set and stratum."""

import json
import subprocess
from hashlib import md5
from pathlib import Path

from benchmarks.support.datasets import load_dataset
from benchmarks.support.harness import RECSYS, measure_rebuild, parse_arguments, start_temporary_server
from recsys.database import connect, resolve_conninfo

PRODUCT_PURCHASES = (
    "recsys.purchases INNER JOIN recsys.items USING (item_id) WHERE quantity > 0 AND is_charge IS NOT TRUE"
)
# Each query returns a sampling key, the argument of the list function, and the item ids to show as context.
STRATA = {
    "popular item": "SELECT item_id, item_id, ARRAY[item_id] FROM recsys.item_stats WHERE buyers >= 50",
    "rare item": "SELECT item_id, item_id, ARRAY[item_id] FROM recsys.item_stats WHERE buyers BETWEEN 2 AND 8",
    "cart": f"""
        SELECT order_id, array_agg(DISTINCT item_id), array_agg(DISTINCT item_id) FROM {PRODUCT_PURCHASES}
        GROUP BY order_id HAVING count(*) BETWEEN 2 AND 4
    """,
    "customer": f"""
        SELECT customer_id, customer_id, (array_agg(item_id ORDER BY purchased_at DESC, item_id))[:30]
        FROM {PRODUCT_PURCHASES} AND customer_id IS NOT NULL
        GROUP BY customer_id
    """,
}
FUNCTIONS_BY_STRATUM = {"cart": ["for_cart"], "customer": ["recommend"]}
# The median, over customers, of the largest number of rows in a list that share their first reason.
SELECT_MAX_ROWS_PER_REASON = """
    SELECT percentile_disc(0.5) WITHIN GROUP (ORDER BY (
        SELECT count(*) FROM recsys.recommend(customer_id) WHERE because <> '{}'
        GROUP BY because[1] ORDER BY 1 DESC LIMIT 1
    ))
    FROM (SELECT DISTINCT customer_id FROM recsys.purchases WHERE customer_id IS NOT NULL) AS customers
"""


def sample_lists(dataset, conninfo, salt):
    """Yields (text, key) for ten lists of each stratum, chosen by a hash with `salt`."""
    with connect(conninfo) as connection:
        titles = dict(connection.execute("SELECT item_id, coalesce(title, item_id) FROM recsys.items").fetchall())
        [(row_count,)] = connection.execute(SELECT_MAX_ROWS_PER_REASON)
        print(f"{dataset}: one item is the first reason for {row_count} of the median customer's ten rows")
        for stratum, candidates in STRATA.items():
            functions = FUNCTIONS_BY_STRATUM.get(stratum, ["similar_to", "bought_together"])
            statement = f"SELECT * FROM ({candidates}) AS cases (key) ORDER BY md5(key || %s) LIMIT 10"
            for index, (_, argument, context_ids) in enumerate(connection.execute(statement, [salt]).fetchall()):
                function = functions[index % len(functions)]
                rows = connection.execute(f"SELECT item_id FROM recsys.{function}(%s, n => 5)", [argument])
                context = " | ".join(titles.get(item_id, item_id) for item_id in context_ids)
                result = " | ".join(titles.get(item_id, item_id) for (item_id,) in rows)
                yield f"{dataset}, {function}\n  Given: {context}\n  List: {result}", (dataset, stratum)


def main():
    options = parse_arguments(__doc__, out="lists", salt="")
    with start_temporary_server() as temp_directory:
        subprocess.run([*RECSYS, "demo"], check=True, stdout=subprocess.DEVNULL)
        lists = list(sample_lists("grocer", resolve_conninfo("local:demo"), options.salt))
        with load_dataset("retail", options.data_directory, temp_directory) as conninfo:
            measure_rebuild(conninfo)
            lists += sample_lists("gift shop", conninfo, options.salt)
    lists.sort(key=lambda entry: md5(repr(entry).encode()).digest())
    Path(f"{options.out}.txt").write_text("".join(f"{n}. {text}\n" for n, (text, _) in enumerate(lists, 1)))
    Path(f"{options.out}-key.json").write_text(json.dumps({n: key for n, (_, key) in enumerate(lists, 1)}))


if __name__ == "__main__":
    main()
