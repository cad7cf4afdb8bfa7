"""`recsys export`."""

import sys
from collections import Counter
from collections.abc import Iterator
from contextlib import nullcontext
from pathlib import Path
from typing import Annotated, Literal, cast, get_args

import typer

from recsys import CampaignRow, RecsysError
from recsys.cli.app import open_installed_database
from recsys.cli.list_options import add_list_options
from recsys.cli.lists import NO_MODEL_MESSAGE, has_model
from recsys.cli.output import print_stderr
from recsys.client.list_options import ListName, ListOptions
from recsys.database import resolve_conninfo
from recsys.formatting import format_count
lazy from recsys.export.campaign import stream_campaign_rows, to_long_format, to_wide_format
lazy from recsys.export.customers import query_customer_ids, read_customer_ids
lazy from recsys.export.impressions import open_impression_recorder
lazy from recsys.export.table import write_table
lazy from recsys.export.writers import WRITERS, write_file


@add_list_options
def export(
    context: typer.Context,
    options: ListOptions,
    file: Annotated[Path | None, typer.Argument(help="A .csv, .jsonl or .parquet file.", show_default="stdout")] = None,
    list_name: Annotated[
        str, typer.Option("--list", help="Or any other list, such as buy-again or bought-next.")
    ] = "recommend",
    table: Annotated[str | None, typer.Option(help="Write to this table instead.")] = None,
    query: Annotated[str | None, typer.Option(help="A SELECT whose first column names the customers.")] = None,
    customers: Annotated[Path | None, typer.Option(help="A file that names the customers.")] = None,
    wide: Annotated[bool, typer.Option("--wide", help="One row for each customer, for a mail merge.")] = False,
    record: Annotated[
        bool, typer.Option("--record", help="Record an impression at --placement for each customer.")
    ] = False,
    jobs: Annotated[int, typer.Option(min=1, max=12, help="Connections that work at once.")] = 2,
    output_format: Annotated[
        Literal["csv", "json", "jsonl", "parquet"] | None,
        typer.Option("--format", help="json is JSON Lines too.", show_default="by the file's name, else csv"),
    ] = None,
) -> None:
    """Write a list for every customer, for email, post or coupons."""
    if file and table:
        raise RecsysError("Give a file or --table, not both.")
    if query and customers:
        raise RecsysError("Give --query or --customers, not both.")
    placement = options["placement"]
    if record and not placement:
        raise RecsysError("--record needs a --placement, such as newsletter.")
    function_name = _resolve_list_name(list_name)
    file = None if file == Path("-") else file
    writer = WRITERS.get(output_format or (file.suffix[1:].lower() if file else "csv"))
    if writer is None:
        raise RecsysError(f"End {file} in .csv, .jsonl or .parquet, or give --format.")
    with open_installed_database(context) as connection:
        if not has_model(connection):
            raise RecsysError(NO_MODEL_MESSAGE)

    conninfo, counts = resolve_conninfo(context.obj), Counter[str]()

    def count_rows(rows: Iterator[CampaignRow]) -> Iterator[CampaignRow]:
        for row in rows:
            counts["items"] += 1
            if row.rank == 1:
                counts.update(customers=1, only_popular=row.source == "popular")
            yield row

    customer_ids = read_customer_ids(conninfo, customers) if customers else query_customer_ids(conninfo, query)
    with open_impression_recorder(conninfo, placement) if record and placement else nullcontext() as recorder:
        rows = count_rows(stream_campaign_rows(conninfo, customer_ids, function_name, options, jobs, recorder))
        result = to_wide_format(rows, options["n"]) if wide else to_long_format(rows)
        if table:
            write_table(result, conninfo, table)
        else:
            write_file(result, file, writer)
            sys.stdout.flush()
        print_stderr(
            f"Exported {format_count(counts['items'], 'item')} for {format_count(counts['customers'], 'customer')}, "
            f"of whom {counts['only_popular']:,} got only best sellers."
        )
        if recorder:
            note = "" if recorder.has_experiment else f" No experiment runs at {placement}, so nobody was held out."
            print_stderr(f"Recorded {format_count(recorder.record_impressions(), 'impression')}.{note}")
        elif placement:
            print_stderr("No impressions were recorded. For the export that you send, add --record.")


def _resolve_list_name(name: str) -> ListName:
    """Returns the SQL function for `name`, which is the name of a list's command or of its function."""
    aliases = {"similar": "similar_to", "together": "bought_together", "cart": "for_cart"}
    function = aliases.get(name, name.replace("-", "_"))
    if function not in get_args(ListName):
        raise RecsysError(f"--list must be one of {', '.join(get_args(ListName))}, not {name}.")
    return cast(ListName, function)
