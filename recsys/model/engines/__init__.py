"""Alternative implementations of the pairs stage. An engine reads recsys._chunks and writes recsys._staged_lists."""

from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass, field
from importlib.util import find_spec
from itertools import pairwise
from typing import Any, Literal, get_args

from psycopg.types.json import Jsonb

from recsys.database import Connection, connect, disable_idle_timeout, fetch_row, set_safe_search_path
from recsys.errors import InvalidArgumentError, require_extra
from recsys.resources import load_queries
lazy from recsys.model.engines.native import run_native_engine
lazy from recsys.model.engines.spark import SparkEngine

query = load_queries(__file__)

EngineName = Literal["sql", "native", "spark"]


@dataclass(frozen=True)
class PairJob:
    """The work of the pairs stage for one `scope` of chunks, which yields the lists of `list_scopes`."""

    conninfo: str = field(repr=False)
    build_id: int
    settings: dict[str, Any]
    scope: str
    list_scopes: list[str]
    max_product_no: int
    chunk_bytes: int

    @contextmanager
    def open_transaction(self) -> Iterator[Connection]:
        """Raises if the build is superseded, so that a late task can't write into the next one."""
        with connect(self.conninfo) as connection, connection.transaction():
            set_safe_search_path(connection)
            disable_idle_timeout(connection)
            connection.execute(query("use_index_scans"))
            fetch_row(connection, query("join_build"), build_id=self.build_id)
            yield connection

    def get_query_parameters(self, **key_range: int) -> dict[str, Any]:
        return {"scope": self.scope, "settings": Jsonb(self.settings), **key_range}

    def split_buyers(self) -> list[dict[str, int]]:
        """Returns ascending key ranges of about 10 MB of chunks each. Buyers are hashes, so they spread evenly."""
        count = 1 + self.chunk_bytes // 10_000_000
        bounds = [2**64 * index // count - 2**63 for index in range(count + 1)]
        return [{"min_key": start, "max_key": end - 1} for start, end in pairwise(bounds)]

    def get_limit(self, name: str) -> int:
        """Returns the setting `name`, with a huge number for NULL, which means unlimited."""
        return int(self.settings[name] or 1_000_000_000)


type Engine = Callable[[list[PairJob], Callable[[int, int], None]], None]
"""Takes the jobs, and a progress callback for (completed_count, total_count)."""


def load_engine(name: str, master: str | None) -> Engine | None:
    """Returns the engine `name`, or None for sql, which runs in the server. `master` is the Spark cluster's URL."""
    if name not in get_args(EngineName):
        raise InvalidArgumentError(f"engine must be sql, native or spark, got {name}.")
    if (name == "spark") != (master is not None):
        raise InvalidArgumentError(f"master is required for engine spark and invalid for others, got engine {name}.")
    with require_extra(name):
        if name == "native":
            if not find_spec("numba"):
                raise ModuleNotFoundError(name="numba")
            # Resolving the lazy import takes 0.5 s, so a thread does it while the server runs the earlier stages.
            engine_import = ThreadPoolExecutor(1).submit(lambda: run_native_engine)
            return lambda jobs, progress: engine_import.result()(jobs, progress)
        if master is not None:
            return SparkEngine(master)
    return None
