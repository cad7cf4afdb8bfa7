"""The commands that print lists."""

from collections.abc import Callable
from typing import Annotated

import typer

from recsys import Bundle, Prospect, Reason, Recommendation, Repository
from recsys.cli.app import open_installed_database
from recsys.cli.list_options import add_list_options
from recsys.cli.output import Format, FormatOption, print_stderr, show_records, show_table
from recsys.client.list_options import ListOptions
from recsys.database import Connection, fetch_row, fetch_rows
from recsys.resources import load_queries

query = load_queries(__file__)

CustomerOption = Annotated[
    str | None, typer.Option("--customer", help="Leave out what this customer has or dismissed.")
]

_REASON_TEMPLATES_BY_SOURCE = {
    "similar": "goes with {seeds}",
    "together": "ordered with {seeds}",
    "content": "is like {seeds}",
    "pinned": "pinned to {seeds}",
    "next": "bought after {seeds}",
    "related": "its kind sells with {seeds}",
    "indirect": "shares neighbours with {seeds}",
    "alternative": "can replace {seeds}",
    "featured": "featured for buyers of {seeds}",
    "popular": "a best seller",
    "repeat": "bought before",
    "catalogue": "in stock",
    "trending": "rising",
}
NO_MODEL_MESSAGE = "There is no model yet. Run: recsys rebuild"


@add_list_options
def recommend(
    context: typer.Context,
    customer_id: str,
    options: ListOptions,
    method: Annotated[
        str, typer.Option(help="Or untuned, user_based, cluster, search, popular or all_time.")
    ] = "item_to_item",
    output: FormatOption = Format.TABLE,
) -> None:
    """Print a customer's personal list."""
    with open_installed_database(context) as connection:
        warn_unknown_id(connection, "customer", customer_id)
        rows = Repository(connection).recommend(customer_id, method=method, **options)
        show_list(connection, f"Recommended for customer {customer_id}", rows, output)


def _make_item_command(
    name: str, method: Callable[..., list[Recommendation]], title_template: str, help_text: str
) -> Callable[..., None]:
    """Returns the command `name`, which prints the list that the Repository `method` returns for one item."""

    def print_item_list(
        context: typer.Context,
        item_id: str,
        options: ListOptions,
        customer: CustomerOption = None,
        output: FormatOption = Format.TABLE,
    ) -> None:
        with open_installed_database(context) as connection:
            warn_unknown_id(connection, "item", item_id)
            rows = method(Repository(connection), item_id, customer_id=customer, **options)
            show_list(connection, title_template.format(get_item_title(connection, item_id)), rows, output)

    print_item_list.__name__, print_item_list.__doc__ = name, help_text
    return add_list_options(print_item_list)


similar = _make_item_command(
    "similar", Repository.similar_to, "Customers who bought {} also bought", "Print what an item's buyers also bought."
)
together = _make_item_command(
    "together", Repository.bought_together, "Frequently bought with {}", "Print what is ordered together with an item."
)
bought_next = _make_item_command(
    "bought_next", Repository.bought_next, "Bought after {}", "Print what an item's buyers come back for later."
)
alternatives = _make_item_command(
    "alternatives", Repository.alternatives, "Instead of {}", "Print what to buy instead, as when an item is sold out."
)


@add_list_options
def cart(
    context: typer.Context,
    item_ids: list[str],
    options: ListOptions,
    customer: Annotated[str | None, typer.Option(help="Lean towards this customer.")] = None,
    output: FormatOption = Format.TABLE,
) -> None:
    """Print what goes with a cart."""
    with open_installed_database(context) as connection:
        for item_id in item_ids:
            warn_unknown_id(connection, "item", item_id)
        if customer:
            warn_unknown_id(connection, "customer", customer)
        show_list(connection, "For this cart", Repository(connection).for_cart(item_ids, customer, **options), output)


@add_list_options
def best_sellers(
    context: typer.Context, options: ListOptions, customer: CustomerOption = None, output: FormatOption = Format.TABLE
) -> None:
    """Print what sells now."""
    with open_installed_database(context) as connection:
        rows = Repository(connection).best_sellers(customer_id=customer, **options)
        show_list(connection, "Best sellers", rows, output)


@add_list_options
def trending(
    context: typer.Context, options: ListOptions, customer: CustomerOption = None, output: FormatOption = Format.TABLE
) -> None:
    """Print what is rising, beyond chance."""
    with open_installed_database(context) as connection:
        show_list(connection, "Trending", Repository(connection).trending(customer_id=customer, **options), output)


def bundles(
    context: typer.Context,
    n: Annotated[int, typer.Option("-n", "--n", help="How many pairs.")] = 10,
    output: FormatOption = Format.TABLE,
) -> None:
    """Print the pairs that share orders most beyond chance."""
    with open_installed_database(context) as connection:
        rows = Repository(connection).bundles(n)
        if output is not Format.TABLE:
            show_records(output, Bundle, rows)
        elif rows:
            titles = _fetch_titles(connection, [item for row in rows for item in (row.item_id, row.other_item_id)])
            headers = ["Item", "With", "Orders", "Support", "Confidence", "Lift"]
            show_table(headers, (_format_bundle(row, titles) for row in rows), title="Bundles")
        else:
            print_stderr("No two items share enough orders." if has_model(connection) else NO_MODEL_MESSAGE)


@add_list_options
def buy_again(
    context: typer.Context, customer_id: str, options: ListOptions, output: FormatOption = Format.TABLE
) -> None:
    """Print a customer's repeat purchases, those most due first."""
    with open_installed_database(context) as connection:
        warn_unknown_id(connection, "customer", customer_id)
        rows = Repository(connection).buy_again(customer_id, **options)
        show_list(connection, f"Due again for customer {customer_id}", rows, output)


def audience(
    context: typer.Context,
    item_id: str,
    n: Annotated[int, typer.Option("-n", "--n", help="How many customers.")] = 10,
    output: FormatOption = Format.TABLE,
) -> None:
    """Print the customers likeliest to buy an item that they don't own."""
    with open_installed_database(context) as connection:
        warn_unknown_id(connection, "item", item_id)
        prospects = Repository(connection).audience(item_id, n)
        if output is not Format.TABLE:
            show_records(output, Prospect, prospects)
            return
        titles = _fetch_titles(connection, [seed for row in prospects for seed in row.because])
        show_table(
            ["#", "Customer", "Score", "Because of"],
            ((row.rank, row.customer_id, f"{row.score:.3f}", _format_seeds(row.because, titles)) for row in prospects),
            title=f"The likeliest buyers of {get_item_title(connection, item_id)}",
        )


def why(context: typer.Context, customer_id: str, item_id: str, output: FormatOption = Format.TABLE) -> None:
    """Print each past item's share of an item's score for a customer."""
    with open_installed_database(context) as connection:
        warn_unknown_id(connection, "customer", customer_id)
        warn_unknown_id(connection, "item", item_id)
        reasons = Repository(connection).why(customer_id, item_id)
        if output is not Format.TABLE:
            show_records(output, Reason, reasons)
        elif reasons:
            show_table(
                ["#", "Past item", "Title", "Share", "Shared customers"],
                ((row.rank, row.item_id, row.title, f"{row.share:.0%}", row.shared_customers) for row in reasons),
                title=f"Why customer {customer_id} may like {get_item_title(connection, item_id)}",
            )
        else:
            print_stderr("Nothing in this customer's history leads to that item.")


def show_list(connection: Connection, title: str, rows: list[Recommendation], output: Format = Format.TABLE) -> None:
    """Prints `rows` in the format `output`. Only a table shows `title`."""
    if not has_model(connection):
        print_stderr(NO_MODEL_MESSAGE)
    elif not rows:
        print_stderr("No item can be shown.")
    if output is not Format.TABLE:
        show_records(output, Recommendation, rows)
    elif rows:
        titles = _fetch_titles(connection, [seed for row in rows for seed in row.because])
        cells = ((row.rank, row.item_id, row.title, f"{row.score:.3f}", _format_reason(row, titles)) for row in rows)
        show_table(["#", "Item", "Title", "Score", "Why"], cells, title=title)


def has_model(connection: Connection) -> bool:
    return bool(fetch_row(connection, query("has_model")).has_model)


def get_item_title(connection: Connection, item_id: str) -> str:
    """Returns "TITLE (ITEM_ID)", or `item_id` alone if the item has no title."""
    return _format_item(item_id, _fetch_titles(connection, [item_id]))


def warn_unknown_id(connection: Connection, entity: str, identifier: str) -> None:
    """Prints a warning if no `entity` ("customer" or "item") is stored under `identifier`."""
    if not fetch_row(connection, query(f"is_known_{entity}"), id=identifier).is_known:
        print_stderr(f'Unknown {entity} "{identifier}": nothing is stored under this id.')


def _fetch_titles(connection: Connection, item_ids: list[str]) -> dict[str, str]:
    return dict(fetch_rows(connection, query("get_titles"), item_ids=item_ids))


def _format_item(item_id: str, titles: dict[str, str]) -> str:
    return f"{title} ({item_id})" if (title := titles.get(item_id)) else item_id


def _format_bundle(bundle: Bundle, titles: dict[str, str]) -> list[object]:
    items = [_format_item(item_id, titles) for item_id in (bundle.item_id, bundle.other_item_id)]
    return [*items, bundle.orders, f"{bundle.support:.2%}", f"{bundle.confidence:.0%}", f"{bundle.lift:.1f}"]


def _format_reason(row: Recommendation, titles: dict[str, str]) -> str:
    return _REASON_TEMPLATES_BY_SOURCE.get(row.source, row.source).format(seeds=_format_seeds(row.because, titles))


def _format_seeds(seed_ids: list[str], titles: dict[str, str]) -> str:
    return "; ".join(titles.get(seed_id, seed_id) for seed_id in seed_ids[:2])
