"""`recsys rebuild` and `recsys refresh`, for interactive use and for cron."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import asdict
from functools import partial
from typing import Annotated

import typer
lazy from rich.console import Console
lazy from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn

from recsys import Build, NothingToDoError
from recsys.cli.output import Format, FormatOption, print_stderr, show_json, show_records
from recsys.cli.scheduled import map_errors_to_exit_codes, print_log_line
from recsys.database import resolve_conninfo
from recsys.formatting import format_count
from recsys.model.build import ProgressCallback, run_build
from recsys.model.engines import EngineName

JobsOption = Annotated[
    int | None, typer.Option(help="Connections that share a rebuild's work.", show_default="one a core, up to 4")
]
EngineOption = Annotated[
    EngineName, typer.Option(help="What pairs the items in a rebuild. native and spark are extras.")
]
MasterOption = Annotated[str | None, typer.Option(metavar="URL", help="For spark: the cluster, or local[*].")]
_STAGE_LABELS = {
    "items": "Numbering items",
    "buyers": "Reading purchases",
    "norms": "Weighing items",
    "pairs": "Pairing items",
    "categories": "Pairing categories",
    "publish": "Publishing",
    "refresh": "Refreshing",
    "tidy": "Tidying up",
    "vacuum": "Vacuuming",
}


def rebuild(
    context: typer.Context,
    jobs: JobsOption = None,
    engine: EngineOption = "sql",
    master: MasterOption = None,
    force: Annotated[bool, typer.Option("--force", help="Publish the model even if it is nearly empty.")] = False,
    output: FormatOption = Format.TABLE,
) -> None:
    """Build the model from all purchases and ratings."""
    run = partial(run_build, "rebuild", jobs=jobs, force=force, engine=engine, master=master)
    _run_and_report(context, run, output)


def refresh(
    context: typer.Context,
    jobs: JobsOption = None,
    engine: EngineOption = "sql",
    master: MasterOption = None,
    output: FormatOption = Format.TABLE,
) -> None:
    """Bring the model up to date with what was written since."""
    _run_and_report(context, partial(run_build, "refresh", jobs=jobs, engine=engine, master=master), output)


def _run_and_report(context: typer.Context, run: Callable[..., Build], output: Format) -> None:
    build = None
    try:
        with map_errors_to_exit_codes(), show_progress_bar() as progress:
            build = run(resolve_conninfo(context.obj), progress=progress)
        summary = " ".join([format_build_summary(build), *build.notices])
    except NothingToDoError as reason:
        summary = str(reason)

    if output is Format.TABLE:
        print_log_line(summary)
        return
    if output is Format.JSON:
        show_json(build and asdict(build))
    else:
        show_records(output, Build, [build] if build else [])
    for notice in build.notices if build else [summary]:
        print_stderr(notice)


@contextmanager
def show_progress_bar() -> Iterator[ProgressCallback]:
    """Yields a callback that draws a build's progress on stderr, if that is a terminal."""
    if not sys.stderr.isatty():
        yield lambda *_: None
        return

    columns = (TextColumn("{task.description}"), BarColumn(), TaskProgressColumn())
    with Progress(*columns, console=Console(stderr=True), transient=True) as bar:
        task = bar.add_task("Starting", total=None)
        yield lambda stage, count, total: bar.reset(
            task, description=_STAGE_LABELS[stage], completed=count, total=total
        )


def format_build_summary(build: Build) -> str:
    """Describes the counts and duration of `build`, for shop staff."""
    seconds = (build.finished_at - build.started_at).total_seconds()
    if build.kind == "refresh":
        changes = format_count(build.changes or 0, "change")
        return f"Refreshed {format_count(build.items, 'item')} after {changes}, in {seconds:.1f} s."
    if not build.items:
        return "There are no purchases or ratings to learn from. Run: recsys load FILE"
    return (
        (f"Rebuilt, as {build.reason}. " if build.reason else "")
        + f"Built {format_count(build.pairs, 'pair')}, and {build.together_pairs:,} within orders, in {seconds:.1f} s "
        f"from {format_count(build.customers, 'customer')} and {format_count(build.guests, 'guest order')}. "
        f"Of {format_count(build.items, 'item')}, {build.items_with_neighbours:,} have neighbours "
        f"and {build.dormant_items:,} are dormant."
    )
