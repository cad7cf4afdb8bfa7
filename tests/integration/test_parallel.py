import signal
import threading
import time
from contextlib import closing
from functools import partial
from itertools import count

import psycopg
import pytest

from recsys.parallel import map_in_parallel


def test_map_in_parallel_preserves_task_order(database):
    def run_task(connection, number):
        return connection.execute("SELECT %s, pg_sleep(%s)", [number, 0.05 * (number % 7 == 0)]).fetchone()[0]

    assert list(map_in_parallel(database.conninfo, 2, run_task, range(30))) == list(range(30))


@pytest.mark.parametrize("delay", [0, 0.3], ids=["in a statement", "between statements"])
def test_map_in_parallel_cancels_earlier_task_on_failure(database, delay):
    finished = []

    def run_task(connection, statement):
        if "30" in statement:
            time.sleep(delay)
        connection.execute(statement)
        finished.append(statement)

    statements = ["SELECT pg_sleep(30)", "SELECT 1 / (count(*) - 1) FROM pg_sleep(0.1)"]
    with pytest.raises(psycopg.errors.DivisionByZero):
        list(map_in_parallel(database.conninfo, 2, run_task, statements))
    assert finished == []


def test_map_in_parallel_bounds_read_ahead(database):
    tasks = count()

    with closing(map_in_parallel(database.conninfo, 2, lambda _, number: number, tasks)) as results:
        assert next(results) == 0
        assert next(tasks) <= 10


def test_map_in_parallel_cancels_all_tasks_on_sigint(database, request):
    # A process started in the background inherits an ignored SIGINT.
    previous_handler = signal.signal(signal.SIGINT, signal.default_int_handler)
    request.addfinalizer(partial(signal.signal, signal.SIGINT, previous_handler))
    started, finished = [], []

    def run_task(connection, number):
        started.append(number)
        if number == 1:
            time.sleep(0.2)
            signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)
        connection.execute("SELECT pg_sleep(30)")
        finished.append(number)

    with pytest.raises(KeyboardInterrupt):
        list(map_in_parallel(database.conninfo, 2, run_task, range(30)))
    assert (sorted(started), finished) == ([0, 1], [])
