"""Detects a sheet's layout, and maps its columns to fields."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice

from recsys.errors import RecsysError
from recsys.ingest.detection.column_heuristics import reject_unmapped_candidates
from recsys.ingest.detection.generic_columns import find_likely_column, infer_kind, map_by_synonyms
from recsys.ingest.detection.header import Columns, Header, find_header
from recsys.ingest.errors import MappingError, UnrecognisedSheetError, format_cells
from recsys.ingest.layouts import Layout, load_plain_config, load_shop_layouts
from recsys.ingest.options import Kind, LoadOptions
from recsys.ingest.readers.baskets import unpack_baskets
from recsys.ingest.readers.packed_lines import unpack_lines
from recsys.ingest.sheet import Row, Sheet

_REQUIRED_FIELDS = {
    Kind.PURCHASES: ["item_id"],
    Kind.RATINGS: ["customer_id", "item_id", "rating"],
    Kind.EVENTS: ["customer_id", "item_id", "kind"],
    Kind.ITEMS: ["item_id"],
}
# Overriding a key with --columns disables its dependent fields.
_DEPENDENT_FIELDS = {"category": ["categories"], "price": ["sale_price"], "item_id": ["product_id"]}


@dataclass(frozen=True)
class Mapping:
    """A sheet, its layout, and the column indexes of each mapped field."""

    sheet: Sheet
    layout: Layout
    header: list[str]
    data_offset: int
    columns: Columns

    def iter_data_rows(self) -> Iterator[Row]:
        return islice(self.sheet.rows(), self.data_offset, None)

    def format_headings(self, field: str) -> str:
        return ", else ".join(self.header[index] for index in self.columns[field])

    def list_unused_headings(self) -> list[str]:
        used = {index for indexes in self.columns.values() for index in indexes}
        prefix = self.layout.packed_lines or ()
        return [name for index, name in enumerate(self.header) if index not in used and not name.startswith(prefix)]


def map_columns(sheet: Sheet, options: LoadOptions) -> Mapping:
    """Maps `sheet` by the first matching shop layout, else by heading synonyms. `options.columns` overrides both."""
    header = find_header(unpack_baskets(sheet) if options.baskets else sheet, options)
    layout = next((layout for layout in load_shop_layouts() if _match_layout(layout, header, options)), None)
    if layout and layout.packed_lines:
        header = unpack_lines(header, layout)

    overrides = {field: header.resolve_override(field, name) for field, name in options.columns.items()}
    disabled = [dependent for field in overrides for dependent in _DEPENDENT_FIELDS.get(field, [])]
    disabled += ["email", "phone"] if overrides.get("customer_id") == [] else []
    overrides = {field: [] for field in disabled} | overrides
    if layout:
        columns = {field: header.find_columns(names) for field, names in layout.columns.items()} | overrides
        if layout.error_message and not (layout.needs and all(columns[field] for field in layout.needs)):
            raise RecsysError(f"{sheet.name} is {layout.name}. {layout.error_message}")
        _validate_fields(header, layout, columns, options)
    else:
        layout = _make_plain_layout(options.kind or infer_kind(header, overrides))
        columns = map_by_synonyms(header, layout.kind, overrides)
        _validate_fields(header, layout, columns, options)
        if header.data_offset:
            reject_unmapped_candidates(header, layout.kind, columns, options)
    return _make_mapping(header, layout, columns)


def map_purchase_events(events: Mapping) -> Mapping:
    """Remaps the event log `events` as purchases, for a second pass that loads its purchase rows."""
    header = Header(events.sheet, events.header, events.data_offset)
    renames = {"kind": "line_type", "occurred_at": "purchased_at"}
    overrides = {renames.get(field, field): indexes for field, indexes in events.columns.items()}
    return _make_mapping(header, _make_plain_layout(Kind.PURCHASES), map_by_synonyms(header, Kind.PURCHASES, overrides))


def _make_mapping(header: Header, layout: Layout, columns: Columns) -> Mapping:
    enabled = {field: indexes for field, indexes in columns.items() if indexes}
    return Mapping(header.sheet, layout, header.names, header.data_offset, enabled)


def _make_plain_layout(kind: Kind) -> Layout:
    return Layout(f"plain {kind}", kind, {}, rules=load_plain_config()["rules"].get(kind, {}), status_by_line=True)


def _match_layout(layout: Layout, header: Header, options: LoadOptions) -> bool:
    def match_majority(pattern: str, values: list[str]) -> bool:
        return 2 * sum(bool(re.fullmatch(pattern, value, re.IGNORECASE)) for value in values) > len(values)

    pattern = layout.recognise_values
    return (
        options.kind in (None, layout.kind)
        and all(header.find_columns(alternatives.split("|")) for alternatives in layout.recognise)
        and (not pattern or any(match_majority(pattern, values) for values in header.samples))
    )


def _validate_fields(header: Header, layout: Layout, columns: Columns, options: LoadOptions) -> None:
    kind = layout.kind
    fields = dict.fromkeys([*load_plain_config()["fields"][kind], *layout.columns])
    for field in options.columns.keys() - fields:
        if options.columns[field]:
            raise MappingError(f'--columns: {kind} have no field "{field}". They have: {", ".join(fields)}.')
    for field in _REQUIRED_FIELDS[kind]:
        if not columns.get(field):
            hint = f"Name it with --columns {field}=NAME"
            if (index := find_likely_column(header, field, columns)) is not None:
                hint = f'  If it is "{header.names[index]}", add: {header.format_override(field, index)}'
            raise UnrecognisedSheetError(
                f"{header.sheet.name} looks like {kind}, but no column looks like {field}. "
                f"It has: {format_cells(header.names)}\n{hint}"
            )
