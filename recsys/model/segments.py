"""Builds the segments of the cluster method, optionally on reduced dimensions."""

lazy from scipy.sparse import csr_matrix
lazy from sklearn.decomposition import TruncatedSVD
lazy from sklearn.preprocessing import normalize

from recsys.database import Connection, fetch_row
from recsys.errors import require_extra
from recsys.resources import load_queries

query = load_queries(__file__)


@require_extra("evaluate")
def require_svd_libraries() -> None:
    """Raises unless SciPy and scikit-learn are installed, by resolving their lazy imports."""
    _ = csr_matrix, TruncatedSVD


def store_customer_vectors(connection: Connection) -> None:
    """Stores the snapshot of customer vectors that the user_based method reads."""
    connection.execute(query("store_customer_vectors"))


def build_segments(connection: Connection, segments: int = 50, dimensions: int | None = None) -> int:
    """Clusters customers into at most `segments`, on `dimensions` SVD components if given. Returns their number."""
    with connection.transaction():
        is_staged = dimensions is not None and _stage_reduced_vectors(connection, dimensions)
        row = fetch_row(connection, query("build_segments"), segments=segments, features_are_staged=is_staged)
    return int(row.segments)


def _stage_reduced_vectors(connection: Connection, dimensions: int) -> bool:
    """Returns False, and stages nothing, if the vectors have no more than `dimensions` dimensions already."""
    customer_indexes: dict[str, int] = {}
    item_indexes: dict[str, int] = {}
    rows, columns, components = [], [], []
    for customer_id, item_id, component in connection.cursor().stream(query("read_vectors")):
        rows.append(customer_indexes.setdefault(customer_id, len(customer_indexes)))
        columns.append(item_indexes.setdefault(item_id, len(item_indexes)))
        components.append(component)
    if dimensions >= min(len(item_indexes), len(customer_indexes)):
        return False

    reduced = TruncatedSVD(dimensions, random_state=0).fit_transform(csr_matrix((components, (rows, columns))))
    with connection.cursor().copy("COPY recsys._staged_features (customer_id, feature, component) FROM STDIN") as copy:
        for customer_id, vector in zip(customer_indexes, normalize(reduced).tolist(), strict=True):
            for dimension, component in enumerate(vector):
                copy.write_row((customer_id, dimension, component))
    return True
