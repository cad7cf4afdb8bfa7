"""psycopg2 connections."""

from typing import Any

from psycopg.conninfo import make_conninfo
from psycopg2 import extensions

from recsys.client.adapters.dbapi import fetch_rows, needs_savepoint, translate_errors
from recsys.client.sql_method import Call, Rows


def execute(db: extensions.connection, call: Call[Any]) -> Rows:
    with translate_errors(), db.cursor(cursor_factory=extensions.cursor) as cursor:
        if not needs_savepoint(db):
            return fetch_rows(cursor, call)
        cursor.execute("SAVEPOINT recsys")
        try:
            return fetch_rows(cursor, call)
        except db.Error:
            cursor.execute("ROLLBACK TO recsys")
            raise
        finally:
            cursor.execute("RELEASE recsys")


def get_conninfo(db: extensions.connection) -> str:
    return make_conninfo(db.dsn, password=db.info.password or None)
