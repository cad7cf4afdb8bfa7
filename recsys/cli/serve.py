"""The `recsys serve` command."""

import asyncio
import os
import secrets
import shlex
import socket
from typing import Annotated

import typer
from psycopg.conninfo import conninfo_to_dict, make_conninfo
lazy import uvicorn

from recsys.cli.app import open_installed_database
from recsys.cli.output import print_stderr, print_stdout
from recsys.database import get_database_name, resolve_conninfo
from recsys.errors import RecsysError, require_extra
lazy from recsys.web.app import create_app
lazy from recsys.web.context import AppContext
lazy from recsys.web.limits import MAX_HEADER_BYTES


def serve(
    context: typer.Context,
    host: Annotated[str, typer.Option(help="The address to listen on.")] = "127.0.0.1",
    port: Annotated[int, typer.Option(min=0, max=65535, help="0 picks a free one.")] = 8000,
    allow_writes: Annotated[
        bool | None, typer.Option(help="Let the pages and the API write rows.", show_default="only for local:demo")
    ] = None,
    connections: Annotated[int, typer.Option(min=1, max=200, help="The most to open to the database.")] = 8,
    timeout: Annotated[float, typer.Option(min=0.1, help="Seconds before a slow request gets a 503.")] = 3,
) -> None:
    """Show the store as any customer sees it, and serve the lists as JSON."""
    with require_extra("serve"):
        _ = uvicorn, create_app  # Resolves the lazy imports before the port is opened.

    with open_installed_database(context):
        pass  # Fails at startup, not on the first request, if the database is unreachable or its schema is outdated.
    database = get_database_name(context.obj)
    configured_token = os.environ.get("RECSYS_TOKEN", "").strip()
    token = configured_token or secrets.token_urlsafe(24)
    app_context = AppContext(
        resolve_conninfo(context.obj),
        command_prefix=_build_command_prefix(database),
        token=token,
        allow_writes=database == "local:demo" if allow_writes is None else allow_writes,
        pool_size=connections,
        timeout=timeout,
    )
    try:
        listener = socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except OSError as error:
        raise RecsysError(f"Can't listen on {host}, port {port}: {error.strerror}. Try another --port.") from None
    # asyncio sets TCP_NODELAY only on sockets that it creates. Without it, each response waits 40 ms for a delayed ACK.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)

    url = f"http://{f'[{host}]' if ':' in host else host}:{listener.getsockname()[1]}/"
    print_stdout(f"Sign in with RECSYS_TOKEN at {url}" if configured_token else f"Sign in at {url}?token={token}")
    write_status = "on" if app_context.allow_writes else "off (--allow-writes turns them on)"
    print_stderr(f"Writes are {write_status}. Ctrl-C stops the server.")
    config = uvicorn.Config(
        create_app(app_context),
        log_level="warning",
        access_log=False,  # Logged URLs would contain the token and customer ids.
        http="h11",  # httptools, which uvicorn prefers if it is installed, limits URLs to 64 KB.
        h11_max_incomplete_event_size=MAX_HEADER_BYTES,
        timeout_graceful_shutdown=5,
    )
    # On Windows, uvicorn defaults to ProactorEventLoop, which psycopg does not support.
    with asyncio.Runner(loop_factory=asyncio.SelectorEventLoop) as runner:
        runner.run(uvicorn.Server(config).serve([listener]))


def _build_command_prefix(database: str) -> str:
    """Returns `recsys --db DATABASE` for the commands that pages suggest. It omits the password, since staff see it."""
    if not database.startswith("local:"):
        parameters = conninfo_to_dict(resolve_conninfo(database))
        public_parameters = {name: parameters.get(name) for name in ("host", "port", "user", "dbname", "service")}
        database = make_conninfo("", **public_parameters)
    return f"recsys --db {shlex.quote(database)}"
