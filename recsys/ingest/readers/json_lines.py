"""Reads JSON Lines: one object per line."""

import json
from collections.abc import Callable, Iterator
from decimal import Decimal
from typing import Any

from recsys.errors import RecsysError
from recsys.ingest.sheet import Row, Sheet, to_cell

_MAX_KEYS = 2000
_decode_json = json.JSONDecoder(parse_float=Decimal).decode


def read_json_lines(iter_lines: Callable[[], Iterator[str]], name: str) -> Sheet:
    """Returns the text of `iter_lines` as a sheet. Scans it all for the header: a key may first appear on any line."""
    keys: dict[str, None] = {}
    for number, record in _iter_objects(iter_lines(), name):
        keys |= dict.fromkeys(record)
        if len(keys) > _MAX_KEYS:
            raise RecsysError(f"{name}, line {number}: the file is over the limit of {_MAX_KEYS:,} different keys.")

    def iter_rows() -> Iterator[Row]:
        yield 0, list(keys)
        for number, record in _iter_objects(iter_lines(), name):
            yield number, [to_cell(record.get(key)) for key in keys]

    return Sheet(name, iter_rows, unit="line")


def _iter_objects(lines: Iterator[str], name: str) -> Iterator[tuple[int, dict[str, Any]]]:
    for number, line in enumerate(lines, 1):
        if not line.strip():
            continue
        try:
            record = _decode_json(line)
        except ValueError, RecursionError:
            record = None
        if not isinstance(record, dict):
            raise RecsysError(
                f"{name}, line {number}: {line.strip()[:40]} is not a whole JSON object. JSON Lines has one a line; "
                "for a JSON array, run: jq -c '.[]' FILE | recsys load -"
            )
        yield number, record
