"""Reads the result of a user-supplied SELECT."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import count

import psycopg

from recsys.database import Connection, connect, disable_idle_timeout
from recsys.errors import RecsysError
from recsys.ingest.sheet import Cell, Sheet, to_cell


@contextmanager
def read_query(conninfo: str, select: str) -> Iterator[Sheet]:
    """Yields the result of `select` as a sheet, in a read-only transaction on `conninfo` that lasts for the block."""
    with connect(conninfo) as connection:
        connection.read_only = True
        with connection.transaction():
            disable_idle_timeout(connection)
            connection.execute("SET LOCAL intervalstyle = postgres")  # The only style that psycopg parses.
            yield _make_sheet(connection, select)


def _make_sheet(connection: Connection, select: str) -> Sheet:
    """Uses a server-side cursor, which bounds memory and rejects any statement that is not a query."""
    cursor_ids = count()

    def iter_header_and_rows() -> Iterator[Sequence[Cell]]:
        try:
            with connection.cursor(f"recsys_query_{next(cursor_ids)}") as cursor:
                cursor.execute(select.strip().removesuffix(";").encode())
                yield [column.name for column in cursor.description or []]
                while rows := cursor.fetchmany(10_000):
                    yield from ([to_cell(value) for value in row] for row in rows)
        except (psycopg.ProgrammingError, psycopg.DataError, psycopg.NotSupportedError) as error:
            raise RecsysError(f"--query must be one SELECT that runs: {error.diag.message_primary or error}.") from None

    return Sheet("the query", lambda: enumerate(iter_header_and_rows()))
