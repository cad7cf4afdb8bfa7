"""In-memory pagination."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import ceil
from typing import Annotated

from pydantic import Field

PageNumber = Annotated[int, Field(ge=1, le=1_000_000)]


@dataclass(frozen=True)
class Page[T]:
    rows: Sequence[T]
    number: int
    page_count: int
    total_count: int
    is_complete: bool  # False if the query's limit truncated the rows before pagination.


def get_page[T](rows: Sequence[T], number: int, size: int, is_complete: bool = True) -> Page[T]:
    """Returns page `number` (from 1) of `rows`, with `size` rows per page. `number` is clamped to the last page."""
    page_count = max(ceil(len(rows) / size), 1)
    number = min(number, page_count)
    return Page(rows[(number - 1) * size : number * size], number, page_count, len(rows), is_complete)
