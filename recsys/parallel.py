"""Runs tasks concurrently on several database connections."""

import time
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import CancelledError, ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from queue import SimpleQueue
from threading import Event

import psycopg

from recsys.database import Connection, connect


def map_in_parallel[Task, Result](
    conninfo: str, jobs: int, function: Callable[[Connection, Task], Result], tasks: Iterable[Task]
) -> Iterator[Result]:
    """Yields `function(connection, task)` in task order, on `jobs` connections. An error or Ctrl-C cancels all."""
    idle_connections: SimpleQueue[Connection] = SimpleQueue()
    cancelled = Event()
    errors: list[BaseException] = []  # The first is the root cause. The others result from the cancellation.

    @contextmanager
    def acquire_connection() -> Iterator[Connection]:
        connection = idle_connections.get()
        try:
            # Checked after get(), so that cancel_tasks can't miss a task that is about to start.
            if cancelled.is_set():
                raise CancelledError
            yield connection
        finally:
            idle_connections.put(connection)

    def cancel_tasks() -> None:
        cancelled.set()
        # Repeated, because the server ignores a cancel request that arrives between two statements.
        while idle_connections.qsize() < jobs:
            for connection in connections:
                with suppress(psycopg.Error):
                    connection.cancel_safe()
            time.sleep(0.1)

    def run_task(task: Task) -> Result:
        try:
            with acquire_connection() as connection:
                return function(connection, task)
        except BaseException as error:
            errors.append(error)
            if not cancelled.is_set():
                cancel_tasks()  # Executor.map would raise this error only after all earlier tasks had finished.
            raise

    with ExitStack() as stack:
        connections = [stack.enter_context(connect(conninfo)) for _ in range(jobs)]
        for connection in connections:
            idle_connections.put(connection)
        executor = stack.enter_context(ThreadPoolExecutor(jobs))
        try:
            yield from executor.map(run_task, tasks, buffersize=4 * jobs)  # Bounds the read-ahead.
        except Exception as error:
            errors.append(error)
        finally:
            cancel_tasks()
        if errors:
            raise errors[0]
