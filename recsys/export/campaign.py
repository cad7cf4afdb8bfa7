"""Fetches campaign rows in parallel batches, and converts them to the long or wide format."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import batched, groupby
from operator import attrgetter
from typing import Any

from recsys import CampaignRow, RecsysError, Repository
from recsys.client.list_options import ListName, ListOptions
from recsys.database import Connection
from recsys.export.impressions import ImpressionRecorder
from recsys.parallel import map_in_parallel

_ROWS_PER_BATCH = 1_000
_MAX_WIDE_ITEMS = 100
_COLUMN_TYPES = {
    "customer_id": "text",
    "rank": "integer",
    "item_id": "text",
    "title": "text",
    "score": "double precision",
    "source": "text",
    "because": "text[]",
    "because_titles": "text[]",
    "price": "numeric",
    "url": "text",
    "image_url": "text",
}
_WIDE_COLUMNS = ("item_id", "title", "price", "url", "image_url")


@dataclass(frozen=True)
class Export:
    columns: dict[str, str]  # Maps each column name to its PostgreSQL type.
    rows: Iterator[tuple[Any, ...]]


def stream_campaign_rows(
    conninfo: str,
    customer_ids: Iterable[str],
    list_name: ListName,
    options: ListOptions,
    jobs: int,
    recorder: ImpressionRecorder | None = None,
) -> Iterator[CampaignRow]:
    """Yields the list `list_name` for each of `customer_ids` in order, using `jobs` connections."""

    def fetch_batch(connection: Connection, batch: tuple[str, ...]) -> tuple[tuple[str, ...], list[CampaignRow]]:
        return batch, Repository(connection).campaign(batch, list=list_name, **options)

    batch_size = max(_ROWS_PER_BATCH // max(options.get("n", 10), 1), 1)
    for batch, rows in map_in_parallel(conninfo, jobs, fetch_batch, batched(customer_ids, batch_size, strict=False)):
        if recorder:
            recorder.add_batch(batch, rows)
        yield from rows


def to_long_format(rows: Iterator[CampaignRow]) -> Export:
    return Export(_COLUMN_TYPES, map(attrgetter(*_COLUMN_TYPES), rows))


def to_wide_format(rows: Iterator[CampaignRow], n: int) -> Export:
    """Pivots `rows` to one row of `n` items per customer. `because_N` is the title of item N's strongest reason."""
    if n > _MAX_WIDE_ITEMS:
        raise RecsysError(f"With --wide, -n must be at most {_MAX_WIDE_ITEMS}, got {n}.")
    item_columns = {name: _COLUMN_TYPES[name] for name in _WIDE_COLUMNS} | {"because": "text"}
    columns = {"customer_id": "text"}
    for rank in range(1, n + 1):
        columns |= {f"{name}_{rank}": sql_type for name, sql_type in item_columns.items()}

    def iter_wide_rows() -> Iterator[tuple[Any, ...]]:
        for customer_id, customer_rows in groupby(rows, attrgetter("customer_id")):
            cells: list[Any] = [customer_id]
            for row in customer_rows:
                cells += [*attrgetter(*_WIDE_COLUMNS)(row), next(iter(row.because_titles), None)]
            yield (*cells, *[None] * (len(columns) - len(cells)))

    return Export(columns, iter_wide_rows())
