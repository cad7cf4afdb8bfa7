"""The exceptions for a row that produces no record, and their messages."""

from collections.abc import Sequence

from recsys.ingest.detection.mapping import Mapping
from recsys.ingest.parsing.fields import TIME_FIELDS
from recsys.ingest.report import SkipReason
from recsys.ingest.sheet import Cell, Record, format_cell

_HINTS = {
    **{field: f". To load without times, give --columns {field}=" for field in TIME_FIELDS},
    "currency": ". To ignore the column, give --columns currency=",
}


class BadFieldError(Exception):
    def __init__(self, field: str, problem: str) -> None:
        self.field, self.problem = field, problem


class CellCountError(Exception):
    """The row has more cells than the header."""


class SkippedRowError(Exception):
    """The row is valid, but is not loaded. The report counts it under `reason`."""

    def __init__(self, reason: SkipReason) -> None:
        self.reason = reason


def require_fields(record: Record, *fields: str) -> None:
    """Raises BadFieldError if any of `fields` is blank in `record`."""
    for field in fields:
        if record.get(field) is None:
            raise BadFieldError(field, f"gives no {field}, which every row needs")


def describe_row_error(mapping: Mapping, cells: Sequence[Cell], error: Exception) -> str:
    """Formats `error`, raised for `cells`: a BadFieldError, a CellCountError, or the IndexError of a short row."""
    header = mapping.header
    if isinstance(error, BadFieldError):
        indexes = mapping.columns[error.field]
        index = next((index for index in indexes if format_cell(cells[index])), indexes[0])
        hint = _HINTS.get(error.field, "")
        return f'"{_truncate_cell(cells[index])}" in column "{header[index]}" {error.problem}{hint}'
    if isinstance(error, CellCountError):
        return (
            f"the row has {len(cells)} cells and the header {len(header)}. "
            f'A cell that contains "{mapping.sheet.delimiter}" needs quotes around it'
        )
    return (
        f'the row has {len(cells)} of the header\'s {len(header)} cells, starting "{_truncate_cell(cells[0])}". '
        "The file may be truncated"
    )


def _truncate_cell(cell: Cell) -> str:
    text = format_cell(cell).encode(errors="replace").decode()
    return text if len(text) <= 60 else text[:60] + "..."
