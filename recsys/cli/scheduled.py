"""Output and exit codes for commands that cron runs. Without a terminal, each message is one timestamped line."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime

import psycopg
import typer

from recsys import NothingToDoError, RecsysError
from recsys.cli.output import format_error, print_stderr, print_stdout

EX_TEMPFAIL = 75  # From sysexits.h. The os module lacks it on Windows.


@contextmanager
def map_errors_to_exit_codes() -> Iterator[None]:
    """Prints an error and exits: with EX_TEMPFAIL for a lock conflict, which a retry may resolve, or else with 1."""
    try:
        yield
    except NothingToDoError:
        raise
    except (psycopg.Error, RecsysError, OSError) as error:
        print_stderr(_format_log_line(format_error(error), sys.stderr.isatty()))
        raise typer.Exit(EX_TEMPFAIL if isinstance(error, psycopg.errors.ObjectInUse) else 1) from None


def print_log_line(message: str) -> None:
    print_stdout(_format_log_line(message, sys.stdout.isatty()))


def _format_log_line(message: str, is_terminal: bool) -> str:
    if is_terminal:
        return message
    return " ".join([datetime.now().astimezone().isoformat(timespec="seconds"), *message.split()])
