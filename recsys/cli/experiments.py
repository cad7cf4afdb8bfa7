"""`recsys experiment`."""

from datetime import UTC, datetime
from typing import Annotated

import typer

from recsys import ExperimentResult, ExperimentRevenue, Funnel, PlacementRevenue, Repository
from recsys.cli.app import open_installed_database
from recsys.cli.output import Format, FormatOption, print_stdout, show_records, show_table
from recsys.database import Connection, fetch_rows
from recsys.formatting import METRIC_LABELS, format_change, format_count, format_metric, format_money
from recsys.resources import load_queries

query = load_queries(__file__)

experiment = typer.Typer(help="Measure what the lists add, against a hold-out.", no_args_is_help=True)


@experiment.command()
def start(
    context: typer.Context,
    name: str,
    placement: Annotated[str, typer.Option(help="Lists that are asked for with this placement take part.")],
    holdout: Annotated[float, typer.Option(help="The share of customers in the control.")] = 0.1,
    control: Annotated[str, typer.Option(help="Their method, or none for no list.")] = "popular",
    treatment: Annotated[str, typer.Option(help="Everyone else's.")] = "item_to_item",
) -> None:
    """Split the customers who see a placement between two methods."""
    with open_installed_database(context) as connection:
        Repository(connection).start_experiment(name, placement, holdout=holdout, control=control, treatment=treatment)
    print_stdout(f"Started {name}. Record an impression for every list at {placement}, also for an empty one.")


@experiment.command()
def stop(context: typer.Context, name: str) -> None:
    """End an experiment. Its results stay."""
    with open_installed_database(context) as connection:
        Repository(connection).stop_experiment(name)
    print_stdout(f"Stopped {name}.")


@experiment.command()
def report(
    context: typer.Context,
    name: Annotated[str | None, typer.Argument(show_default="each placement's funnel")] = None,
    since: Annotated[datetime | None, typer.Option(help="For the funnels, in UTC.", show_default="30 days")] = None,
    by_currency: Annotated[bool, typer.Option("--by-currency", help="Print only the revenue, by currency.")] = False,
    output: FormatOption = Format.TABLE,
) -> None:
    """Print an experiment's lift or, without a name, the experiments and each placement's funnel."""
    since = since and since.replace(tzinfo=UTC)
    with open_installed_database(context) as connection:
        repository = Repository(connection)
        if name is None and by_currency:
            _show_placement_revenue(repository.placement_revenue(since), output)
        elif name is None:
            _show_funnels(connection, since, output)
        elif by_currency:
            _show_experiment_revenue(repository.experiment_revenue(name), output)
        else:
            _show_results(repository, name, output)


def _show_results(repository: Repository, name: str, output: Format) -> None:
    results = repository.experiment_results(name)
    if output is not Format.TABLE:
        show_records(output, ExperimentResult, results)
        return
    first, *_, revenue = results
    # This repeats the slow aggregation, so it runs only if the revenue has no means.
    revenues = repository.experiment_revenue(name) if revenue.control is revenue.treatment is None else []
    show_table(
        ["", "Control", "Treatment", "Lift", "From", "To"],
        (
            [
                METRIC_LABELS[row.metric],
                *(
                    "by currency" if revenues and row is revenue else format_metric(mean, row.metric)
                    for mean in (row.control, row.treatment)
                ),
                *map(format_change, (row.lift, row.lift_low, row.lift_high)),
            ]
            for row in results
        ),
        f"{format_count(first.control_customers, 'customer')} in the control, "
        f"{first.treatment_customers:,} in the treatment, and {first.left_out:,} left out.",
    )
    print_stdout()
    if revenues:
        _show_experiment_revenue(revenues, output)
        print_stdout()
    for verdict in dict.fromkeys(row.verdict for row in reversed(results)):
        print_stdout(verdict)


def _show_experiment_revenue(revenues: list[ExperimentRevenue], output: Format) -> None:
    if output is not Format.TABLE:
        show_records(output, ExperimentRevenue, revenues)
        return
    show_table(
        ["Control, per customer", "Treatment, per customer", "Control, in total", "Treatment, in total"],
        (
            [
                format_money(amount, row.currency)
                for amount in (row.control_observed, row.treatment_observed, row.control_total, row.treatment_total)
            ]
            for row in revenues
        ),
    )


def _show_placement_revenue(revenues: list[PlacementRevenue], output: Format) -> None:
    if output is not Format.TABLE:
        show_records(output, PlacementRevenue, revenues)
        return
    show_table(
        ["Placement", "Attributed sales", "Their revenue"],
        (
            [row.placement, f"{row.attributed_purchases:,}", format_money(row.attributed_revenue, row.currency)]
            for row in revenues
        ),
    )


def _show_funnels(connection: Connection, since: datetime | None, output: Format) -> None:
    funnels = Repository(connection).placement_report(since)
    if output is not Format.TABLE:
        show_records(output, Funnel, funnels)
        return
    if experiments := fetch_rows(connection, query("experiments")):
        show_table(["Experiment", "Placement", "Control", "Treatment", "From", "Until"], experiments)
        print_stdout()
    if not funnels:
        print_stdout("No impressions have been recorded. Call record_impression for each list that you show.")
        return
    show_table(
        ["Placement", "Impressions", "Customers", "Clicks", "Click-through", "Attributed sales", "Their revenue"],
        (
            [
                row.placement,
                *(f"{count:,}" for count in (row.impressions, row.customers, row.clicks)),
                f"{row.click_through:.2%}",
                f"{row.attributed_purchases:,}",
                "" if row.attributed_revenue is None else f"{row.attributed_revenue:,.2f}",
            ]
            for row in funnels
        ),
    )
    if not any(row.attributed_revenue for row in funnels):
        revenues = Repository(connection).placement_revenue(since)
        if len({row.currency for row in revenues}) > 1:
            print_stdout()
            _show_placement_revenue(revenues, output)
    print_stdout(
        "\nAttributed sales followed a click. Many would have happened anyway: only an experiment shows the lift."
    )
