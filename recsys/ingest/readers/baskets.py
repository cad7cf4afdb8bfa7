"""Implements --baskets, for files that list one order's items on each line."""

import re
import zlib
from collections.abc import Iterator
from dataclasses import replace

from recsys.ingest.sheet import Row, Sheet, format_cell

_ITEM_HEADING = re.compile(r"(item|product)\(?s?\)?[ _]?\d*", re.IGNORECASE)


def unpack_baskets(sheet: Sheet) -> Sheet:
    """Returns `sheet` reshaped to one (order_id, item_id) row per item."""

    def iter_rows() -> Iterator[Row]:
        yield 0, ["order_id", "item_id"]
        for number, cells in sheet.rows():
            items = [cell for cell in cells if format_cell(cell)]
            names = list(map(format_cell, items))
            if number <= 1 and _is_header(names):
                continue
            # The checksum makes the id stable across reloads, and distinct from the same line of another file.
            order_id = f"basket {number}-{zlib.crc32(repr(names).encode(errors='replace')):08x}"
            for item in items:
                yield number, [order_id, item]

    return replace(sheet, rows=iter_rows)


def _is_header(names: list[str]) -> bool:
    return all(map(_ITEM_HEADING.fullmatch, names)) or (len(names) > 5 and names == list(map(str, range(len(names)))))
