"""The `recsys` command."""

import io
import sys
from collections.abc import Callable

import psycopg

from recsys.cli import (
    admin,
    baselines,
    build,
    customers,
    database,
    demo,
    evaluate,
    experiments,
    export,
    lists,
    load,
    rules,
    serve,
    settings,
    sync,
)
from recsys.cli.app import app
from recsys.cli.output import format_error, print_stderr
from recsys.errors import RecsysError

_COMMANDS_BY_PANEL: dict[str, list[Callable[..., None]]] = {
    "Set up": [demo.demo, database.migrate, sync.connect, load.load, settings.settings, build.rebuild],
    "Lists": [
        *(lists.recommend, lists.similar, lists.together, lists.bought_next, lists.alternatives, lists.cart),
        *(lists.best_sellers, lists.trending, lists.buy_again, lists.bundles),
        *(lists.why, lists.audience, export.export, serve.serve),
    ],
    "Quality": [evaluate.evaluate, evaluate.tune, baselines.classic],
    "Customers": [customers.rate, customers.event, customers.merge, customers.forget],
    "Operate": [build.refresh, sync.sync, admin.status, admin.grant, sync.disconnect, admin.uninstall],
}
for panel, commands in _COMMANDS_BY_PANEL.items():
    for command in commands:
        app.command(rich_help_panel=panel)(command)
app.add_typer(rules.rules_app, name="rules", rich_help_panel="Lists")
app.add_typer(experiments.experiment, name="experiment", rich_help_panel="Quality")
app.command(rich_help_panel="Operate", context_settings={"ignore_unknown_options": True})(database.psql)
app.add_typer(database.local_app, name="local", rich_help_panel="Operate")


def main() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # The terminal's encoding may be ASCII.
    try:
        app(prog_name="recsys")
    except (psycopg.Error, RecsysError, OSError) as error:
        print_stderr(format_error(error))
        sys.exit(1)
