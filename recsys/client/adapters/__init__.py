"""Selects the adapter module for a database handle, by the handle's type.

An adapter is imported on first use. It defines these functions, and `_async` forms if its driver has any:
- `execute(db, call)` returns the rows. After an error, the caller's transaction is still usable and can commit.
- `get_conninfo(db)` returns a libpq connection string, for jobs that open their own connections.
"""

from importlib import import_module
from types import ModuleType
from typing import Any, Protocol

import psycopg
lazy import psycopg_pool
lazy import sqlalchemy
lazy from sqlalchemy import orm
lazy from sqlalchemy.ext import asyncio

from recsys.client.sql_method import Call


class DbapiConnection(Protocol):
    """A Django or psycopg2 connection. Those packages may not be installed."""

    def cursor(self) -> Any: ...


type Handle = (
    psycopg.Connection[Any]
    | psycopg_pool.ConnectionPool[Any]
    | sqlalchemy.Engine
    | sqlalchemy.Connection
    | orm.Session
    | orm.scoped_session[Any]
    | orm.sessionmaker[Any]
    | DbapiConnection
)
type AsyncHandle = (
    psycopg.AsyncConnection[Any]
    | psycopg_pool.AsyncConnectionPool[Any]
    | asyncio.AsyncEngine
    | asyncio.AsyncConnection
    | asyncio.AsyncSession
    | asyncio.async_scoped_session[Any]
    | asyncio.async_sessionmaker[Any]
)

# Class names by top-level package. The adapter of a package is the module PACKAGE_adapter.
_SYNC_CLASSES = {
    "psycopg": ["Connection"],
    "psycopg_pool": ["ConnectionPool"],
    "psycopg2": ["connection"],
    "sqlalchemy": ["Engine", "Connection", "Session", "scoped_session", "sessionmaker"],
    "django": ["BaseDatabaseWrapper", "ConnectionProxy"],
}
_ASYNC_CLASSES = {
    "psycopg": ["AsyncConnection"],
    "psycopg_pool": ["AsyncConnectionPool"],
    "sqlalchemy": ["AsyncEngine", "AsyncConnection", "AsyncSession", "async_scoped_session", "async_sessionmaker"],
}


def load_adapter(db: object, *, is_async: bool = False) -> ModuleType:
    """Returns the adapter module for `db`. Raises TypeError if `db` is unsupported, or does not match `is_async`."""
    classes = _ASYNC_CLASSES if is_async else _SYNC_CLASSES
    for base in db.__class__.__mro__:  # The proxies of tracing libraries forward __class__, but not type().
        package = base.__module__.partition(".")[0]
        if base.__name__ in classes.get(package, ()):
            return import_module(f"{__name__}.{package}_adapter")
    supported = "; ".join(f"{package}'s {', '.join(names)}" for package, names in classes.items())
    raise TypeError(f"db must be a URL or one of: {supported}. Got {type(db).__module__}.{type(db).__name__}.")


async def execute_async(db: AsyncHandle, call: Call[Any]) -> Any:
    """Executes `call` on `db`, and returns its rows."""
    return await load_adapter(db, is_async=True).execute_async(db, call)
