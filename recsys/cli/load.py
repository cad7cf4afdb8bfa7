"""`recsys load`."""

from typing import Annotated

import typer

from recsys.cli.output import Format, FormatOption, print_stderr
from recsys.database import resolve_conninfo
from recsys.errors import RecsysError
from recsys.ingest.errors import MappingError
from recsys.ingest.options import Kind, LoadOptions, parse_columns, parse_rating_scale, parse_timezone
lazy from recsys.cli.load_summary import show_preview, show_reports
lazy from recsys.ingest.inputs import open_mapped_files, open_mapped_query
lazy from recsys.ingest.load import load as load_mappings


def load(
    context: typer.Context,
    files: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="[FILE]...", help="CSV, TSV, Excel, Parquet or JSON Lines, gzipped or not; - for stdin."
        ),
    ] = None,
    query: Annotated[str | None, typer.Option(help="A SELECT on your own tables, in place of files.")] = None,
    kind: Annotated[Kind | None, typer.Option(help="What the rows are.", show_default="from the header")] = None,
    columns: Annotated[
        list[str] | None,
        typer.Option(help="item_id=SKU,customer_id=Email; or, without a header, customer_id,item_id,rating."),
    ] = None,
    source: Annotated[str | None, typer.Option(help="A name that keeps this shop's order numbers apart.")] = None,
    currency: Annotated[
        str | None, typer.Option(metavar="CODE", help="The currency of amounts that name none, such as USD.")
    ] = None,
    baskets: Annotated[bool, typer.Option("--baskets", help="Each line lists the items of one order.")] = False,
    sold: Annotated[list[str] | None, typer.Option(metavar="STATUS", help="A status that is a sale.")] = None,
    not_sold: Annotated[list[str] | None, typer.Option(metavar="STATUS", help="A status that is no sale.")] = None,
    guest: Annotated[list[str] | None, typer.Option(metavar="ID", help="A customer id that stands for nobody.")] = None,
    customer: Annotated[
        list[str] | None, typer.Option(metavar="ID", help="An id that is one customer, whatever it looks like.")
    ] = None,
    rating_scale: Annotated[str | None, typer.Option(help="The worst and best rating, such as 0-10.")] = None,
    timezone: Annotated[str | None, typer.Option(help="The zone of times that name none.", show_default="UTC")] = None,
    date_format: Annotated[str | None, typer.Option(help="dmy, mdy, unix, or a pattern such as %d/%m/%Y.")] = None,
    decimal: Annotated[
        str | None, typer.Option(help="The decimal mark, . or , where the file doesn't show it.")
    ] = None,
    encoding: Annotated[str | None, typer.Option(help="The text encoding.", show_default="detected")] = None,
    sheet: Annotated[str | None, typer.Option(help="One sheet of a workbook.", show_default="all with data")] = None,
    skip_bad_rows: Annotated[
        bool, typer.Option("--skip-bad-rows", help="Write bad rows to NAME.rejects.csv, and load the rest.")
    ] = False,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Show what is understood, and store nothing.")] = False,
    output: FormatOption = Format.TABLE,
) -> None:
    """Load orders, ratings, events or a catalogue. All or nothing, and safe to repeat."""
    if bool(files) == bool(query):
        raise RecsysError("Name one or more files, or give --query, but not both.")
    options = LoadOptions(
        kind=kind,
        columns={field: name for value in columns or [] for field, name in parse_columns(value).items()},
        rating_scale=parse_rating_scale(rating_scale) if rating_scale else None,
        timezone=parse_timezone(timezone or "UTC"),
        date_format=date_format,
        decimal=decimal,
        encoding=encoding,
        sheet=sheet,
        source=source,
        currency=currency and currency.upper(),
        skip_bad_rows=skip_bad_rows,
        baskets=baskets,
        sold=sold or (),
        not_sold=not_sold or (),
        guests=guest or (),
        customers=customer or (),
    )
    try:
        # Files are opened first, so that a mistyped name creates no database.
        inputs = (
            open_mapped_query(resolve_conninfo(context.obj), query, options)
            if query
            else open_mapped_files(files or [], options, print_stderr)
        )
        with inputs as mappings:
            if dry_run:
                show_preview(mappings, options, output)
            else:
                conninfo = resolve_conninfo(context.obj, create=True)
                show_reports(load_mappings(conninfo, mappings, options, print_stderr), output)
    except RecsysError as error:
        needs_separate_load = isinstance(error, MappingError) and len(files or []) > 1
        hint = "\nFlags apply to every file, so load that one alone." if needs_separate_load else ""
        raise RecsysError(f"{error}{hint}\nNothing was loaded.") from None
