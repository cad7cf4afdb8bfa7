"""Creates the connection pool of a repository whose `db` is a URL.

It is a SQLAlchemy pool, which needs no background thread and raises connection errors immediately.
"""

import os
import weakref
from typing import Any

from psycopg.conninfo import conninfo_to_dict
lazy from sqlalchemy import Engine, create_engine, event
lazy from sqlalchemy.ext.asyncio import AsyncEngine, create_async_engine

from recsys.database import CONNECTION_OPTIONS, set_standard_styles

_engines: weakref.WeakSet[Engine] = weakref.WeakSet()


def create_owned_engine(conninfo: str) -> Engine:
    engine = create_engine(**_build_engine_options(conninfo))
    _register_engine(engine)
    return engine


def create_owned_async_engine(conninfo: str, **pool_options: Any) -> AsyncEngine:
    engine = create_async_engine(**_build_engine_options(conninfo), **pool_options)
    _register_engine(engine.sync_engine)
    return engine


def _register_engine(engine: Engine) -> None:
    event.listen(engine, "connect", lambda connection, _: set_standard_styles(connection))
    _engines.add(engine)


def _build_engine_options(conninfo: str) -> dict[str, Any]:
    return {
        "url": "postgresql+psycopg://",
        "connect_args": conninfo_to_dict(conninfo) | CONNECTION_OPTIONS,
        "isolation_level": "AUTOCOMMIT",
        "pool_pre_ping": True,
        "use_native_hstore": False,
    }


def _drop_inherited_connections() -> None:
    # Forked web server workers that shared a socket could read each other's results.
    for engine in _engines:
        engine.dispose(close=False)


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_drop_inherited_connections)
