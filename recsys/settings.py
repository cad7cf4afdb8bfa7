"""Reads and updates recsys.settings. The table's constraints are the only validation."""

from dataclasses import dataclass
from difflib import get_close_matches

import psycopg
from psycopg import sql

from recsys.database import Connection, fetch_row, fetch_rows
from recsys.errors import RecsysError
from recsys.resources import load_queries
from recsys.results import build_from_row

query = load_queries(__file__)


@dataclass(frozen=True)
class Setting:
    name: str
    value: object
    meaning: str
    needs_rebuild: bool


def read_settings(connection: Connection) -> list[Setting]:
    return [build_from_row(Setting, row) for row in fetch_rows(connection, query("read_settings"))]


def update_settings(connection: Connection, values: dict[str, str | None], preset: str | None = None) -> None:
    """Applies `preset` and then `values`, in one transaction."""
    names = [setting.name for setting in read_settings(connection)]
    for name in values.keys() - names:
        suggestions = get_close_matches(name, names) or names
        raise RecsysError(f'There is no setting "{name}". Did you mean: {", ".join(suggestions)}?')

    with connection.transaction():
        if preset:
            connection.execute(query("use_preset"), {"preset": preset})
        for name, value in values.items():
            try:
                connection.execute(query("parse_setting"), {"name": name, "value": value})
            except psycopg.DataError as error:
                raise RecsysError(f"{name} can't be {value}: {error.diag.message_primary}.") from None
        if values:
            _update_settings(connection, values)


def _update_settings(connection: Connection, values: dict[str, str | None]) -> None:
    # A single UPDATE, because one constraint compares rating_min with rating_max.
    assignments = [sql.SQL("{} = {}").format(sql.Identifier(name), value) for name, value in values.items()]
    statement = sql.SQL("UPDATE recsys.settings SET {} WHERE only_row").format(sql.SQL(", ").join(assignments))
    try:
        with connection.transaction():
            connection.execute(statement)
    except psycopg.errors.NotNullViolation as error:
        raise RecsysError(f"{error.diag.column_name} needs a value. Nothing was changed.") from None
    except psycopg.errors.CheckViolation as error:
        if not error.diag.constraint_name:
            raise
        expression = fetch_row(connection, query("get_check_expression"), name=error.diag.constraint_name).expression
        raise RecsysError(f"The settings must satisfy: {expression}. Nothing was changed.") from None
