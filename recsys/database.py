"""Resolves a database name or URL to a connection, and runs queries on it."""

import os
import re
from pathlib import PurePosixPath
from typing import Any

import psycopg
from psycopg.conninfo import conninfo_to_dict, make_conninfo
from psycopg.rows import namedtuple_row
lazy from sqlalchemy import URL, make_url

from recsys.errors import RecsysError
from recsys.resources import load_queries
lazy from recsys.local_server.databases import resolve_local_conninfo

query = load_queries(__file__)

type Connection = psycopg.Connection[tuple[Any, ...]]

CONNECTION_OPTIONS: dict[str, Any] = {
    "prepare_threshold": None,  # Prepared statements fail behind PgBouncer before 1.21.
    "fallback_application_name": "recsys",
    "client_encoding": "UTF8",
}


def get_database_name(db: str | None) -> str:
    """Returns `db` or its default. DATABASE_URL is ignored, so that an app's database is never used by accident."""
    return db or os.environ.get("RECSYS_DATABASE_URL") or "local:"


def resolve_conninfo(db: str | None = None, *, create: bool = False) -> str:
    """Returns the libpq connection string for `db`. With `create`, a missing local database is created."""
    db = get_database_name(db)
    if db.startswith("local:"):
        if os.name != "posix":
            raise RecsysError("The local server needs Linux or macOS. Name a PostgreSQL database with --db.")
        return resolve_local_conninfo(db.removeprefix("local:"), create=create)
    if "=" not in db and ":" not in db and "@" not in db:
        return make_conninfo(dbname=db)
    try:
        return convert_sqlalchemy_url(db) if re.match(r"postgres(ql)?\+\w+://", db) else _validate_conninfo(db)
    except psycopg.ProgrammingError, ValueError:
        # The parser's message is suppressed because it quotes the value, including the password.
        raise RecsysError(
            "The database must be a URL such as postgresql://user@host/shop (with any special characters "
            'percent-encoded), libpq settings such as "host=db dbname=shop", or local:NAME.'
        ) from None


def connect(conninfo: str) -> Connection:
    """Opens an autocommit connection to `conninfo`. Explicit transactions on it are READ COMMITTED."""
    connection = psycopg.connect(conninfo, autocommit=True, **CONNECTION_OPTIONS)
    connection.isolation_level = psycopg.IsolationLevel.READ_COMMITTED
    set_standard_styles(connection)
    return connection


def set_standard_styles(connection: Any) -> None:
    """Sets the date and string syntax of `connection`: psycopg's, or SQLAlchemy's sync adapter of an async one."""
    cursor = connection.cursor()
    cursor.execute(query("set_standard_styles"))
    cursor.close()


def set_safe_search_path(connection: Connection) -> None:
    connection.execute(query("set_safe_search_path"))


def enable_disconnect_check(connection: Connection) -> None:
    connection.execute(query("enable_disconnect_check"))


def disable_idle_timeout(connection: Connection) -> None:
    connection.execute(query("disable_idle_timeout"))


def fetch_rows(connection: Connection, statement: str, /, **parameters: object) -> list[Any]:
    """Executes `statement` with `parameters`, and returns its rows as named tuples."""
    return connection.cursor(row_factory=namedtuple_row).execute(statement, parameters or None).fetchall()


def fetch_row(connection: Connection, statement: str, /, **parameters: object) -> Any:
    """Like `fetch_rows`, for a `statement` that returns exactly one row."""
    [row] = fetch_rows(connection, statement, **parameters)
    return row


def _validate_conninfo(conninfo: str) -> str:
    # After an unescaped "@" or "/" in a password, libpq parses the rest as the host or port, and prints it in errors.
    parameters = conninfo_to_dict(conninfo)
    if "@" in str(parameters.get("host", ""))[1:] or not re.fullmatch(r"[\d,]*", str(parameters.get("port", ""))):
        raise ValueError
    return conninfo


def convert_sqlalchemy_url(url: str | URL) -> str:
    """Returns the libpq connection string for a SQLAlchemy `url` of any PostgreSQL driver."""
    url = make_url(url)
    uses_libpq = url.drivername.partition("+")[2] in ("", "psycopg", "psycopg_async", "psycopg2")
    url = url.set(drivername="postgresql+psycopg")
    parameters = dict(url.get_dialect()().create_connect_args(url)[1])
    if "ssl" in parameters:  # asyncpg
        parameters["sslmode"] = parameters.pop("ssl")
    if parameters.pop("ssl_context", None):  # pg8000
        parameters.setdefault("sslmode", "require")
    if socket := parameters.pop("unix_sock", None):  # pg8000, as in /run/postgresql/.s.PGSQL.5432
        parameters |= {"host": str(PurePosixPath(socket).parent), "port": socket.rpartition(".")[2]}
    return _validate_conninfo(make_conninfo(**(parameters if uses_libpq else filter_libpq_options(parameters))))


def filter_libpq_options(options: dict[str, Any]) -> dict[str, Any]:
    """Returns the `options` that libpq accepts, without those specific to a driver or a pool."""
    keywords = {option.keyword.decode() for option in psycopg.pq.Conninfo.get_defaults()}
    return {name: value for name, value in options.items() if name in keywords}
