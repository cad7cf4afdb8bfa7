"""Runs a cleanup statement when a block exits, even if its process is killed. This file is also the child's script."""

import json
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager

lazy import psycopg
lazy from tenacity import Retrying, retry_if_exception_type, stop_after_attempt


@contextmanager
def execute_on_exit(conninfo: str, statement: str) -> Iterator[None]:
    """Executes `statement` on `conninfo` after the block or, if this process dies first, from a child process."""
    # A new session keeps the child out of reach of signals to this process group.
    with subprocess.Popen(
        [sys.executable, "-P", __file__],
        stdin=subprocess.PIPE,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        start_new_session=True,
        text=True,
    ) as child:
        print(json.dumps([conninfo, statement]), file=child.stdin, flush=True)
        try:
            yield
        finally:
            _execute_statement(conninfo, statement)
            child.kill()


def _execute_statement(conninfo: str, statement: str) -> None:
    """Retries a deadlock, since the queries of a killed process may still be running."""
    is_deadlock = retry_if_exception_type(psycopg.errors.DeadlockDetected)
    with psycopg.connect(conninfo, autocommit=True) as connection:
        Retrying(retry=is_deadlock, stop=stop_after_attempt(5), reraise=True)(connection.execute, statement.encode())


if __name__ == "__main__":
    _execute_statement(*json.load(sys.stdin))  # Blocks until the parent's exit closes the pipe.
