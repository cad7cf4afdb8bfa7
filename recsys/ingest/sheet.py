"""The table abstraction that every reader returns, and the limits on its size."""

from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import dataclass
from typing import IO, Any

type Cell = Hashable  # A string, or a native value of the format: a number, a datetime, a tuple for a list.
type Row = tuple[int, Sequence[Cell]]  # The row number and the cells. Row 0 is a header that the format defines.
type Record = dict[str, Any]  # A row's parsed values, by field name.
type Opener = Callable[[], IO[bytes]]  # Opens the input again, at its first byte.

MAX_CELL_CHARACTERS = 1_000_000
MAX_ROW_CHARACTERS = 10_000_000
MAX_ROW_CELLS = 20_000  # Excel has 16,384 columns.
HEADER_SEARCH_ROWS = 50


@dataclass(frozen=True)
class Sheet:
    name: str
    rows: Callable[[], Iterator[Row]]  # Each call restarts at the first row, including any title and header.
    unit: str = "row"  # What error messages call a row: "row" or "line".
    delimiter: str | None = None
    encoding: str | None = None


def format_cell(cell: Cell) -> str:
    """Returns `cell` as stripped text, or "" for None."""
    return "" if cell is None else str(cell).strip()


def to_cell(value: object) -> Cell:
    """Makes a nested `value` hashable, because parse results are cached by cell."""
    if isinstance(value, list):
        return tuple(map(to_cell, value))
    if isinstance(value, dict):
        return frozenset(value)
    return value
