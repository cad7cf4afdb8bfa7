"""psycopg connections.

A call inside a transaction runs in a savepoint. A call that starts the transaction rolls it back on error.
It uses its own cursor, to ignore the connection's factories, and no prepared statement, for PgBouncer.
"""

from contextlib import nullcontext
from typing import Any

from psycopg import AsyncConnection, AsyncCursor, BaseConnection, Connection, Cursor
from psycopg.conninfo import make_conninfo
from psycopg.pq import TransactionStatus
from psycopg.rows import namedtuple_row

from recsys.client.adapters.dbapi import translate_errors
from recsys.client.sql_method import Call, Rows


def execute(db: Connection[Any], call: Call[Any]) -> Rows:
    _sync_pipeline(db)
    initial_status = db.pgconn.transaction_status
    try:
        with translate_errors(), db.transaction() if initial_status == TransactionStatus.INTRANS else nullcontext():
            cursor = Cursor(db, row_factory=namedtuple_row)
            cursor.execute(call.statement, call.parameters, prepare=False)
            _sync_pipeline(db)
            return cursor.fetchall() if cursor.description else []
    finally:
        if initial_status == TransactionStatus.IDLE and db.pgconn.transaction_status == TransactionStatus.INERROR:
            db.rollback()


async def execute_async(db: AsyncConnection[Any], call: Call[Any]) -> Rows:
    await _sync_pipeline_async(db)
    initial_status = db.pgconn.transaction_status
    try:
        with translate_errors():
            async with db.transaction() if initial_status == TransactionStatus.INTRANS else nullcontext():
                cursor = AsyncCursor(db, row_factory=namedtuple_row)
                await cursor.execute(call.statement, call.parameters, prepare=False)
                await _sync_pipeline_async(db)
                return await cursor.fetchall() if cursor.description else []
    finally:
        if initial_status == TransactionStatus.IDLE and db.pgconn.transaction_status == TransactionStatus.INERROR:
            await db.rollback()


def get_conninfo(db: BaseConnection[Any]) -> str:
    return make_conninfo(db.info.dsn, password=db.info.password or None)


async def get_conninfo_async(db: AsyncConnection[Any]) -> str:
    return get_conninfo(db)


def _sync_pipeline(db: Connection[Any]) -> None:
    """In pipeline mode, results and errors arrive only after a Sync message, which a nested block sends."""
    if db.pgconn.pipeline_status:
        with db.pipeline():
            pass


async def _sync_pipeline_async(db: AsyncConnection[Any]) -> None:
    if db.pgconn.pipeline_status:
        async with db.pipeline():
            pass
