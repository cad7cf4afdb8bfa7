"""`recsys connect`, `sync` and `disconnect`."""

from typing import Annotated

import typer

from recsys import NothingToDoError, RecsysError, Sync, database
from recsys.cli.app import open_installed_database
from recsys.cli.output import Format, FormatOption, print_stderr, print_stdout, show_records
from recsys.cli.scheduled import map_errors_to_exit_codes, print_log_line
from recsys.schema.revision import get_installed_revision
from recsys.sync import procedures
from recsys.sync.presets import PLATFORMS, get_preset_path, resolve_sources
lazy from recsys.schema.migrate import migrate

Source = Annotated[str | None, typer.Option(metavar="VIEW", help="A view, table or SELECT with our column names.")]
Force = Annotated[bool, typer.Option("--force", help="Go on although a source has nearly emptied.")]


def connect(
    context: typer.Context,
    platform: Annotated[str | None, typer.Argument(help=f"{', '.join(PLATFORMS)}, or a file like theirs.")] = None,
    purchases: Source = None,
    items: Source = None,
    ratings: Source = None,
    force: Force = False,
    sql: Annotated[bool, typer.Option("--sql", help="Print the platform's file instead, to edit.")] = False,
) -> None:
    """Mirror the shop's own tables, from now on."""
    if sql and platform:
        print(get_preset_path(platform).read_text("utf-8"), end="")
        return
    sources = resolve_sources(platform, {"purchases": purchases, "items": items, "ratings": ratings})
    if sql or not sources:
        raise RecsysError(f"Name a platform ({', '.join(PLATFORMS)}){'.' if sql else ', or give --purchases VIEW.'}")

    conninfo = database.resolve_conninfo(context.obj)
    with database.connect(conninfo) as connection:
        if get_installed_revision(connection) is None:
            migrate(conninfo)
        connection.add_notice_handler(lambda notice: print_stderr(notice.message_primary or ""))
        results = procedures.connect_sources(connection, sources, force=force)
    print_stdout(f"Connected. {_format_summary(results)}")
    print_stdout("Next, run: recsys rebuild. From now on, each refresh and rebuild syncs first.")


def sync(
    context: typer.Context,
    full: Annotated[bool, typer.Option("--full", help="Compare everything, whatever updated_at says.")] = False,
    force: Force = False,
    output: FormatOption = Format.TABLE,
) -> None:
    """Bring our rows up to date with the connected tables."""
    try:
        with map_errors_to_exit_codes():
            results = procedures.sync(database.resolve_conninfo(context.obj), full=full, force=force)
    except NothingToDoError as error:
        print_stderr(str(error))
        return
    if output is Format.TABLE:
        print_log_line(f"Synced. {_format_summary(results)}")
    else:
        show_records(output, Sync, results)


def disconnect(context: typer.Context) -> None:
    """Stop mirroring the shop's tables. The rows that were copied stay."""
    with open_installed_database(context) as connection:
        procedures.disconnect(connection)
    print_stdout("Disconnected. The rows that were copied stay.")


def _format_summary(results: list[Sync]) -> str:
    sentences = [f"{row.kind.title()}: {row.added:,} written, {row.removed:,} removed." for row in results]
    if rejected_count := sum(row.rejected for row in results):
        sentences.append(f"{rejected_count:,} invalid rows are skipped: see recsys.sync_rejects.")
    return " ".join(sentences)
