"""Item embeddings: the leading eigenvectors of the co-purchase matrix plus the content similarity matrix."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from scipy.sparse.linalg import aslinearoperator
from sklearn.feature_extraction.text import TfidfVectorizer

from recsys.database import Connection, fetch_row, fetch_rows, set_safe_search_path
from recsys.resources import load_queries

query = load_queries(__file__)

_DIMENSIONS = 64  # Must match embedding_sum in sql/fragments.sql.
_CONTENT_WEIGHT = 0.2
# These bound time and memory. A product beyond them has no embedding, and keeps its untuned rank.
_MAX_INTERACTIONS = 3_000_000
_MAX_PRODUCTS = 50_000
_MAX_PAIRS = 64_000_000


@dataclass(frozen=True)
class Embedding:
    """The vector of one product, which all its `item_ids` share."""

    item_ids: list[str]
    vector: list[float]


def compute_embeddings(connection: Connection, min_shared: int) -> list[Embedding]:
    """Computes embeddings from the current rows, ignoring pairs with fewer than `min_shared` buyers."""
    with connection.transaction():
        set_safe_search_path(connection)
        connection.execute(query("configure_transaction"))
        interaction_count = fetch_row(connection, query("count_interactions")).interaction_count
        limits = {"sample_modulus": 1 + interaction_count // _MAX_INTERACTIONS, "max_products": _MAX_PRODUCTS}
        products = fetch_rows(connection, query("product_interests"), min_shared=min_shared, **limits)
    if len(products) < 4:
        return []

    interests = _build_interest_matrix(products)
    while min(interests.shape[0] ** 2, np.sum(np.bincount(interests.indices) ** 2)) > _MAX_PAIRS:
        interests = interests[: int(0.9 * interests.shape[0])]
    products = products[: interests.shape[0]]

    # Unscaled, best sellers dominate every dimension. Scaled by buyer count with no shrinkage, rare items do.
    buyer_counts = np.diff(interests.indptr)
    scale = (buyer_counts + np.median(np.repeat(buyer_counts, buyer_counts)) / 4) ** -0.5
    co_purchases = aslinearoperator(_build_co_purchase_matrix(_apply_row_scale(interests, scale), min_shared))
    content = aslinearoperator(_apply_row_scale(_build_content_matrix(products), scale * np.sqrt(buyer_counts)))
    eigenvalues, _ = _compute_top_eigenpairs(co_purchases, 2)
    similarity = co_purchases + _CONTENT_WEIGHT * eigenvalues[1] * content @ content.T
    # With nearly as many dimensions as products, all embeddings would be orthogonal.
    dimensions = np.clip(len(products) // 10, 2, _DIMENSIONS)
    eigenvalues, vectors = _compute_top_eigenpairs(similarity, dimensions + 1)

    # The first eigenvector encodes popularity, and those with near-zero eigenvalues are rounding noise.
    vectors = (vectors * (eigenvalues > 1e-4 * eigenvalues[0]))[:, 1:]
    vectors = np.pad(vectors, [(0, 0), (0, _DIMENSIONS - vectors.shape[1])]).astype(float).round(6)
    return [Embedding(product.item_ids, vector) for product, vector in zip(products, vectors.tolist(), strict=True)]


def _build_interest_matrix(products: list[Any]) -> Any:
    """Returns a products x buyers matrix. A buyer's weight decreases with their total interest."""
    _, columns = np.unique(np.concatenate([product.buyers for product in products]), return_inverse=True)
    rows = np.repeat(np.arange(len(products)), [len(product.buyers) for product in products])
    interests = np.concatenate([product.interests for product in products])
    weights = (np.bincount(columns, interests) + 10) ** -0.4
    return sparse.csr_array((interests * weights[columns], (rows.astype(np.int32), columns.astype(np.int32))))


def _build_co_purchase_matrix(interests: Any, min_shared: int) -> Any:
    """Drops the pairs below `min_shared` block by block, so that the unfiltered matrix is never in memory."""
    by_buyer = interests.T.tocsr()
    blocks = (interests[start : start + 1000] for start in range(0, interests.shape[0], 1000))
    return sparse.vstack(
        [(block @ by_buyer) * (block.sign() @ by_buyer.sign() >= min_shared) for block in blocks], format="csr"
    )


def _build_content_matrix(products: list[Any]) -> Any:
    """Returns TF-IDF over words, tags, categories and creators, with frequent features scaled down."""
    if not any(product.features for product in products):
        return sparse.csr_array((len(products), 1))
    features = sparse.csr_array(TfidfVectorizer(analyzer=list).fit_transform(product.features for product in products))
    return features * (features.power(2).sum(axis=0) + 10) ** -0.5


def _apply_row_scale(matrix: Any, scale: NDArray[np.float64]) -> Any:
    return sparse.csr_array(matrix * scale[:, None], dtype=np.float32)


def _compute_top_eigenpairs(matrix: Any, count: int) -> tuple[Any, Any]:
    """Approximates them by subspace iteration. An exact solver is slower, and predicts no better."""
    basis = np.random.default_rng(0).standard_normal((matrix.shape[0], count + 16), np.float32)
    for _ in range(6):
        basis = np.linalg.qr(matrix @ basis).Q
    eigenvalues, eigenvectors = np.linalg.eigh(basis.T @ (matrix @ basis))
    return eigenvalues[::-1][:count], basis @ eigenvectors[:, ::-1][:, :count]
