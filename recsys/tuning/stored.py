"""Reads and writes the ranking weights and the item embeddings."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress

from psycopg.types.json import Jsonb

from recsys.database import Connection, fetch_row, set_safe_search_path
from recsys.errors import RecsysError
from recsys.resources import load_queries
from recsys.settings import update_settings
lazy from recsys.tuning.embeddings import compute_embeddings

query = load_queries(__file__)

type Weights = dict[str, float]  # By signal name.


def read_weights(connection: Connection) -> Weights:
    """Returns the stored weights, or none if the setting `tuned` is false."""
    return dict(connection.execute(query("read_weights")).fetchall())


def require_write_access(connection: Connection) -> None:
    """Raises RecsysError unless `connection` may run `store_tuning`."""
    if not fetch_row(connection, query("can_write")).can_write:
        raise RecsysError("--apply requires the role that owns the schema recsys, on a server that is not read-only.")


def store_tuning(connection: Connection, weights: Weights, min_shared: int | None = None) -> None:
    """Stores `weights`, recomputed embeddings and, if given, `min_shared`. Empty `weights` remove the tuning.

    Call it outside a transaction, which would be idle while the embeddings are computed.
    """
    with _replace_embeddings(connection, min_shared, is_tuned=bool(weights)):
        if min_shared:
            update_settings(connection, {"min_shared": str(min_shared)})
        store_weights(connection, weights)


def refresh_stale_embeddings(connection: Connection) -> None:
    """Recomputes the embeddings if a customer was erased since they were stored. Call it outside a transaction.

    Does nothing without write access or the extra "evaluate". `recsys.problems()` then reports them as stale.
    """
    can_write = fetch_row(connection, query("can_write")).can_write
    if can_write and fetch_row(connection, query("has_stale_embeddings")).is_stale:
        with suppress(ModuleNotFoundError), _replace_embeddings(connection):
            connection.execute(query("publish_signals"))


def store_weights(connection: Connection, weights: Weights) -> None:
    """Replaces the stored weights with `weights`, and keeps the embeddings."""
    connection.execute(query("store_weights"), {"weights": Jsonb(weights)})


@contextmanager
def _replace_embeddings(connection: Connection, min_shared: int | None = None, is_tuned: bool = True) -> Iterator[None]:
    """Stores new embeddings, or none unless `is_tuned`, and runs the block in the same transaction."""
    # The checksum is read before the rows, so that an erasure in between makes the result stale.
    state = fetch_row(connection, query("read_training_state"))
    threshold = min_shared or state.min_shared
    embeddings = compute_embeddings(connection, threshold) if is_tuned else []
    with connection.transaction():
        set_safe_search_path(connection)
        connection.execute(query("clear_embeddings"))
        with connection.cursor().copy(query("copy_embeddings")) as copy:
            for embedding in embeddings:
                for item_id in embedding.item_ids:
                    copy.write_row((item_id, threshold, embedding.vector, state.erasure_checksum))
        yield
