"""A stale-while-revalidate cache for queries that take seconds on a large database."""

import asyncio
import time
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any

_FAST_QUERY_SECONDS = 0.05
_TTL_FACTOR = 100  # A result expires after this multiple of its duration, so a query runs at most 1% of the time.


@dataclass(frozen=True)
class CachedResult:
    rows: list[Any]
    queried_at: datetime
    duration_seconds: float

    @property
    def age_seconds(self) -> float:
        return (datetime.now(UTC) - self.queried_at).total_seconds()


class BackgroundQueryCache:
    """Caches the result of `fetch_rows`. The first request waits up to `initial_timeout` seconds for it."""

    def __init__(self, fetch_rows: Callable[[], Awaitable[list[Any]]], initial_timeout: float) -> None:
        self._fetch_rows, self._initial_timeout = fetch_rows, initial_timeout
        self._result: CachedResult | None = None
        self._task: asyncio.Task[None] | None = None

    async def get_result(self) -> CachedResult | None:
        """Returns the latest result, or None until there is one. A fast query is rerun on every call."""
        self._collect_task()
        cached = self._result
        should_wait = cached is None or cached.duration_seconds < _FAST_QUERY_SECONDS
        is_expired = cached is not None and cached.age_seconds > _TTL_FACTOR * cached.duration_seconds
        if self._task is None and (should_wait or is_expired):
            self._task = asyncio.create_task(self._refresh_result())
            if should_wait:
                await asyncio.wait([self._task], timeout=2 * _FAST_QUERY_SECONDS if cached else self._initial_timeout)
        self._collect_task()
        return self._result

    def cancel_refresh(self) -> None:
        if self._task is not None:
            self._task.cancel()

    def _collect_task(self) -> None:
        """Clears a finished task, and raises its exception if it failed."""
        if self._task is not None and self._task.done():
            task, self._task = self._task, None
            task.result()

    async def _refresh_result(self) -> None:
        start_time, queried_at = time.monotonic(), datetime.now(UTC)
        self._result = CachedResult(await self._fetch_rows(), queried_at, time.monotonic() - start_time)
