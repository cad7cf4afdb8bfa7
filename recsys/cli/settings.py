"""`recsys settings`."""

from typing import Annotated

import typer

from recsys import RecsysError
from recsys.cli.app import open_installed_database
from recsys.cli.output import Format, FormatOption, print_stderr, show_json, show_records, show_table
from recsys.settings import Setting, read_settings, update_settings


def settings(
    context: typer.Context,
    changes: Annotated[
        list[str] | None, typer.Argument(metavar="[NAME=VALUE]...", help="NULL lifts a limit, as in max_buyers=NULL.")
    ] = None,
    preset: Annotated[str | None, typer.Option(metavar="paper|default", help="Start from a preset.")] = None,
    output_format: FormatOption = Format.TABLE,
) -> None:
    """Print or change the model's settings."""
    values = dict(map(_parse_assignment, changes or []))
    with open_installed_database(context) as connection:
        if values or preset:
            update_settings(connection, values, preset)
        stored_settings = read_settings(connection)
    if preset or any(setting.needs_rebuild for setting in stored_settings if setting.name in values):
        print_stderr("Saved. To bring the model in line, run: recsys rebuild")
    elif values:
        print_stderr("Saved. It applies from the next request.")
    if output_format is Format.TABLE:
        rows = ((setting.name, _format_value(setting.value), setting.meaning) for setting in stored_settings)
        show_table(["Setting", "Value", "Meaning"], rows)
    elif output_format is Format.JSON:
        show_json({setting.name: setting.value for setting in stored_settings})
    else:
        show_records(output_format, Setting, stored_settings)


def _parse_assignment(text: str) -> tuple[str, str | None]:
    name, separator, value = (part.strip() for part in text.partition("="))
    if not (separator and value):
        raise RecsysError(f'Write a setting as NAME=VALUE, such as neighbours=50, not "{text}".')
    return name, None if value.lower() in ("null", "none") else value


def _format_value(value: object) -> str:
    return "NULL" if value is None else str(value).lower()
