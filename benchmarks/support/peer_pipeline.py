"""Builds lists with a peer library, in its own process: COPY out, fit, COPY back, CREATE INDEX."""

import subprocess
import sys
import warnings

import numpy as np
import pyarrow as arrow
from pyarrow import csv
from scipy import sparse
lazy import similaripy
lazy from implicit.nearest_neighbours import CosineRecommender

NEIGHBOUR_COUNT = 100
BASKET_KEYS = {"similar": "coalesce(customer_id, 'guest ' || order_id)", "together": "order_id"}


def fit_implicit(matrix):
    model = CosineRecommender(K=NEIGHBOUR_COUNT + 1)
    with warnings.catch_warnings(action="ignore"):  # implicit warns about the sparse format of its own weighting.
        model.fit(matrix, show_progress=False)
    return model.similarity.tocoo()


def fit_similaripy(matrix):
    return similaripy.cosine(matrix.T.tocsr(), k=NEIGHBOUR_COUNT + 1, verbose=False, format_output="coo")


PEERS = {"implicit": fit_implicit, "similaripy": fit_similaripy}


def read_matrix(psql, basket_key):
    """Returns a binary baskets x items matrix and the item ids. `basket_key` is an SQL expression."""
    select = f"SELECT {basket_key}, item_id FROM recsys.purchases WHERE quantity > 0 AND {basket_key} IS NOT NULL"
    with subprocess.Popen([*psql, "-c", f"COPY ({select}) TO STDOUT CSV"], stdout=subprocess.PIPE) as copy:
        names = ["basket", "item"]
        as_text = csv.ConvertOptions(column_types=dict.fromkeys(names, arrow.string()))
        table = csv.read_csv(copy.stdout, csv.ReadOptions(column_names=names), convert_options=as_text)
    baskets, items = (column.combine_chunks().dictionary_encode() for column in table.columns)
    matrix = sparse.csr_matrix((np.ones(len(items)), (baskets.indices.to_numpy(), items.indices.to_numpy())))
    matrix.data[:] = 1
    return matrix, items.dictionary


def write_lists(psql, table, pairs, items):
    mask = (pairs.row != pairs.col) & (pairs.data > 0)
    columns = [items.take(pairs.row[mask]), items.take(pairs.col[mask]), pairs.data[mask].astype(np.float32)]
    statements = [
        f"DROP TABLE IF EXISTS {table}",
        f'CREATE TABLE {table} (item_id text COLLATE "C", similar_item_id text COLLATE "C", score real)',
        f"COPY {table} FROM STDIN CSV HEADER",
        f"CREATE INDEX ON {table} (item_id, similar_item_id)",
    ]
    with subprocess.Popen(
        [*psql, "-1", *(f"--command={statement}" for statement in statements)], stdin=subprocess.PIPE
    ) as copy:
        csv.write_csv(arrow.table(columns, ["item_id", "similar_item_id", "score"]), copy.stdin)
    if copy.returncode:
        sys.exit(copy.returncode)


def main(psql_path, conninfo, peer, *list_kinds):
    # psql gives the fastest COPY available to a Python program.
    psql = [psql_path, "-Xq", "-v", "ON_ERROR_STOP=1", "-d", conninfo, "-c", "SET client_min_messages = warning"]
    for kind in list_kinds:
        matrix, items = read_matrix(psql, BASKET_KEYS[kind])
        write_lists(psql, f"{peer}_{kind}", PEERS[peer](matrix), items)


if __name__ == "__main__":
    main(*sys.argv[1:])
