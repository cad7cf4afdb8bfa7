"""Baseline models from other libraries, trained on the same interests as recsys.

Each fit function returns a scorer, which maps a customers x items matrix of histories to a dense matrix of scores.
"""

import warnings

import numpy as np
from scipy import linalg, sparse
from threadpoolctl import threadpool_limits
lazy from implicit import als, nearest_neighbours


class TrainingData:
    """recsys.interests as sparse customers x items matrices."""

    def __init__(self, connection):
        rows = connection.execute("""
            SELECT coalesce(customer_id, guest), item_id, interest,
                dense_rank() OVER (PARTITION BY customer_id, guest, interest = 0 ORDER BY latest_at DESC NULLS LAST)
            FROM recsys.interests
        """)
        customer_ids, item_ids, interests, recency_ranks = zip(*rows.fetchall(), strict=True)
        self.customer_ids, row_indexes = np.unique(customer_ids, return_inverse=True)
        self.item_ids, column_indexes = np.unique(item_ids, return_inverse=True)
        coordinates = row_indexes, column_indexes
        self.in_history = sparse.csr_matrix((np.ones(len(item_ids), bool), coordinates))
        self.interests = sparse.csr_matrix((np.maximum(interests, 0).astype(np.float32), coordinates))
        self.interests.eliminate_zeros()
        self.recency_ranks = sparse.csr_matrix((np.array(recency_ranks, np.float32), coordinates))
        momentum_by_item = dict(connection.execute("SELECT item_id, momentum FROM recsys.item_stats").fetchall())
        self.item_momentum = np.array([momentum_by_item.get(item_id, 1) for item_id in self.item_ids], np.float32)
        charges = connection.execute("SELECT item_id FROM recsys.items WHERE is_charge")
        self.is_charge = np.isin(self.item_ids, [item_id for (item_id,) in charges])

    def generate_lists(self, scorer, cases, n=10, momentum=0, decay=0):
        """Returns the top `n` new items for each case. `momentum` and `decay` act as momentum and history_decay do."""
        lists, rows = [], np.searchsorted(self.customer_ids, [case.list_input for case in cases])
        for batch in np.array_split(rows, max(len(rows) // 500, 1)):
            histories = self.interests[batch]
            if decay:
                histories = histories.multiply(self.recency_ranks[batch].power(-decay))
            scores = scorer(histories.tocsr()) * self.item_momentum**momentum
            scores[self.in_history[batch].toarray() | self.is_charge] = -np.inf
            top_columns = np.argpartition(-scores, n)[:, :n]
            order = np.argsort(-np.take_along_axis(scores, top_columns, 1))
            lists += self.item_ids[np.take_along_axis(top_columns, order, 1)].tolist()
        return lists


def fit_knn(interests, weighting, neighbour_count):
    """Item kNN. `weighting` is "Cosine", "BM25" or "TFIDF"."""
    model = getattr(nearest_neighbours, f"{weighting}Recommender")(K=neighbour_count)
    with warnings.catch_warnings(action="ignore"):  # implicit warns about the sparse format of its own weighting.
        model.fit(interests.astype(float), show_progress=False)
    return lambda histories: (histories @ model.similarity).toarray()


def fit_als(interests, factor_count, regularization, alpha):
    """Matrix factorization by alternating least squares."""
    with threadpool_limits(1, "blas"):
        model = als.AlternatingLeastSquares(factor_count, regularization, alpha, random_state=0)
        model.fit(interests, show_progress=False)
    return lambda histories: model.recalculate_user(np.arange(histories.shape[0]), histories) @ model.item_factors.T


def fit_ease(interests, l2_coefficient):
    """EASE (Steck, 2019). With fewer customers than items, it inverts the smaller Gram matrix, for the same result."""

    def compute_regularized_inverse(gram):
        gram = gram.toarray()
        gram[np.diag_indices_from(gram)] += l2_coefficient
        return linalg.inv(gram, overwrite_a=True, check_finite=False, assume_a="pos")

    if interests.shape[0] < interests.shape[1]:
        projection = np.ascontiguousarray((interests.T @ compute_regularized_inverse(interests @ interests.T)).T)
        diagonal = (1 - np.asarray(interests.multiply(projection).sum(axis=0)).ravel()) / l2_coefficient
        return lambda histories: (histories @ interests.T).toarray() @ projection / l2_coefficient / diagonal
    precision = np.ascontiguousarray(compute_regularized_inverse(interests.T @ interests))
    return lambda histories: -(histories @ precision) / np.diag(precision)


PARAMETER_GRIDS = {
    "implicit kNN": (fit_knn, [(weighting, k) for weighting in ("Cosine", "BM25", "TFIDF") for k in (20, 100)]),
    "implicit ALS": (fit_als, [(16, 10, 1), (32, 30, 2), (64, 0.01, 1), (64, 100, 10), (128, 30, 10)]),
    "EASE": (fit_ease, [(50,), (500,), (5000,)]),
}
