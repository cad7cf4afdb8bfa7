"""The loader's exception types, and helpers for error messages that suggest command-line flags."""

import re
import shlex
from collections.abc import Iterable

from recsys.errors import RecsysError
from recsys.ingest.sheet import Cell


class MappingError(RecsysError):
    """An error that --columns, --kind or --baskets can fix."""


class UnrecognisedSheetError(MappingError):
    """The sheet lacks a header or a required column, so it may hold notes or a summary instead of data."""


def format_choices(problem: str, flags_by_case: dict[str, str]) -> str:
    """Returns `problem`, then an "If CASE, add: FLAGS" line for each entry of `flags_by_case`."""
    return "\n".join([problem, *(f"  If {case}, add: {flags}" for case, flags in flags_by_case.items())])


def format_flag(flag: str, *values: str) -> str:
    """Repeats `flag` for each of `values`, quoted for a shell."""
    return " ".join(f"{flag}{'=' if value.startswith('-') else ' '}{_quote_argument(value)}" for value in values)


def _quote_argument(value: str) -> str:
    """Prefers double quotes, which also work on Windows, unless a POSIX shell would expand `value` inside them."""
    is_literal = not re.search(r'["$`\\!]', value)
    return f'"{value}"' if is_literal and shlex.quote(value) != value else shlex.quote(value)


def format_cells(cells: Iterable[Cell]) -> str:
    """Joins `cells` with commas, truncated to 400 characters."""
    text = ", ".join(map(str, cells))
    return text if len(text) < 400 else text[:400] + "..."
