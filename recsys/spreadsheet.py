"""Writes CSV that is safe from formula injection when a spreadsheet opens it."""

import csv
import re
from collections.abc import Iterable
from typing import TextIO

_FORMULA_PREFIX = re.compile(r"\s*[=+@-]|[\t\r]")
_NUMBER = re.compile(r"[+-]?[\d.,]+")


def write_csv(file: TextIO, rows: Iterable[Iterable[object]]) -> None:
    """Writes `rows` to `file`. A list is joined with "|", and text that looks like a formula gets a leading "'"."""
    csv.writer(file).writerows(map(_escape_cell, row) for row in rows)


def _escape_cell(value: object) -> object:
    if isinstance(value, list | tuple):
        value = "|".join(map(str, value))
    if isinstance(value, str) and _FORMULA_PREFIX.match(value) and not _NUMBER.fullmatch(value):
        return "'" + value
    return value
