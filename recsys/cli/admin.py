"""The administrative commands: status, grant and uninstall."""

import sys
from dataclasses import asdict
from datetime import datetime
from enum import StrEnum
from typing import Annotated

import typer

from recsys.cli.app import open_installed_database
from recsys.cli.output import Format, FormatOption, print_stdout, show_json
from recsys.database import fetch_row
from recsys.errors import RecsysError
from recsys.formatting import format_count, format_relative_time
from recsys.resources import load_queries
from recsys.schema.uninstall import check_no_dependents, drop_schema
from recsys.spreadsheet import write_csv
from recsys.status import Status, read_status

query = load_queries(__file__)


class Purpose(StrEnum):
    ANALYST = "analyst"
    APP = "app"
    BUILDER = "builder"


_PERMISSION_SUMMARIES = {
    Purpose.ANALYST: "read the tables and ask for every list",
    Purpose.APP: "ask for every list, write orders, feedback, items and rules, and merge and forget customers",
    Purpose.BUILDER: "sync, and rebuild and refresh the model",
}


def status(
    context: typer.Context,
    max_age: Annotated[str, typer.Option(help="How old the last rebuild may be.")] = "26 hours",
    max_lag: Annotated[
        str | None, typer.Option(help="How long a change may wait for a refresh, such as '10 minutes'.")
    ] = None,
    max_silence: Annotated[str, typer.Option(help="How long the shop may go without a new order.")] = "7 days",
    output_format: FormatOption = Format.TABLE,
) -> None:
    """Show the data, the model's age and its problems. Exits with 1 if it is missing, stale or failed."""
    with open_installed_database(context) as connection:
        report = read_status(connection, max_age, max_lag, max_silence)
    if output_format is Format.JSON:
        show_json(asdict(report) | {"is_healthy": report.is_healthy})
    elif output_format is Format.CSV:
        row = asdict(report) | {"problems": [f"{entry.problem} {entry.fix}" for entry in report.problems]}
        write_csv(sys.stdout, [list(row), list(row.values())])
    else:
        _show_status(report)
    raise typer.Exit(0 if report.is_healthy else 1)


def _show_status(report: Status) -> None:
    counts = {"purchase": report.purchases, "rating": report.ratings, "event": report.events}
    counts["catalogue item"] = report.catalogue_items
    shares = [(report.items_without_fallback, "items"), (report.customers_without_fallback, "customers")]
    values_by_label = {
        "Schema": f"revision {report.revision}",
        "Data": ", ".join(format_count(count, noun) for noun, count in counts.items()),
        "Newest order": report.newest_order_at and _format_time(report.newest_order_at),
        "Synced": report.synced_at and _format_time(report.synced_at),
        "Rebuilt": _format_time(report.rebuilt_at),
        "Refreshed": report.updated_at != report.rebuilt_at and _format_time(report.updated_at),
        "Running": report.running,
        "Pending": f"{format_count(report.pending, 'change')}, since {_format_time(report.pending_since)}"
        if report.pending
        else "nothing",
        "Waiting": report.waiting_best_sellers
        and f"{format_count(report.waiting_best_sellers, 'best seller')} with small changes",
        "No fallback": report.rebuilt_at
        and " and ".join(f"{share or 0:.0%} of {name}" for share, name in shares) + " (lists of ten, from a sample)",
    }
    for label, value in values_by_label.items():
        if value:
            print_stdout(f"{label:<13} {value}")
    print_stdout()
    for entry in report.problems:
        print_stdout(f"{'Problem' if entry.is_critical else 'Note'}: {entry.problem}\n  {entry.fix}")
    if report.is_healthy:
        print_stdout("Nothing else is wrong." if report.problems else "The model is healthy.")


def _format_time(timestamp: datetime | None) -> str:
    return f"{timestamp:%Y-%m-%d %H:%M %Z} ({format_relative_time(timestamp)})" if timestamp else "never"


def grant(
    context: typer.Context,
    role: Annotated[str, typer.Argument(help="An existing PostgreSQL role.")],
    purpose: Annotated[Purpose, typer.Option("--as", help="What the role is for.")],
) -> None:
    """Give a role the least that an analyst, an app or a builder needs."""
    with open_installed_database(context) as connection:
        fetch_row(connection, query("grant_role"), role=role, purpose=purpose.value)
    print_stdout(f"{role} may now {_PERMISSION_SUMMARIES[purpose]}.")


def uninstall(
    context: typer.Context, yes: Annotated[bool, typer.Option("--yes", "-y", help="Don't ask.")] = False
) -> None:
    """Remove the schema recsys, with every purchase, rating and item in it."""
    with open_installed_database(context) as connection:
        check_no_dependents(connection)
        database_name = connection.info.dbname
    prompt = f'Delete the schema recsys from "{database_name}", with all its purchases, ratings, events and items?'
    if not (yes or typer.confirm(prompt, err=True)):
        raise RecsysError("Nothing was removed.")
    with open_installed_database(context) as connection:
        drop_schema(connection)
    print_stdout(f'Removed the schema recsys from "{database_name}". Remove its scheduled jobs too.')
