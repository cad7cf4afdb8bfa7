"""Calls the procedures of sql/sync, which commit after each step and so need an autocommit connection."""

from collections.abc import Mapping

from recsys.database import Connection, connect, fetch_rows
from recsys.errors import NothingToDoError
from recsys.resources import load_queries
from recsys.results import Sync, build_from_row
from recsys.schema.revision import require_current_schema

query = load_queries(__file__)

KINDS = ("purchases", "items", "ratings")


def connect_sources(connection: Connection, sources: Mapping[str, str | None], *, force: bool = False) -> list[Sync]:
    """Register and copy `sources`: a view, table or SELECT for each kind. `force` accepts a nearly empty source."""
    require_current_schema(connection)
    connection.execute(query("connect_sources"), dict.fromkeys(KINDS) | dict(sources) | {"force": force})
    return _fetch_sync_results(connection)


def sync(conninfo: str, *, full: bool = False, force: bool = False) -> list[Sync]:
    """Copy the sources' changes. `full` compares all rows, and `force` accepts a nearly empty source."""
    with connect(conninfo) as connection:
        require_current_schema(connection)
        if fetch_rows(connection, query("detect_standby")):
            raise NothingToDoError("This server is a standby, so nothing was done. Its rows come from the primary.")
        connection.execute(query("sync"), {"is_full": full, "force": force})
        return _fetch_sync_results(connection)


def disconnect(connection: Connection) -> None:
    """Unregister all sources, and keep the copied rows."""
    connection.execute(query("disconnect"))


def _fetch_sync_results(connection: Connection) -> list[Sync]:
    return [build_from_row(Sync, row) for row in fetch_rows(connection, query("list_sync_results"))]
