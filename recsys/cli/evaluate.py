"""`recsys evaluate` and `recsys tune`."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict
from pathlib import Path
from typing import Annotated, Literal

import typer

from recsys.cli.app import open_installed_database
from recsys.cli.output import print_stderr, print_stdout, show_json, show_table
from recsys.database import connect, resolve_conninfo
from recsys.errors import RecsysError, require_extra
from recsys.ingest.options import LoadOptions, parse_columns, parse_rating_scale
lazy from recsys.evaluation import model_selection
lazy from recsys.evaluation.evaluate import run_evaluation
lazy from recsys.evaluation.report import (
    format_estimate,
    format_table,
    format_verdict,
    group_by_task,
    render_html,
    require_html_libraries,
)
lazy from recsys.evaluation.scratch import ScratchDatabase, Split, open_scratch_database
lazy from recsys.evaluation.tuning_report import describe_outcome, describe_signals
lazy from recsys.tuning.stored import require_write_access

ListLength = Annotated[int, typer.Option("-n", "--n", min=1, max=1000, help="The length of each list.")]
Holdout = Annotated[float, typer.Option(min=0.01, max=0.45, help="The newest share of the rows, to test on.")]
Sample = Annotated[int, typer.Option(min=30, help="At most this many customers, and as many carts.")]
Train = Annotated[str | None, typer.Option(metavar="FILE", help="With --test: a fixed split, not the database's rows.")]
Test = Annotated[str | None, typer.Option(metavar="FILE", help="The rows to find.")]
Columns = Annotated[str | None, typer.Option(help="For --train and --test, as in recsys load.")]
ScratchDb = Annotated[str | None, typer.Option(help="An empty database to work in.", show_default="the local server")]


def evaluate(
    context: typer.Context,
    compare: Annotated[bool, typer.Option("--compare", help="Set the classic methods beside it.")] = False,
    n: ListLength = 10,
    holdout: Holdout = 0.1,
    sample: Sample = 30_000,
    train: Train = None,
    test: Test = None,
    columns: Columns = None,
    rating_scale: Columns = None,
    scratch: ScratchDb = None,
    report: Annotated[Path | None, typer.Option(metavar="FILE.html", help="Also write a report with plots.")] = None,
    output: Annotated[Literal["table", "json", "html"], typer.Option("--format", help="How to print it.")] = "table",
) -> None:
    """See whether the lists beat your best sellers, on your own past. It only reads your database."""
    with require_extra("evaluate"):
        _ = run_evaluation  # Resolves the lazy import before the database is copied.
        if report or output == "html":
            require_html_libraries()

        with _open_scratch_copy(context, scratch, train, test, columns, rating_scale, holdout) as (database, split):
            evaluation = run_evaluation(database, split, n, sample, compare, print_stderr)
        if output == "json":
            show_json(asdict(evaluation))
        elif output == "html":
            print(render_html(evaluation))
        else:
            print_stdout(f"Tested on {evaluation.split}. ± is half of a 95% interval.")
            for title, results in group_by_task(evaluation).items():
                show_table(*format_table(results, n), title=f"\n{title}. {format_verdict(results[0], n)}")
            for note in evaluation.notes:
                print_stdout(note)
        if report:
            report.write_text(render_html(evaluation), "utf-8")


def tune(
    context: typer.Context,
    minutes: Annotated[float, typer.Option(min=0, help="Replay no further period after this long.")] = 10,
    trials: Annotated[int, typer.Option(min=1, help="Fit on at most this many earlier periods.")] = 2,
    apply: Annotated[bool, typer.Option("--apply", help="Store the weights if they win the final test.")] = False,
    min_shared: Annotated[int | None, typer.Option(min=1, help="Also try this min_shared, even if lower.")] = None,
    n: ListLength = 10,
    holdout: Holdout = 0.1,
    sample: Sample = 10_000,
    train: Train = None,
    test: Test = None,
    columns: Columns = None,
    rating_scale: Columns = None,
    scratch: ScratchDb = None,
    output: Annotated[Literal["table", "json"], typer.Option("--format", help="How to print it.")] = "table",
) -> None:
    """Learn how to order your own shop's personal lists, and test that on a later period."""
    with require_extra("evaluate"):
        _ = model_selection  # Resolves the lazy import before the database is copied.

    if apply:
        with open_installed_database(context) as connection:
            require_write_access(connection)  # Fails before the slow fit.
    with _open_scratch_copy(context, scratch, train, test, columns, rating_scale, holdout) as (database, split):
        validation_splits = model_selection.find_validation_splits(
            database, holdout, 1 if train else 1 - holdout, trials
        )
        result = model_selection.tune_weights(
            database,
            validation_splits,
            split,
            timeout=60 * minutes,
            n=n,
            max_cases=sample,
            min_shared=min_shared,
            progress=print_stderr,
        )
    if apply:
        with connect(resolve_conninfo(context.obj)) as connection:
            model_selection.apply_tuning(connection, result)

    if output == "json":
        show_json(asdict(result) | {"applied": apply and result.winner == "new"})
        return
    show_table(
        ["Signal", "Weight", "Influence", "It is high for an item that"],
        [[s.name, f"{s.weight:+.2f}", f"{s.influence:.0%}", s.meaning] for s in result.signals],
        title=f"Fitted on {result.validation}.",
    )
    print_stdout(describe_signals(result.signals))
    stored_rows = [["Stored weights", format_estimate(result.test_before)]] if result.stored_weights else []
    show_table(
        ["Lists", f"NDCG@{n}"],
        [
            ["Untuned", format_estimate(result.test_untuned)],
            *stored_rows,
            ["New weights", format_estimate(result.test_after)],
        ],
        title=f"\nTested on {result.test}. ± is half of a 95% interval.",
    )
    print_stdout(describe_outcome(result, apply))


@contextmanager
def _open_scratch_copy(
    context: typer.Context,
    scratch: str | None,
    train: str | None,
    test: str | None,
    columns: str | None,
    rating_scale: str | None,
    holdout: float,
) -> Iterator[tuple[ScratchDatabase, Split]]:
    """Yields a scratch database with the rows of the shop, or of `train` and `test`, and its test split."""
    if bool(train) != bool(test):
        raise RecsysError("--train and --test must be given together.")
    # --train needs no source database, but uses the settings of one that is named explicitly.
    has_source = not train or context.obj or os.environ.get("RECSYS_DATABASE_URL")
    source_conninfo = resolve_conninfo(context.obj) if has_source else None
    with open_scratch_database(scratch) as database:
        if source_conninfo:
            database.copy_from(source_conninfo, include_rows=not train)
        if train and test:
            scale = parse_rating_scale(rating_scale) if rating_scale else None
            # Data sets often number their users from 0, so "0" is a customer id here, not a guest.
            options = LoadOptions(columns=parse_columns(columns or ""), rating_scale=scale, customers=["0"])
            database.load_files(train, test, options)
            yield database, Split("file")
        elif split := database.find_time_split(1 - holdout):
            yield database, split
        else:
            raise RecsysError(
                "There is too little data to split by time: the rows have no timestamps, or the newest are all equal. "
                "Give a split of your own with --train and --test."
            )
