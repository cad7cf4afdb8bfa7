"""The commands migrate, psql and local stop."""

import os
import shutil
from typing import Annotated

import typer
from psycopg.conninfo import conninfo_to_dict, make_conninfo

from recsys.cli.output import print_stdout
from recsys.database import resolve_conninfo
from recsys.errors import RecsysError
from recsys.schema.revision import get_head_revision
lazy import recsys.schema.migrate
lazy from recsys.local_server.server import LocalServer

local_app = typer.Typer(help="Control the private local server.", no_args_is_help=True)


def migrate(
    context: typer.Context,
    sql: Annotated[bool, typer.Option("--sql", help="Print the SQL instead. It needs no database.")] = False,
    from_revision: Annotated[
        str | None, typer.Option("--from", metavar="REVISION", help="With --sql: the revision to upgrade from.")
    ] = None,
    wait: Annotated[
        float, typer.Option(min=0, max=86400, help="Seconds to wait for a build or a long transaction.")
    ] = 60,
    subscribers_ready: Annotated[
        bool, typer.Option("--subscribers-ready", help="Go on although a publication includes tables of recsys.")
    ] = False,
) -> None:
    """Install the schema, or upgrade it."""
    if sql:
        script = recsys.schema.migrate.generate_migration_sql(
            from_revision, wait_seconds=wait, subscribers_ready=subscribers_ready
        )
        print(script, end="")
        return
    if from_revision:
        raise RecsysError("--from requires --sql. Without it, migrate reads the revision from the database.")
    conninfo, head = resolve_conninfo(context.obj, create=True), get_head_revision()
    result = recsys.schema.migrate.migrate(conninfo, wait_seconds=wait, subscribers_ready=subscribers_ready)
    if result.previous_revision is None:
        print_stdout(f"Installed the schema recsys at revision {head}.")
    elif result.previous_revision != head:
        print_stdout(f"Upgraded the schema from revision {result.previous_revision} to {head}.")
    elif result.has_changed:
        print_stdout(f"Updated the functions and views. The tables stay at revision {head}.")
    else:
        print_stdout(f"The schema is up to date, at revision {head}.")


def psql(
    context: typer.Context,
    arguments: Annotated[list[str] | None, typer.Argument(metavar="[PSQL OPTIONS]")] = None,
) -> None:
    """Open psql on the database."""
    parameters = conninfo_to_dict(resolve_conninfo(context.obj))
    environment = dict(os.environ)
    # Other users can read a process's arguments, but not its environment.
    if password := parameters.pop("password", None):
        environment["PGPASSWORD"] = str(password)
    parameters.pop("sslpassword", None)
    executable = shutil.which("psql") or str(LocalServer().binaries() / "psql")
    os.execve(executable, [executable, f"--dbname={make_conninfo('', **parameters)}", *(arguments or [])], environment)


@local_app.command()
def stop() -> None:
    """Stop the local server. Its data stays, and the next command starts it again."""
    print_stdout("Stopped the local server." if LocalServer().stop() else "The local server is not running.")
