"""Writes an export to a table, replacing its rows atomically."""

import tempfile
from typing import Any

from psycopg import Copy, sql
from psycopg.copy import FileWriter

from recsys.database import Connection, connect, fetch_row
from recsys.errors import RecsysError
from recsys.export.campaign import Export
from recsys.resources import load_queries

query = load_queries(__file__)


def write_table(export: Export, conninfo: str, name: str) -> None:
    """Writes `export` to the table `name`. Rows are spooled to a file, so erasures are blocked only during COPY."""
    with connect(conninfo) as connection, tempfile.TemporaryFile() as spool:
        with connection.transaction(force_rollback=True):  # A dry run, to fail before the lists are computed.
            started_at = _prepare_table(connection, export, name).checked_at
        with Copy(connection.cursor(), writer=FileWriter(spool)) as copy:
            for row in export.rows:
                copy.write_row(row)
        spool.seek(0)

        with connection.transaction():
            has_erasures = fetch_row(connection, query("lock_out_erasures")).has_erasures
            table = sql.Identifier(*_prepare_table(connection, export, name).name_parts)
            columns = sql.SQL(", ").join(map(sql.Identifier, export.columns))
            connection.execute(sql.SQL("DELETE FROM {}").format(table))
            with connection.cursor().copy(sql.SQL("COPY {} ({}) FROM STDIN").format(table, columns)) as copy:
                while block := spool.read(1 << 20):
                    copy.write(block)
            if has_erasures:
                statement = query("delete_erased_rows").replace("%(table)s", table.as_string().replace("%", "%%"))
                connection.execute(statement, {"since": started_at})


def _prepare_table(connection: Connection, export: Export, name: str) -> Any:
    """Creates or validates the table `name`, and returns the row of describe_export_table."""
    table_info = fetch_row(connection, query("describe_export_table"), name=name)
    table = sql.Identifier(*table_info.name_parts)
    if not table_info.table_exists:
        definitions = sql.SQL(", ").join(
            sql.SQL("{} " + sql_type).format(sql.Identifier(column)) for column, sql_type in export.columns.items()
        )
        # forget_customer recognizes an export table by this constraint.
        statement = "CREATE TABLE {} ({}, CONSTRAINT recsys_export CHECK (customer_id IS NOT NULL))"
        connection.execute(sql.SQL(statement).format(table, definitions))
    elif not table_info.is_export:
        raise RecsysError(f"The table {name} exists, and was not created by an export. Name another, or drop it first.")
    existing_columns = connection.execute(sql.SQL("TABLE {} LIMIT 0").format(table)).description or []
    if not export.columns.keys() <= {column.name for column in existing_columns}:
        raise RecsysError(f"The table {name} holds an export with other columns. Name another, or drop it first.")
    fetch_row(connection, query("grant_erasure_access"), name=name)
    return table_info
