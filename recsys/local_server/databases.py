"""Creates and looks up databases on the local server."""

import re
from collections.abc import Iterator
from contextlib import contextmanager

import psycopg
from psycopg import sql

from recsys.errors import RecsysError
from recsys.local_server.server import LocalServer
from recsys.resources import load_queries
from recsys.watchdog import execute_on_exit

query = load_queries(__file__)

_DROP_DATABASE = sql.SQL("DROP DATABASE IF EXISTS {} WITH (FORCE)")


def resolve_local_conninfo(name: str, *, create: bool) -> str:
    """Starts the server, and returns the conninfo of local:`name`. A missing database is an error unless `create`."""
    if not re.fullmatch(r"[A-Za-z0-9_-]{0,50}", name):
        raise RecsysError(f'"{name}" is not a valid local database name. Use up to 50 letters, digits, "_" and "-".')
    # The prefix avoids collisions with postgres, template0 and template1.
    database = f"recsys_{name}" if name else "recsys"
    server = LocalServer()
    if create or server.has_cluster():
        server.start()
        with psycopg.connect(server.conninfo("postgres"), autocommit=True) as admin:
            admin.execute(query("lock_local_databases"))
            _drop_orphaned_databases(admin)
            exists = admin.execute(query("has_database"), {"name": database}).fetchone()
            if create and not exists:
                admin.execute(sql.SQL("CREATE DATABASE {}").format(sql.Identifier(database)))
            if create or exists:
                return server.conninfo(database)
    raise RecsysError(
        f'There is no database "local:{name}". Name one with --db (before the command) or RECSYS_DATABASE_URL, '
        "such as postgresql://user@host/shop or local:demo.\n"
        "To make a local one, run: recsys demo, recsys load FILE or recsys migrate"
    )


@contextmanager
def create_temporary_database() -> Iterator[str]:
    """Yields a new database's conninfo, and drops the database on exit, even if this process is killed."""
    server = LocalServer()
    server.start()
    with psycopg.connect(server.conninfo("postgres"), autocommit=True) as admin:
        _drop_orphaned_databases(admin)
        name = f"scratch_{admin.info.backend_pid}"
        drop_statement = _DROP_DATABASE.format(sql.Identifier(name))
        admin.execute(drop_statement)
        with execute_on_exit(server.conninfo("postgres"), drop_statement.as_string()):
            admin.execute(sql.SQL("CREATE DATABASE {}").format(sql.Identifier(name)))
            yield server.conninfo(name)


def _drop_orphaned_databases(admin: psycopg.Connection) -> None:
    """Drops the temporary databases that a crash of the machine or the server has left."""
    for (name,) in admin.execute(query("list_orphaned_databases")).fetchall():
        admin.execute(_DROP_DATABASE.format(sql.Identifier(name)))
