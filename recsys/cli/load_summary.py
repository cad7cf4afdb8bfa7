"""Prints the output of `recsys load`: the detected mapping, the row counts, and the dry-run preview."""

import json
import sys
from collections import deque
from datetime import UTC

from recsys.cli.output import Format, print_stdout, show_json, show_table
from recsys.formatting import format_count
from recsys.ingest.detection.mapping import Mapping
from recsys.ingest.options import Kind, LoadOptions
from recsys.ingest.parsing.records import iter_record_streams
from recsys.ingest.report import Report, SkipReason
from recsys.spreadsheet import write_csv

_MAX_EXAMPLES = 5
_TIME_COLUMNS = {"purchases": "purchased_at", "ratings": "rated_at", "events": "occurred_at"}
_STAGING_ONLY_COLUMNS = ("phone", "former_customer_id", "product_id")
_PREVIEW_KEYS = ("name", "layout", "kind", "columns", "unused_columns", "read", "skipped", "statuses")


def show_reports(reports: list[Report], output: Format) -> None:
    """Prints the `reports` of a finished load in the `output` format."""
    if output is Format.JSON:
        show_json([vars(report) for report in reports])
    elif output is Format.CSV:
        write_csv(sys.stdout, [list(vars(reports[0]))])
        for report in reports:
            cells = [json.dumps(value) if isinstance(value, dict) else value for value in vars(report).values()]
            write_csv(sys.stdout, [cells])
    else:
        for report in reports:
            _show_report(report)
        if any(report.stored or report.removed for report in reports if report.kind != Kind.EVENTS):
            print_stdout("Next: recsys rebuild")


def show_preview(mappings: list[Mapping], options: LoadOptions, output: Format) -> None:
    """Prints the first rows of `mappings`. Parses every row, so that a dry run raises the parse errors of a load."""
    previews = []
    for stream in iter_record_streams(mappings, options):
        deque(stream, maxlen=0)
        report, records = stream.report, stream.preview
        fields = [name for name in stream.columns if any(row.get(name) not in (None, "", []) for row in records)]
        fields = [name for name in fields if name not in _STAGING_ONLY_COLUMNS]
        headers = [_TIME_COLUMNS[report.kind] if name == "happened_at" else name for name in fields]
        rows = [[record[name] for name in fields] for record in records]
        previews.append(
            {key: getattr(report, key) for key in _PREVIEW_KEYS}
            | {"first_rows": [dict(zip(headers, row, strict=True)) for row in rows]}
        )
        if output is not Format.JSON:
            _show_mapping(report)
            show_table(headers, rows)
            print_stdout(f"  {format_count(report.read, 'row')} read, {report.read - report.skipped.total():,} usable.")
            for reason, row_count in report.skipped.items():
                print_stdout(f"  {row_count:,} would be skipped: {reason}")
    if output is Format.JSON:
        show_json(previews)
    else:
        print_stdout("This was a dry run. Nothing was loaded.")


def _show_mapping(report: Report) -> None:
    print_stdout(f"{report.name}: {report.layout}")
    if report.encoding and not report.encoding.lower().startswith("utf"):
        print_stdout(f"  Read as {report.encoding}. If accents look wrong, give --encoding.")
    width = max(map(len, report.columns))
    for field, headings in report.columns.items():
        print_stdout(f"  {field:<{width}} <- {headings}")
    if report.unused_columns:
        print_stdout(f"  Not used: {', '.join(report.unused_columns)}")
    if report.statuses:
        notes = dict.fromkeys(report.unsold_statuses, " (no sale)")
        counts = (f"{count:,} {status}{notes.get(status, '')}" for status, count in report.statuses.most_common())
        print_stdout(f"  Statuses: {', '.join(counts)}")
    if report.placeholders:
        print_stdout(f"  Read as guests: {', '.join(report.placeholders)}. For a real customer, give --customer ID.")


def _show_report(report: Report) -> None:
    _show_mapping(report)
    rows = format_count(report.read, "row")
    print_stdout(f"  {rows} read: {report.stored:,} stored, {report.skipped.total():,} skipped.")
    for reason, row_count in report.skipped.items():
        destination = f", written to {report.rejects}" if reason is SkipReason.INVALID else ""
        print_stdout(f"    {row_count:,} {reason}{destination}")
    if report.removed:
        lines = format_count(report.removed, "line")
        print_stdout(f"  Removed {lines} stored earlier: cancelled or unpaid since, or more complete in this file.")
    if report.renumbered:
        orders = format_count(report.renumbered, "order")
        print_stdout(f"  Kept apart {orders} whose number was already in use, as in: 7 ~2")

    totals = [format_count(report.customers, "customer")] if report.kind != Kind.ITEMS else []
    totals += [format_count(report.guests, "guest order")] if report.kind == Kind.PURCHASES else []
    totals += [format_count(report.items, "item")]
    totals += [format_count(report.returns, "return")] if report.kind == Kind.PURCHASES else []
    if report.first_at and report.last_at:
        totals += [f"from {report.first_at.astimezone(UTC):%Y-%m-%d} to {report.last_at.astimezone(UTC):%Y-%m-%d}"]
    print_stdout(f"  {', '.join(totals)}.")

    if report.charges:
        charges = ", ".join(_format_item(item_id, title) for item_id, title in report.charges.items())
        print_stdout(f"  Set aside as charges, not goods: {charges}")
        print_stdout("    To undo, in recsys psql: UPDATE recsys.items SET is_charge = false WHERE item_id = '...';")
    if report.near_duplicates:
        sets = format_count(len(report.near_duplicates), "set")
        examples = ", ".join(" and ".join(item_ids) for item_ids in report.near_duplicates[:_MAX_EXAMPLES])
        hint = " (--format json lists all)" if len(report.near_duplicates) > _MAX_EXAMPLES else ""
        print_stdout(f"  Kept apart {sets} of near-duplicate codes: {examples}{hint}")


def _format_item(item_id: str, title: str | None) -> str:
    return f"{item_id} ({title})" if title and title != item_id else item_id
