"""Locates and reads the SQL files that ship with the package."""

import re
from collections.abc import Callable
from functools import cache
from pathlib import Path

_PACKAGE = Path(__file__).parent
# sql/ and migrations/ are inside the package in a wheel, and next to it in a checkout.
_ROOT = _PACKAGE if (_PACKAGE / "sql").is_dir() else _PACKAGE.parent
SQL = _ROOT / "sql"
MIGRATIONS = _ROOT / "migrations"

_SECTION_HEADER = re.compile(r"^[ \t]*--[ \t]*name:[ \t]*(\w+)[ \t]*$", re.MULTILINE)


def load_queries(module_file: str) -> Callable[[str], str]:
    """Returns a function that looks up a statement by name in the .sql files next to `module_file`."""
    directory = Path(module_file).parent
    return lambda name: _read_queries(directory)[name]


@cache
def _read_queries(directory: Path) -> dict[str, str]:
    queries: dict[str, str] = {}
    for path in directory.glob("*.sql"):
        for name, statement in read_named_sections(path):
            if name in queries:
                raise LookupError(f"{directory} has two queries named {name}.")
            queries[name] = statement
    return queries


def read_named_sections(path: Path) -> list[tuple[str, str]]:
    """Returns the name and text of each `-- name: NAME` section of `path`, without the final semicolon."""
    _preamble, *parts = _SECTION_HEADER.split(path.read_text("utf-8").removeprefix("\ufeff"))
    return [(name, text.strip().removesuffix(";")) for name, text in zip(parts[::2], parts[1::2], strict=True)]
