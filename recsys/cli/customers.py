"""`recsys rate`, `event`, `merge` and `forget`."""

from typing import Annotated

import typer

from recsys import RecsysError, Repository
from recsys.cli.app import open_installed_database
from recsys.cli.lists import warn_unknown_id
from recsys.cli.output import print_stdout
from recsys.client.methods import EventKind


def rate(
    context: typer.Context,
    customer_id: str,
    item_id: str,
    rating: Annotated[float | None, typer.Argument()] = None,
    undo: Annotated[bool, typer.Option("--undo", help="Remove their ratings of it instead.")] = False,
) -> None:
    """Store a customer's rating of an item."""
    if undo == (rating is not None):
        raise RecsysError("Give a rating, or --undo.")
    with open_installed_database(context) as connection:
        repository = Repository(connection)
        if rating is None:
            print_stdout("Removed." if repository.remove_rating(customer_id, item_id) else "There was no such rating.")
        else:
            repository.rate(customer_id, item_id, rating)
            print_stdout("Saved.")


def event(
    context: typer.Context,
    customer_id: str,
    item_id: str,
    kind: EventKind,
    undo: Annotated[bool, typer.Option("--undo", help="Remove such events instead.")] = False,
) -> None:
    """Store a view, cart add or wishlist; dismiss an item; or ignore a gift."""
    with open_installed_database(context) as connection:
        repository = Repository(connection)
        if undo:
            print_stdout("Undone." if repository.undo_event(customer_id, item_id, kind) else "There was no such event.")
        else:
            repository.record_event(customer_id, item_id, kind)
            print_stdout("Saved.")


def merge(context: typer.Context, from_id: str, into_id: str) -> None:
    """Move one id's purchases, ratings and events to another, for good."""
    with open_installed_database(context) as connection:
        warn_unknown_id(connection, "customer", from_id)
        Repository(connection).merge_customers(from_id, into_id)
    print_stdout(f"Merged {from_id} into {into_id}.")


def forget(context: typer.Context, customer_id: str) -> None:
    """Erase a person's purchases, ratings and events, for good."""
    notices: list[str] = []
    with open_installed_database(context) as connection:
        connection.add_notice_handler(lambda notice: notices.append(notice.message_primary or ""))
        Repository(connection).forget_customer(customer_id)
    print_stdout(" ".join(notices) or "Erased. Their part in the model goes with the next refresh or rebuild.")
