"""Writes mapped sheets to the database in one transaction."""

from collections.abc import Callable
from functools import partial

from recsys.database import Connection, connect, enable_disconnect_check, fetch_row
from recsys.errors import RecsysError
from recsys.ingest import item_changes, purchase_steps
from recsys.ingest.detection.mapping import Mapping
from recsys.ingest.options import Kind, LoadOptions, RatingScale
from recsys.ingest.parsing.records import iter_record_streams
from recsys.ingest.progress import ProgressReporter
from recsys.ingest.report import Report, SkipReason
from recsys.ingest.staging import StagingTable
from recsys.resources import load_queries
from recsys.schema.revision import get_installed_revision, require_current_schema
lazy from recsys.schema.migrate import migrate

query = load_queries(__file__)

_MIN_ROWS_TO_VACUUM = 10_000
_ROWS_PER_CHUNK = 500_000
_SKIP_REASONS = {
    "erased": SkipReason.ERASED,
    "cancelled": SkipReason.CANCELLED,
    "voided": SkipReason.CANCELLED,
    "unpaid": SkipReason.UNPAID,
    "waiting": SkipReason.UNPAID,
}


def load(
    conninfo: str, mappings: list[Mapping], options: LoadOptions, log: Callable[[str], None] = lambda _: None
) -> list[Report]:
    """Stores `mappings` in the database at `conninfo`, installing the schema if it has none. Progress goes to `log`."""
    with connect(conninfo) as connection, ProgressReporter(log) as progress:
        if get_installed_revision(connection) is None:
            migrate(conninfo)
        require_current_schema(connection)
        with connection.transaction():
            enable_disconnect_check(connection)
            progress.activity = "waiting for another load, or an erasure"
            connection.execute(query("begin_load"))
            connection.execute(query("set_time_zone"), {"timezone": str(options.timezone)})
            streams = iter_record_streams(mappings, options, partial(_resolve_rating_scale, connection))
            reports = [_store_rows(StagingTable(connection, stream, progress), options) for stream in streams]
            connection.execute(query("end_load"))
            item_changes.apply_before_commit(connection)
        item_changes.apply_after_commit(connection, progress)
        if sum(report.stored for report in reports) >= _MIN_ROWS_TO_VACUUM:
            progress.activity = "vacuuming"
            connection.execute(query("vacuum_loaded_tables"))
    return reports


def _store_rows(staging: StagingTable, options: LoadOptions) -> Report:
    report, kind = staging.report, staging.report.kind
    if kind == Kind.PURCHASES:
        purchase_steps.fill_missing_fields(staging)
        purchase_steps.reject_shared_accounts(staging, options)
    if kind != Kind.ITEMS:
        _ingest_rows(staging, options)

    staging.refresh_totals()
    staging.execute("compute_item_totals")
    vars(report).update(staging.fetch_row("summarize_staged_rows", has_orders=kind == Kind.PURCHASES)._asdict())
    report.near_duplicates = [row.item_ids for row in staging.fetch_rows("find_near_duplicate_ids")]
    if kind == Kind.PURCHASES:
        purchase_steps.queue_item_descriptions(staging)
    elif kind == Kind.ITEMS:
        staging.execute("queue_catalog_changes")
        report.stored = report.items
    staging.execute("drop_staging_tables")

    duplicate_count = report.read - report.stored - report.skipped.total()
    report.skipped[SkipReason.SUPERSEDED if kind == Kind.ITEMS else SkipReason.ALREADY_STORED] = duplicate_count
    report.skipped = +report.skipped  # Drops the zero counts.
    return report


def _ingest_rows(staging: StagingTable, options: LoadOptions) -> None:
    report = staging.report
    state = staging.fetch_row("read_ingest_options", kind=report.kind, has_statuses="outcome" in staging.columns)
    result = staging.fetch_row(
        "ingest_staged_rows",
        kind=report.kind,
        chunk_count=report.read // _ROWS_PER_CHUNK + 1,
        adds_quantity=bool(options.columns.get("quantity")),
        adds_time=bool(options.columns.get("purchased_at")),
        **state._asdict(),
    )
    report.stored, report.removed, report.renumbered, skipped_counts = result
    for status, row_count in skipped_counts.items():
        report.skipped[_SKIP_REASONS[status]] += row_count
        staging.mark_modified(row_count)


def _resolve_rating_scale(connection: Connection, sheet_name: str, declared: RatingScale | None) -> RatingScale:
    """Returns the scale to validate ratings against. `declared` replaces the setting only if no rating is stored."""
    stored = fetch_row(connection, query("read_rating_scale"))
    minimum, maximum = stored.rating_min, stored.rating_max
    if declared is None or declared == (minimum, maximum):
        return minimum, maximum
    if stored.has_ratings:
        raise RecsysError(
            f"{sheet_name} has a rating scale of {declared[0]:g} to {declared[1]:g}, but the stored ratings "
            f"have {minimum:g} to {maximum:g}. Convert the file, and give --rating-scale {minimum:g}-{maximum:g}."
        )
    connection.execute(query("set_rating_scale"), {"rating_min": declared[0], "rating_max": declared[1]})
    return declared
