"""psycopg pools. Their `conninfo` and `kwargs` may be callables, and async ones in an async pool."""

from inspect import isawaitable
from typing import Any

from psycopg.conninfo import make_conninfo
from psycopg_pool import AsyncConnectionPool, ConnectionPool

from recsys.client.adapters import psycopg_adapter
from recsys.client.sql_method import Call, Rows
from recsys.database import filter_libpq_options


def execute(db: ConnectionPool[Any], call: Call[Any]) -> Rows:
    with db.connection() as connection:
        return psycopg_adapter.execute(connection, call)


async def execute_async(db: AsyncConnectionPool[Any], call: Call[Any]) -> Rows:
    async with db.connection() as connection:
        return await psycopg_adapter.execute_async(connection, call)


def get_conninfo(db: ConnectionPool[Any]) -> str:
    return _merge_conninfo(_resolve_setting(db.conninfo), _resolve_setting(db.kwargs))


async def get_conninfo_async(db: AsyncConnectionPool[Any]) -> str:
    settings = map(_resolve_setting, (db.conninfo, db.kwargs))
    return _merge_conninfo(*[await setting if isawaitable(setting) else setting for setting in settings])


def _resolve_setting(setting: Any) -> Any:
    return setting() if callable(setting) else setting


def _merge_conninfo(conninfo: str | None, kwargs: dict[str, Any] | None) -> str:
    return make_conninfo(conninfo or "", **filter_libpq_options(kwargs or {}))
