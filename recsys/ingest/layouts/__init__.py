"""The layouts declared in this directory's TOML files. docs/layouts.md describes their keys."""

import re
import tomllib
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import Any

from recsys.ingest.options import Kind
from recsys.ingest.sheet import Cell

_DIRECTORY = Path(__file__).parent


@dataclass(frozen=True)
class Layout:
    name: str
    kind: Kind
    columns: dict[str, list[str]]
    recognise: list[str] = field(default_factory=list)
    recognise_values: str | None = None
    needs: list[str] = field(default_factory=list)
    error_message: str = ""
    statuses: dict[str, str] = field(default_factory=dict)
    status_by_line: bool = False
    rules: dict[str, list[dict[str, str]]] = field(default_factory=dict)
    extract: dict[str, str] = field(default_factory=dict)
    inherit: list[str] = field(default_factory=list)
    separators: dict[str, str] = field(default_factory=dict)
    path_separator: str = ">"
    path_root: str = ""
    packed_lines: str | None = None
    footer: str | None = None
    date_formats: list[str] = field(default_factory=list)
    rating_scale: list[float] | None = None
    time_zones: dict[str, str] = field(default_factory=dict)


def normalize_words(cell: Cell) -> str:
    """Returns `cell` as lowercase, space-separated words: `OrderId` and `order_id` both give "order id"."""
    return " ".join(re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", str(cell)[:200]).casefold()))


def normalize_heading(heading: Cell) -> str:
    """Returns a comparison key for `heading`: `Order ID`, `order_id` and `OrderId` all give "orderid"."""
    return re.sub(r"[\W_]+", "", str(heading or "").casefold().replace("#", "no"))


@cache
def load_shop_layouts() -> list[Layout]:
    """Returns the layouts in shops/, in file name order."""
    declarations = (_read_declaration(path.stem) for path in sorted((_DIRECTORY / "shops").glob("*.toml")))
    return [Layout(**{**declaration, "kind": Kind(declaration["kind"])}) for declaration in declarations]


def _read_declaration(name: str) -> dict[str, Any]:
    keys = tomllib.loads((_DIRECTORY / "shops" / f"{name}.toml").read_text("utf-8"))
    base = _read_declaration(keys.pop("extends")) if "extends" in keys else {"columns": {}}
    return base | {key: base.get(key, {}) | value if isinstance(value, dict) else value for key, value in keys.items()}


@cache
def load_plain_config() -> dict[str, Any]:
    """Returns plain.toml, which configures detection for files that match no shop layout."""
    return tomllib.loads((_DIRECTORY / "plain.toml").read_text("utf-8"))


def get_heading_synonyms(field_name: str) -> list[list[str]]:
    """Returns the normalized headings for `field_name`, in tiers of descending priority. Its own name is first."""
    tiers = [field_name, *load_plain_config()["spellings"].get(field_name, [])]
    return [[normalize_heading(synonym) for synonym in tier.split(",")] for tier in tiers]


def count_known_headings(cells: Iterable[Cell]) -> int:
    """Counts the distinct `cells` that match a heading in any layout."""
    return len(_collect_known_headings().intersection(map(normalize_heading, cells)))


@cache
def _collect_known_headings() -> frozenset[str]:
    groups = [tier for name in load_plain_config()["spellings"] for tier in get_heading_synonyms(name)]
    for layout in load_shop_layouts():
        groups += layout.columns.values()
        groups += (alternatives.split("|") for alternatives in layout.recognise)
    return frozenset(normalize_heading(heading) for group in groups for heading in group)
