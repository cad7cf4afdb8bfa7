"""Streams a mapped sheet as CSV for COPY, and counts every row that it skips."""

import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, suppress
from operator import itemgetter
from typing import Any

from recsys.errors import RecsysError
from recsys.ingest.detection.mapping import Mapping, map_purchase_events
from recsys.ingest.errors import MappingError
from recsys.ingest.options import Kind, LoadOptions, RatingScale
from recsys.ingest.parsing.catalog_items import ItemNormalizer
from recsys.ingest.parsing.cells import parse_text
from recsys.ingest.parsing.currencies import iter_rows_with_order_currency
from recsys.ingest.parsing.customer_ids import CustomerNormalizer
from recsys.ingest.parsing.feedback import EventNormalizer, RatingNormalizer
from recsys.ingest.parsing.fields import TIME_FIELDS, FieldParser, build_field_parsers
from recsys.ingest.parsing.purchase_lines import PurchaseNormalizer
from recsys.ingest.parsing.row_encoder import RowEncoder
from recsys.ingest.parsing.row_errors import BadFieldError, CellCountError, SkippedRowError, describe_row_error
from recsys.ingest.parsing.statuses import STATUS_FIELDS, StatusClassifier
from recsys.ingest.rejects import RejectsWriter
from recsys.ingest.report import Report, SkipReason
from recsys.ingest.sheet import Cell, Record, format_cell

_ORDER_FIELDS = ("customer_id", "former_customer_id", "email", "phone", "order_id", "source", *TIME_FIELDS)
_TOTALS_LABELS = frozenset(
    spelling + colon
    for word in ("Total", "Totals", "Grand total", "Subtotal", "Sum")
    for spelling in (word, word.title(), word.upper(), word.lower())
    for colon in ("", ":")
)
_CHUNK_CHARACTERS = 60_000
_PREVIEW_ROWS = 5


def iter_record_streams(
    mappings: list[Mapping],
    options: LoadOptions,
    resolve_scale: Callable[[str, RatingScale | None], RatingScale | None] = lambda _, declared: declared,
) -> Iterator[RecordStream]:
    """Yields a stream for each of `mappings`, and a second one for an event log that contains purchases.

    Consume each stream before requesting the next. `resolve_scale` takes a sheet's name and declared rating scale.
    """
    for mapping in mappings:
        scale = None
        if mapping.layout.kind is Kind.RATINGS:
            bounds = options.rating_scale or mapping.layout.rating_scale
            scale = resolve_scale(mapping.sheet.name, (bounds[0], bounds[1]) if bounds else None)
        with closing(RejectsWriter(mapping)) as rejects:
            yield (stream := RecordStream(mapping, options, scale, rejects if options.skip_bad_rows else None))
        if stream.report.skipped[SkipReason.PURCHASE_EVENT]:
            yield from iter_record_streams([map_purchase_events(mapping)], options, resolve_scale)


class RecordStream:
    """A single-use iterable of CSV chunks. An invalid row goes to `rejects`, or raises if that is None."""

    def __init__(
        self, mapping: Mapping, options: LoadOptions, scale: RatingScale | None, rejects: RejectsWriter | None
    ) -> None:
        sheet, layout = mapping.sheet, mapping.layout
        headings = {field: mapping.format_headings(field) for field in mapping.columns if field != "former_customer_id"}
        unused_headings = mapping.list_unused_headings()
        self.report = Report(sheet.name, layout.name, layout.kind, headings, unused_headings, sheet.encoding)
        self.preview: list[Record] = []
        self._mapping = mapping
        self._rejects = rejects
        self._statuses = StatusClassifier(layout, options, self.report)
        self._status_fields = [field for field in STATUS_FIELDS if field in mapping.columns]
        self._customers = CustomerNormalizer(mapping, options)

        # Item fields and order fields repeat independently of each other, so each group has its own cache.
        parsers = build_field_parsers(mapping, options)
        item_parsers = {field: parser for field, parser in parsers.items() if field not in _ORDER_FIELDS}
        order_parsers = {field: parser for field, parser in parsers.items() if field in _ORDER_FIELDS}
        normalizer = self._create_normalizer(options, scale, self._iter_raw_records(item_parsers))
        self._item_encoder = RowEncoder(item_parsers, normalizer.normalize, normalizer.columns)
        # An order's lines are adjacent, so a small cache is enough.
        self._order_encoder = RowEncoder(order_parsers, self._customers.normalize, self._customers.columns, 300_000)
        self.columns = ["position", *normalizer.columns, *self._customers.columns]

    def __iter__(self) -> Iterator[str]:
        # The loop runs once per row, so attributes are bound to local variables first.
        item_encoder, select_item = self._item_encoder, self._item_encoder.select_cells
        order_encoder, select_order = self._order_encoder, self._order_encoder.select_cells
        column_count, non_data_labels = len(self._mapping.header), _TOTALS_LABELS | {self._mapping.header[0]}
        status_columns = [self._mapping.columns[field][0] for field in self._status_fields]
        select_statuses = itemgetter(*status_columns, status_columns[0]) if status_columns else None
        status_counts: dict[Any, int] = {}
        row_count, chunk = 0, ""
        for row_number, cells in iter_rows_with_order_currency(self._mapping):
            row_count += 1
            try:
                if len(cells) != column_count or cells[0] in non_data_labels:
                    self._check_row_shape(cells)
                chunk += f"{row_count}{item_encoder[select_item(cells)]}{order_encoder[select_order(cells)]}\n"
            except (SkippedRowError, BadFieldError, CellCountError, IndexError) as error:
                if any(map(format_cell, cells)):
                    self._handle_row_error(row_number, cells, error)
                else:
                    row_count -= 1
                continue
            if select_statuses:
                key = select_statuses(cells)
                status_counts[key] = status_counts.get(key, 0) + 1
            if row_count <= 100 and len(self.preview) < _PREVIEW_ROWS:
                record = order_encoder.parse_record(select_order(cells)) | item_encoder.parse_record(select_item(cells))
                self.preview.append({name: record.get(name) for name in self.columns[1:]})
            if len(chunk) > _CHUNK_CHARACTERS:
                self._flush_counts(row_count, status_counts)
                yield chunk
                chunk = ""
        self._flush_counts(row_count, status_counts)
        self._finish_report()
        yield chunk

    def _create_normalizer(
        self, options: LoadOptions, scale: RatingScale | None, all_records: Iterator[Record]
    ) -> PurchaseNormalizer | RatingNormalizer | EventNormalizer | ItemNormalizer:
        match self._mapping.layout.kind:
            case Kind.PURCHASES:
                return PurchaseNormalizer(self._mapping, self._statuses, options.currency)
            case Kind.RATINGS:
                return RatingNormalizer(scale, all_records)
            case Kind.EVENTS:
                return EventNormalizer()
            case Kind.ITEMS:
                return ItemNormalizer(self._mapping, all_records)

    def _iter_raw_records(self, parsers: dict[str, FieldParser]) -> Iterator[Record]:
        """A separate pass over the sheet, without normalization. It ignores errors, which the main pass reports."""
        encoder = RowEncoder(parsers, lambda _: None, [])
        for _, cells in self._mapping.iter_data_rows():
            with suppress(BadFieldError, IndexError):
                yield encoder.parse_record(encoder.select_cells(cells))

    def _check_row_shape(self, cells: Sequence[Cell]) -> None:
        header, rest = self._mapping.header, [format_cell(cell) for cell in cells[1:]]
        if cells[0] == header[0] and rest[:1] == header[1:2]:
            raise SkippedRowError(SkipReason.REPEATED_HEADER)
        if cells[0] in _TOTALS_LABELS and "" in rest and not any(re.search(r"[^\W\d_]", cell) for cell in rest):
            raise SkippedRowError(SkipReason.TOTALS)
        if any(rest[len(header) - 1 :]):
            raise CellCountError

    def _handle_row_error(self, row_number: int, cells: Sequence[Cell], error: Exception) -> None:
        sheet, footer = self._mapping.sheet, self._mapping.layout.footer
        if footer and re.fullmatch(footer, " ".join(map(format_cell, cells)).strip()):
            self.report.skipped[SkipReason.TOTALS] += 1
        elif isinstance(error, SkippedRowError):
            self.report.skipped[error.reason] += 1
        elif self._rejects:
            self._rejects.write_row(row_number, cells, describe_row_error(self._mapping, cells, error))
            self.report.skipped[SkipReason.INVALID] += 1
        else:
            suggests_columns_flag = isinstance(error, BadFieldError) and error.field in TIME_FIELDS
            raise (MappingError if suggests_columns_flag else RecsysError)(
                f"{sheet.name}, {sheet.unit} {row_number}: {describe_row_error(self._mapping, cells, error)}. "
                "Fix it, or skip such rows with --skip-bad-rows."
            ) from None

    def _flush_counts(self, row_count: int, status_counts: dict[Any, int]) -> None:
        self.report.read = row_count
        if self._mapping.layout.kind is Kind.PURCHASES:
            for cells, count in status_counts.items():
                self._statuses.count_lines(dict(zip(self._status_fields, map(parse_text, cells), strict=False)), count)
        status_counts.clear()

    def _finish_report(self) -> None:
        report = self.report
        report.placeholders = sorted(self._customers.placeholders)
        report.rejects = str(self._rejects.path) if self._rejects and self._rejects.path else None
        if report.read and report.skipped[SkipReason.INVALID] == report.read:
            raise RecsysError(f"{report.name}: every row is invalid. {report.rejects} gives the reasons.")
        self._statuses.finish_report()
