"""Generates concurrent read and write load during a test."""

import random
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from itertools import count

from recsys.database import connect
from tests.support.database import Database


@contextmanager
def run_traffic(conninfo, *workers, lock_timeout="100ms"):
    """Calls each of `workers` in a loop as worker(database, rng), on its own connection with `lock_timeout`.

    Yields the list of their iteration counts. A worker's exception is raised on exit.
    """
    stop_event, iteration_counts = threading.Event(), [0] * len(workers)

    def run_worker(index):
        with connect(conninfo) as connection:
            for iteration in count(1):
                with connection.transaction():
                    connection.execute(f"SET LOCAL lock_timeout = '{lock_timeout}'")
                    workers[index](Database(conninfo, connection), random.Random(f"{index} {iteration}"))
                iteration_counts[index] = iteration
                if stop_event.wait(0.01):
                    return

    with ThreadPoolExecutor(len(workers)) as pool:
        futures = [pool.submit(run_worker, index) for index in range(len(workers))]
        try:
            yield iteration_counts
        finally:
            stop_event.set()
        for future in futures:
            future.result()
