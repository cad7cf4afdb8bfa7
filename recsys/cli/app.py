"""The Typer application and its global options."""

from collections.abc import Iterator
from contextlib import contextmanager
from importlib import metadata
from typing import Annotated

import typer

from recsys.database import Connection, connect, resolve_conninfo, set_safe_search_path
from recsys.schema.revision import require_current_schema

# Rich's tracebacks can print local variables, which may contain passwords.
app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)


def _print_version(is_requested: bool) -> None:
    if is_requested:
        print(f"recsys {metadata.version('recsys')}")
        raise typer.Exit


@app.callback()
def set_global_options(
    context: typer.Context,
    db: Annotated[
        str | None,
        typer.Option(
            help="A PostgreSQL URL, libpq settings, or local:NAME for the private local server.",
            show_default="RECSYS_DATABASE_URL, else local:",
        ),
    ] = None,
    version: Annotated[bool, typer.Option("--version", callback=_print_version, help="Print the version.")] = False,
) -> None:
    """Item-to-item recommendations that live inside PostgreSQL. Start with: recsys demo"""
    context.obj = db


@contextmanager
def open_installed_database(context: typer.Context) -> Iterator[Connection]:
    """Yields a connection to --db in a transaction. Session settings would leak to other clients of PgBouncer."""
    with connect(resolve_conninfo(context.obj)) as connection, connection.transaction():
        set_safe_search_path(connection)
        require_current_schema(connection)
        yield connection
