"""SQLAlchemy engines, connections, sessions and session factories."""

import re
from contextlib import nullcontext
from functools import lru_cache
from typing import Any

from psycopg.conninfo import conninfo_to_dict
from sqlalchemy import Connection, Engine, TextClause, create_engine, text
lazy from sqlalchemy.ext.asyncio import AsyncEngine, AsyncSession, async_scoped_session, async_sessionmaker
lazy from sqlalchemy.orm import Session, scoped_session, sessionmaker

from recsys.client.adapters import psycopg_adapter
from recsys.client.adapters.dbapi import needs_savepoint, translate_errors
from recsys.client.sql_method import Call, Rows
from recsys.database import convert_sqlalchemy_url
from recsys.errors import RecsysError
lazy from recsys.client.adapters import psycopg2_adapter


def execute(db: Any, call: Call[Any]) -> Rows:
    if isinstance(db, Engine):
        with db.begin() as connection:
            return _fetch_rows(connection, call)
    if isinstance(db, sessionmaker):
        with db.begin() as session:
            return _fetch_rows(session.connection(), call)
    if isinstance(db, scoped_session):
        db = db()
    if isinstance(db, Session):
        db._autoflush()  # Unlike flush(), it respects no_autoflush and is allowed inside flush event hooks.
        db = db.connection()
    with db.begin_nested() if needs_savepoint(db.connection.dbapi_connection) else nullcontext():
        return _fetch_rows(db, call)


async def execute_async(db: Any, call: Call[Any]) -> Any:
    if isinstance(db, AsyncEngine):
        async with db.begin() as connection:
            return await connection.run_sync(_fetch_rows, call)
    if isinstance(db, async_sessionmaker):
        async with db.begin() as session:
            return await session.run_sync(execute, call)
    return await (db() if isinstance(db, async_scoped_session) else db).run_sync(execute, call)


def get_conninfo(db: Any) -> str:
    """Uses the engine's URL if that determines the database, and otherwise the parameters of an open connection."""
    if isinstance(db, Engine | sessionmaker):
        with Session(db) if isinstance(db, Engine) else db() as session:
            return get_conninfo(session)
    engine = db.engine if isinstance(db, Connection) else db.get_bind().engine
    conninfo = convert_sqlalchemy_url(engine.url)
    # SQLAlchemy has no public way to detect creator=. The default creator is a closure inside create_engine.
    has_default_creator = getattr(engine.pool._creator, "__module__", None) == create_engine.__module__
    if has_default_creator and "dbname" in conninfo_to_dict(conninfo):
        return conninfo
    if engine.driver not in ("psycopg", "psycopg2"):
        raise RecsysError(
            f"Cannot determine the database: this {engine.driver} engine has creator=, or no database in its URL. "
            "Call rebuild, refresh and sync on a repository that is created from the database's URL."
        )
    connection: Any = db if isinstance(db, Connection) else db.connection()
    read_conninfo = psycopg_adapter.get_conninfo if engine.driver == "psycopg" else psycopg2_adapter.get_conninfo
    return read_conninfo(connection.connection.driver_connection)


async def get_conninfo_async(db: Any) -> Any:
    if isinstance(db, AsyncEngine | async_sessionmaker):
        async with AsyncSession(db) if isinstance(db, AsyncEngine) else db() as session:
            return await session.run_sync(get_conninfo)
    return await (db() if isinstance(db, async_scoped_session) else db).run_sync(get_conninfo)


def _fetch_rows(connection: Connection, call: Call[Any]) -> Rows:
    with translate_errors():
        result = connection.execute(_to_text_clause(call.statement), call.parameters)
        return list(result) if result.returns_rows else []


@lru_cache(maxsize=500)
def _to_text_clause(statement: str) -> TextClause:
    return text(re.sub(r"%\((\w+)\)s", r"(:\1)", statement))
