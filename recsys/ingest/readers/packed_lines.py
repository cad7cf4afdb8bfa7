"""Unpacks exports that have one row per order, and a cell such as `name:Tent|sku:T-1|quantity:1` per order line."""

import re
from collections.abc import Iterator
from dataclasses import replace
from itertools import islice

from recsys.ingest.detection.header import Header
from recsys.ingest.layouts import Layout, normalize_heading
from recsys.ingest.sheet import Cell, Row, format_cell

# Matches "|" only before a key, because a product name may contain "|" or ":".
_PAIR_SEPARATOR = re.compile(r"\|(?=[^\s|:][^|:]*:)")


def unpack_lines(header: Header, layout: Layout) -> Header:
    """Reshapes the sheet of `header` to one row per order line, prepending a column for each key that `layout` maps."""
    sheet, data_offset = header.sheet, header.data_offset
    prefix = layout.packed_lines or ""
    added_names = [name for names in layout.columns.values() for name in names if name.startswith(prefix)]
    added_names = list(dict.fromkeys(added_names))
    keys = [name.removeprefix(prefix) for name in added_names]
    pattern = re.compile(normalize_heading(prefix) + r"\d+")
    packed_columns = [index for index, name in enumerate(header.names) if pattern.fullmatch(normalize_heading(name))]

    def iter_rows() -> Iterator[Row]:
        source = sheet.rows()
        yield from islice(source, data_offset)
        for number, cells in source:
            packed_cells = [cells[index] for index in packed_columns if index < len(cells)]
            lines = [_parse_pairs(cell) for cell in packed_cells if format_cell(cell)]
            for line in lines or [{}]:
                yield number, [*(line.get(key, "") for key in keys), *cells]

    return Header(replace(sheet, rows=iter_rows), [*added_names, *header.names], data_offset)


def _parse_pairs(cell: Cell) -> dict[str, str]:
    pairs = [part.partition(":") for part in _PAIR_SEPARATOR.split(str(cell).strip())]
    # Reversed, so that the first of duplicate keys wins: custom fields follow the standard ones.
    return {key: value for key, _, value in reversed(pairs)}
