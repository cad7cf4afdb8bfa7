"""Repository and AsyncRepository. Their single-statement methods are generated from the declarations in methods.py."""

import asyncio
from functools import update_wrapper
from typing import Any, Self

from recsys.client.adapters import AsyncHandle, Handle, load_adapter
from recsys.client.engines import create_owned_async_engine, create_owned_engine
from recsys.client.methods import RepositoryMethods
from recsys.client.sql_method import SqlMethod
from recsys.database import resolve_conninfo
from recsys.errors import NothingToDoError
from recsys.model.build import rebuild, refresh
from recsys.model.engines import EngineName
from recsys.results import Build, Sync
from recsys.sync.procedures import sync


class Repository(RepositoryMethods):
    """Reads lists and writes rows through `db`, with one SQL statement for each method call.

    If `db` is a connection or session, methods run in the caller's transaction and never commit it.
    If it is a URL, pool, engine or sessionmaker, each call is its own transaction.
    The `**options` of the list methods are the fields of `recsys.client.list_options.ListOptions`.
    """

    def __init__(self, db: str | Handle) -> None:
        self._conninfo = resolve_conninfo(db) if isinstance(db, str) else None
        self._db: Any = db if self._conninfo is None else create_owned_engine(self._conninfo)
        self._adapter = load_adapter(self._db)

    def rebuild(
        self, *, jobs: int | None = None, force: bool = False, engine: EngineName = "sql", master: str | None = None
    ) -> Build:
        """Builds the model from committed rows with `engine`, on `jobs` new connections.

        `force` publishes even a nearly empty model. `master` is the Spark master URL.
        """
        return rebuild(self._get_conninfo(), jobs, force=force, engine=engine, master=master)

    def refresh(self) -> Build | None:
        """Updates the model on a new connection. Returns None if nothing changed or another build is running."""
        return _try_refresh(self._get_conninfo())

    def sync(self, *, full: bool = False, force: bool = False) -> list[Sync]:
        """Copies the committed rows of the connected tables, on a new connection.

        `full` compares every row. `force` accepts a source that has shrunk to under a tenth of its rows.
        """
        return sync(self._get_conninfo(), full=full, force=force)

    def close(self) -> None:
        """Closes the pool that was created for a URL. Any other `db` stays open."""
        if self._conninfo is not None:
            self._db.dispose()

    def _get_conninfo(self) -> str:
        return self._conninfo or self._adapter.get_conninfo(self._db)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


class AsyncRepository(RepositoryMethods):
    """Repository for asyncio. `db` is a URL, or the async form of a psycopg or SQLAlchemy object."""

    def __init__(self, db: str | AsyncHandle) -> None:
        self._conninfo = resolve_conninfo(db) if isinstance(db, str) else None
        self._db: Any = db if self._conninfo is None else create_owned_async_engine(self._conninfo)
        self._adapter = load_adapter(self._db, is_async=True)

    async def rebuild(
        self, *, jobs: int | None = None, force: bool = False, engine: EngineName = "sql", master: str | None = None
    ) -> Build:
        """Builds the model from committed rows with `engine`, on `jobs` new connections.

        `force` publishes even a nearly empty model. `master` is the Spark master URL.
        """
        conninfo = await self._get_conninfo()
        return await asyncio.to_thread(rebuild, conninfo, jobs, force=force, engine=engine, master=master)

    async def refresh(self) -> Build | None:
        """Updates the model on a new connection. Returns None if nothing changed or another build is running."""
        return await asyncio.to_thread(_try_refresh, await self._get_conninfo())

    async def sync(self, *, full: bool = False, force: bool = False) -> list[Sync]:
        """Copies the committed rows of the connected tables, on a new connection.

        `full` compares every row. `force` accepts a source that has shrunk to under a tenth of its rows.
        """
        return await asyncio.to_thread(sync, await self._get_conninfo(), full=full, force=force)

    async def close(self) -> None:
        """Closes the pool that was created for a URL. Any other `db` stays open."""
        if self._conninfo is not None:
            await self._db.dispose()

    async def _get_conninfo(self) -> str:
        return self._conninfo or await self._adapter.get_conninfo_async(self._db)

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()


def _try_refresh(conninfo: str) -> Build | None:
    try:
        return refresh(conninfo)
    except NothingToDoError:
        return None


def _add_methods(name: str, method: SqlMethod[..., Any]) -> None:
    """Adds ordinary functions to both classes, so that help(), inspect and mock.create_autospec work on them."""

    def run(self: Repository, /, *args: Any, **kwargs: Any) -> Any:
        call = method.build_call(*args, **kwargs)
        return call.read(self._adapter.execute(self._db, call))

    async def run_async(self: AsyncRepository, /, *args: Any, **kwargs: Any) -> Any:
        call = method.build_call(*args, **kwargs)
        return call.read(await self._adapter.execute_async(self._db, call))

    for owner, function in ((Repository, run), (AsyncRepository, run_async)):
        update_wrapper(function, method.declaration)
        function.__module__, function.__qualname__ = __name__, f"{owner.__name__}.{name}"
        setattr(owner, name, function)


for _name, _member in vars(RepositoryMethods).items():
    if isinstance(_member, SqlMethod):
        _add_methods(_name, _member)
