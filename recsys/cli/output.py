"""Prints results to standard output, and diagnostics to standard error."""

import json
import re
import sys
from collections.abc import Iterable, Sequence
from dataclasses import asdict, astuple, fields
from enum import StrEnum
from typing import Annotated, Any

import psycopg
import typer
lazy from rich import box
lazy from rich.console import Console
lazy from rich.table import Column, Table
lazy from rich.text import Text

from recsys.spreadsheet import write_csv

_CONTROL_CHARACTERS = re.compile(r"[\x00-\x09\x0b-\x1f\x7f-\x9f]")


class Format(StrEnum):
    TABLE = "table"
    JSON = "json"
    CSV = "csv"


FormatOption = Annotated[Format, typer.Option("--format", help="How to print the result.")]


def _strip_control_characters(value: object) -> str:
    """Prevents stored text, such as a title, from injecting terminal escape sequences."""
    return _CONTROL_CHARACTERS.sub(" ", "" if value is None else str(value))


def print_stdout(message: str = "") -> None:
    print(_strip_control_characters(message), flush=True)


def print_stderr(message: str) -> None:
    print(_strip_control_characters(message), file=sys.stderr)


def format_error(error: Exception) -> str:
    if isinstance(error, psycopg.Error):
        return " ".join(filter(None, [error.diag.message_primary or str(error), error.diag.message_hint]))
    return str(error)


def show_table(headers: Sequence[str], rows: Iterable[Sequence[object]], title: str | None = None) -> None:
    if title:
        print_stdout(title)
    table = Table(*(Column(header, overflow="fold") for header in headers), box=box.SIMPLE_HEAD, show_edge=False)
    for row in rows:
        table.add_row(*(Text(_strip_control_characters(value)) for value in row))
    # Rich would wrap redirected output at 80 columns.
    Console(width=None if sys.stdout.isatty() else 240).print(table)


def show_records(output_format: Format, record_type: type, records: Sequence[Any]) -> None:
    """Prints `records`, which are instances of the dataclass `record_type`, as JSON or CSV."""
    if output_format is Format.JSON:
        show_json([asdict(record) for record in records])
    else:
        write_csv(sys.stdout, [[field.name for field in fields(record_type)], *map(astuple, records)])


def show_json(value: object) -> None:
    print(json.dumps(value, indent=2, default=str))
