"""`recsys rules`."""

from dataclasses import astuple
from datetime import UTC, datetime
from typing import Annotated

import typer

from recsys import RecsysError, Repository, Rule
from recsys.cli.app import open_installed_database
from recsys.cli.lists import warn_unknown_id
from recsys.cli.output import Format, FormatOption, print_stdout, show_records, show_table
from recsys.client.methods import Action

rules_app = typer.Typer()


@rules_app.callback(invoke_without_command=True)
def show_rules(context: typer.Context, output_format: FormatOption = Format.TABLE) -> None:
    """Print, add or remove rules that block, pin, boost, bury or feature."""
    if context.invoked_subcommand:
        return
    with open_installed_database(context) as connection:
        rules = Repository(connection).rules()
    if output_format is not Format.TABLE:
        show_records(output_format, Rule, rules)
    elif rules:
        headers = ["Rule", "Action", "Item", "Category", "For item", "Strength", "From", "Until", "Note"]
        show_table(headers, map(_format_rule, rules))
    else:
        print_stdout("There are no rules. To add one: recsys rules add block ITEM_ID")


@rules_app.command()
def add(
    context: typer.Context,
    action: Action,
    item_id: Annotated[str | None, typer.Argument()] = None,
    category: Annotated[str | None, typer.Option(help="A category, in place of an item.")] = None,
    for_item: Annotated[
        str | None, typer.Option(help="Pin it to this item, block the pair, or feature it for this item's buyers.")
    ] = None,
    strength: Annotated[float, typer.Option(help="What a boost multiplies by, and a bury divides by.")] = 2,
    starts: Annotated[datetime | None, typer.Option(help="When it starts, in UTC.")] = None,
    ends: Annotated[datetime | None, typer.Option(help="When it ends, in UTC.")] = None,
    note: Annotated[str | None, typer.Option(help="Why it is there.")] = None,
) -> None:
    """Add a rule. It applies from the next request."""
    if action == "pin" and not for_item:
        raise RecsysError("A pin needs --for-item: the item whose lists it should head.")
    with open_installed_database(context) as connection:
        for rule_item_id in filter(None, [item_id, for_item]):
            warn_unknown_id(connection, "item", rule_item_id)
        rule_id = Repository(connection).add_rule(
            action,
            item_id,
            category=category,
            for_item_id=for_item,
            strength=strength,
            starts_at=starts and starts.replace(tzinfo=UTC),
            ends_at=ends and ends.replace(tzinfo=UTC),
            note=note,
        )
    print_stdout(f"Added rule {rule_id}.")


@rules_app.command()
def remove(context: typer.Context, rule_id: int) -> None:
    """Remove a rule."""
    with open_installed_database(context) as connection:
        if not Repository(connection).remove_rule(rule_id):
            raise RecsysError(f"There is no rule {rule_id}. To list them: recsys rules")
    print_stdout(f"Removed rule {rule_id}.")


def _format_rule(rule: Rule) -> list[object]:
    cells = list(astuple(rule))
    return [*cells[:5], f"{rule.strength:g}" if rule.action in ("boost", "bury") else None, *cells[6:]]
