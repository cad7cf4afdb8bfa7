"""Builds the parser for each mapped field."""

import re
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any

from recsys.ingest.detection.mapping import Mapping
from recsys.ingest.layouts import Layout
from recsys.ingest.options import Kind, LoadOptions
from recsys.ingest.parsing import cells
from recsys.ingest.parsing.currencies import extract_currency, parse_currency
from recsys.ingest.parsing.numbers import NumberParser
from recsys.ingest.parsing.times import TimeParser
from recsys.ingest.sheet import Cell

type Parser = Callable[[Any], Any]  # Takes one cell, or a tuple of cells for a field with several columns.
type FieldParser = tuple[list[int], Parser]  # A field's column indexes, and its parser.

TIME_FIELDS = ("purchased_at", "rated_at", "occurred_at")
_TIME_PART_FIELDS = ("time_of_day", "time_zone")
_NUMBER_FIELDS = (
    *("quantity", "refunded_quantity", "cancelled_quantity", "stock", "rating"),
    *("price", "sale_price", "surcharge", "line_total", "discount", "amount", "refunded_amount"),
)
_AMOUNT_FIELDS = ("amount", "line_total", "price")  # The sources of a line's amount, by priority.
_UNCACHED_FIELDS = ("order_id", "customer_id")  # Too many distinct values for a cache to help.
_IDS = (
    "customer_id",
    "former_customer_id",
    "item_id",
    "product_id",
    "order_id",
    "group_id",
    "parent_id",
    "row_id",
    "source",
)
_PARSERS: dict[str, Parser] = {
    **dict.fromkeys(_IDS, cells.parse_identifier),
    "currency": parse_currency,
    "email": cells.parse_email,
    "phone": cells.parse_phone,
    "available": cells.parse_boolean,
    "cancelled_at": cells.parse_cancellation,
    "voided": cells.parse_cancellation,
    "kind": cells.parse_event_kind,
}


class _ParseCache(dict[Any, Any]):
    """Memoizes `parse`, because most cell values repeat. A dict hit is several times cheaper than an lru_cache hit."""

    def __init__(self, parse: Parser) -> None:
        self._parse = parse

    def __missing__(self, cell: Any) -> Any:
        if len(self) > 50_000:
            self.clear()
        self[cell] = value = self._parse(cell)
        return value


def build_field_parsers(mapping: Mapping, options: LoadOptions) -> dict[str, FieldParser]:
    """Returns the parser of each field in `mapping`, using the number and date formats in `options`."""
    number_parser = NumberParser(
        options.decimal, mapping.sheet.delimiter, partial(_iter_cells, mapping, _NUMBER_FIELDS)
    )
    parsers: dict[str, FieldParser] = {}
    for field, indexes in mapping.columns.items():
        if field in _TIME_PART_FIELDS:
            continue
        if field in (*TIME_FIELDS, "sale_starts_at", "sale_ends_at"):
            indexes, parse = _build_time_parser(mapping, options, field)
        elif field == "categories":
            parse = partial(_parse_categories, mapping.layout, len(indexes))
        else:
            parse = number_parser.parse if field in _NUMBER_FIELDS else _PARSERS.get(field, cells.parse_text)
            if field == "item_id" and len(indexes) == 1 and mapping.layout.kind is Kind.PURCHASES:
                parse = cells.parse_purchased_item_id
            if field == "tags":
                parse = partial(cells.parse_list, separator=mapping.layout.separators.get(field))
            if pattern := mapping.layout.extract.get(field):
                is_overridden = field == "customer_id" and field in options.columns
                parse = partial(_extract_and_parse, re.compile(pattern + ("|(.+)" if is_overridden else "")), parse)
            if len(indexes) > 1:
                parse = partial(_parse_first_nonblank, parse)
        parsers[field] = (indexes, parse if field in _UNCACHED_FIELDS else _ParseCache(parse).__getitem__)
    amount_indexes = [index for field in _AMOUNT_FIELDS for index in mapping.columns.get(field, [])]
    if amount_indexes and mapping.layout.kind is Kind.PURCHASES:
        parse = _ParseCache(extract_currency).__getitem__
        parsers["amount_currency"] = (
            amount_indexes,
            partial(_parse_first_nonblank, parse) if len(amount_indexes) > 1 else parse,
        )
    return parsers


def _build_time_parser(mapping: Mapping, options: LoadOptions, field: str) -> FieldParser:
    location = f'{mapping.sheet.name}, column "{mapping.format_headings(field)}"'
    parse = TimeParser(options, mapping.layout, location, partial(_iter_cells, mapping, [field])).parse
    parts = [part for part in _TIME_PART_FIELDS if part in mapping.columns]

    def parse_to_iso(values: Any) -> str | None:
        timestamp = parse(values[0], **dict(zip(parts, values[1:], strict=True))) if parts else parse(values)
        return timestamp.isoformat(" ") if timestamp else None

    return [mapping.columns[name][0] for name in (field, *parts)], parse_to_iso


def _parse_categories(layout: Layout, column_count: int, values: Any) -> list[str] | None:
    """Returns distinct paths in the form "Drinks > Spirits", without the layout's `path_root`."""
    separator = layout.separators.get("categories", "\n" if layout.recognise else None)
    paths = []
    for cell in values if column_count > 1 else [values]:
        for path in cells.parse_list(cell, separator) or []:
            segments = [segment.strip() for segment in cells.split_unescaped(path, layout.path_separator)]
            paths.append(" > ".join(segments[1:] if segments[0] == layout.path_root else segments))
    return list(dict.fromkeys(filter(None, paths))) or None


def _extract_and_parse(pattern: re.Pattern[str], parse: Parser, cell: Cell) -> Any:
    match = pattern.match(value) if (value := cells.parse_text(cell)) else None
    if match is None:
        return None
    group = match[match.lastindex or 0]
    return parse(cell if group == value else group)


def _parse_first_nonblank(parse: Parser, values: Sequence[Cell]) -> Any:
    return next((value for value in map(parse, values) if value is not None), None)


def _iter_cells(mapping: Mapping, fields: Sequence[str]) -> Iterator[Cell]:
    indexes = [index for field in fields for index in mapping.columns.get(field, [])]
    return (row[index] for _, row in mapping.iter_data_rows() for index in indexes if index < len(row))
