"""State shared by all requests: options, the connection pool and secrets."""

import asyncio
import hmac
from functools import partial
from typing import Annotated, Any

from fastapi import Depends, HTTPException, Request

from recsys import AsyncRepository
from recsys.client.adapters import execute_async
from recsys.client.engines import create_owned_async_engine
from recsys.client.sql_method import Call
from recsys.resources import load_queries
from recsys.web.background_cache import BackgroundQueryCache, CachedResult

get_query = load_queries(__file__)


class AppContext:
    """`command_prefix` starts the CLI commands that pages suggest, and `timeout` limits a request, in seconds."""

    def __init__(
        self, conninfo: str, *, command_prefix: str, token: str, allow_writes: bool, pool_size: int, timeout: float
    ) -> None:
        self.token, self.allow_writes, self.timeout = token, allow_writes, timeout
        self.command_prefix = command_prefix
        self.write_lock = asyncio.Lock()
        self._caches: dict[tuple[str, ...], BackgroundQueryCache] = {}
        self.engine = create_owned_async_engine(conninfo, pool_size=pool_size, max_overflow=0)
        self.repository = AsyncRepository(self.engine)

    def compute_secret(self, purpose: str) -> str:
        """Derives a secret for `purpose` from the token, so that cookies and forms never contain the API token."""
        return hmac.new(self.token.encode(), purpose.encode(), "sha256").hexdigest()

    def get_cookie_name(self, purpose: str) -> str:
        """Returns a name unique to `purpose` and the token, because browsers share cookies between a host's ports."""
        return f"recsys_{self.compute_secret(purpose)[:8]}"

    async def fetch_rows(self, query_name: str, /, **parameters: object) -> list[Any]:
        """Runs the query `query_name` with `parameters`, and returns rows whose columns are attributes."""
        return list(await execute_async(self.engine, Call(get_query(query_name), parameters, list)))

    async def fetch_one(self, query_name: str, /, **parameters: object) -> Any:
        """Like `fetch_rows`, but returns the first row or None."""
        return next(iter(await self.fetch_rows(query_name, **parameters)), None)

    async def fetch_in_parallel(self, query_name: str, item_ids: list[str], /, **parameters: object) -> list[Any]:
        """Like `fetch_rows`, but splits `item_ids` between two concurrent queries."""
        queries = (self.fetch_rows(query_name, item_ids=ids, **parameters) for ids in (item_ids[::2], item_ids[1::2]))
        return [row for rows in await asyncio.gather(*queries) for row in rows]

    async def fetch_cached(self, query_name: str, /, **parameters: str) -> CachedResult | None:
        """Like `fetch_rows`, but through a `BackgroundQueryCache`. Returns None until the query first completes."""
        cache = BackgroundQueryCache(partial(self.fetch_rows, query_name, **parameters), self.timeout / 2)
        return await self._caches.setdefault((query_name, *parameters.values()), cache).get_result()

    async def close(self) -> None:
        for cache in self._caches.values():
            cache.cancel_refresh()
        await self.engine.dispose()


async def _get_context(request: Request) -> AppContext:
    context: AppContext = request.app.state.context
    return context


CurrentContext = Annotated[AppContext, Depends(_get_context)]


async def require_writes(context: CurrentContext) -> None:
    if not context.allow_writes:
        raise HTTPException(403, "This server is read-only. To write, start it with: recsys serve --allow-writes")
