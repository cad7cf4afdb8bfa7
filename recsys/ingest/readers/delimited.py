"""Reads delimited text, such as CSV and TSV."""

import csv
from collections.abc import Callable, Iterator
from functools import partial

from recsys.errors import RecsysError
from recsys.ingest.layouts import count_known_headings
from recsys.ingest.sheet import MAX_CELL_CHARACTERS, MAX_ROW_CELLS, MAX_ROW_CHARACTERS, Row, Sheet

_DELIMITERS = ("::", "\t", ";", ",", "|")
# Replaces "::", because the csv module accepts only single-character delimiters.
_UNIT_SEPARATOR = "\x1f"
_MAX_SCORED_CELLS = 500


def read_delimited(iter_lines: Callable[[], Iterator[str]], head: list[str], name: str, encoding: str) -> Sheet:
    """Returns the text of `iter_lines` as a sheet. Detects the delimiter from `head`, the first non-blank lines."""
    delimiter = max(_DELIMITERS, key=partial(_score_delimiter, head))
    rows = partial(_iter_rows, iter_lines, name, delimiter)
    return Sheet(name, rows, unit="line", delimiter=delimiter, encoding=encoding)


def _score_delimiter(head: list[str], delimiter: str) -> tuple[int, ...]:
    """Ranks by known headings in one line, then by the lower quartile of cells per line, then by total cells."""
    rows = [line.split(delimiter, _MAX_SCORED_CELLS) for line in head]
    heading_count = max(map(count_known_headings, rows))
    cell_counts = sorted(map(len, rows))
    return heading_count if heading_count > 1 else 0, cell_counts[len(rows) // 4], sum(cell_counts)


def _iter_rows(iter_lines: Callable[[], Iterator[str]], name: str, delimiter: str) -> Iterator[Row]:
    csv.field_size_limit(MAX_CELL_CHARACTERS)
    number, row_size = 1, 0

    def iter_limited_lines() -> Iterator[str]:
        # The limit is per row, because a quoted cell can span any number of lines.
        nonlocal row_size
        for line in iter_lines():
            if (row_size := row_size + len(line)) > MAX_ROW_CHARACTERS:
                raise RecsysError(
                    f"{name}, line {number}: the row is over the limit of {MAX_ROW_CHARACTERS:,} characters."
                )
            yield line

    if delimiter == "::":
        lines = (line.replace("::", _UNIT_SEPARATOR) for line in iter_limited_lines())
        reader = csv.reader(lines, delimiter=_UNIT_SEPARATOR, quotechar=None)
    else:
        # Without strict=True, an unclosed quote silently turns all later rows into one cell.
        reader = csv.reader(iter_limited_lines(), delimiter=delimiter, skipinitialspace=True, strict=True)
    try:
        for cells in reader:
            if len(cells) > MAX_ROW_CELLS:
                raise RecsysError(f"{name}, line {number}: the row is over the limit of {MAX_ROW_CELLS:,} cells.")
            yield number, cells
            number, row_size = reader.line_num + 1, 0
    except csv.Error:
        if row_size > MAX_CELL_CHARACTERS:
            problem = f"a cell is over the limit of {MAX_CELL_CHARACTERS:,} characters, or a quote is never closed"
        else:
            problem = 'a quote is never closed, or text follows it. Inside a quoted cell, write " as ""'
        raise RecsysError(f"{name}, line {number}: {problem}.") from None
