"""DB-API code that several adapters share."""

from collections.abc import Iterator
from contextlib import contextmanager
from types import SimpleNamespace
from typing import Any

from psycopg.pq import TransactionStatus

from recsys.client.sql_method import Call, Rows
from recsys.errors import InvalidArgumentError, SchemaError


def fetch_rows(cursor: Any, call: Call[Any]) -> Rows:
    """Executes `call` on `cursor`, which must return tuples."""
    cursor.execute(call.statement, call.parameters)
    names = [column.name for column in cursor.description or []]
    return [SimpleNamespace(**dict(zip(names, row, strict=True))) for row in cursor.fetchall()] if names else []


def needs_savepoint(connection: Any) -> bool:
    """True unless `connection` is in autocommit mode and outside an explicit BEGIN."""
    status = getattr(getattr(connection, "info", None), "transaction_status", None)
    return not getattr(connection, "autocommit", False) or status == TransactionStatus.INTRANS


@contextmanager
def translate_errors() -> Iterator[None]:
    """Raises InvalidArgumentError or SchemaError by SQLSTATE, under every driver. Other errors pass through."""
    try:
        yield
    except Exception as error:
        sqlstate, message = _parse_error(getattr(error, "orig", error))
        if sqlstate.startswith(("22", "23502", "23514")):  # data exception, not_null_violation, check_violation
            raise InvalidArgumentError(message) from error
        if sqlstate in ("3F000", "42P01"):  # invalid_schema_name, undefined_table
            raise SchemaError("The database has no recsys schema, or an older one. Run: recsys migrate") from error
        raise


def _parse_error(error: BaseException) -> tuple[str, str]:
    if error.args and isinstance(fields := error.args[0], dict):  # pg8000 exposes the ErrorResponse fields.
        return fields.get("C", ""), fields.get("M", "")
    for driver_error in (error.__cause__, error):  # Django wraps every driver error, and SQLAlchemy wraps asyncpg's.
        if sqlstate := getattr(driver_error, "sqlstate", None) or getattr(driver_error, "pgcode", None):
            return sqlstate, str(driver_error).partition("\n")[0]
    return "", ""
