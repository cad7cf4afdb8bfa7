"""Reads test cases from the test period, and requests their lists from the public SQL functions."""

import os
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from statistics import median_high
from typing import Literal

from recsys.database import Connection, fetch_row, fetch_rows
from recsys.errors import RecsysError
from recsys.evaluation.scratch import ScratchDatabase, Split
from recsys.parallel import map_in_parallel
from recsys.resources import load_queries

query = load_queries(__file__)

type Task = Literal["personal", "cart"]
MIN_CASES = 30


@dataclass(frozen=True)
class Case:
    """One request and its ground truth. `list_input` is a customer id, or the item ids of a cart."""

    list_input: str | list[str]
    history_size: int
    relevant_item_ids: frozenset[str]


@dataclass(frozen=True)
class Predictions:
    """One list of product ids for each case, and the median request latency."""

    lists: list[list[str]]
    median_ms: float


def fetch_cases(scratch: ScratchDatabase, task: Task, max_cases: int | None = None) -> list[Case]:
    """Returns a deterministic sample of at most `max_cases` cases for `task`, or all of them for None."""
    rows = fetch_rows(scratch.connection, query(f"{task}_cases"), max_cases=max_cases)
    return [Case(row.list_input, row.history_size, frozenset(row.relevant_item_ids)) for row in rows]


def require_min_cases(cases: list[Case], split: Split) -> None:
    """Raises RecsysError if the test period of `split` has fewer than MIN_CASES personal `cases`."""
    if len(cases) < MIN_CASES:
        raise RecsysError(
            f"There is too little data to evaluate. It needs {MIN_CASES} known customers who bought something new in "
            f"the test period ({split}), and there are {len(cases)}. Load more orders, or raise --holdout."
        )


def map_cases[Result](
    scratch: ScratchDatabase, function: Callable[[Connection, Case], Result], cases: list[Case]
) -> Iterator[Result]:
    """Applies `function` to `cases` on up to four connections, and yields the results in order."""
    return map_in_parallel(scratch.conninfo, min(os.cpu_count() or 1, 4), function, cases)


def fetch_predictions(scratch: ScratchDatabase, task: Task, method: str, cases: list[Case], n: int) -> Predictions:
    """Requests a list of `n` products from `method` for each of `cases`."""
    query_name = "recommend" if task == "personal" else "best_sellers" if method == "popular" else "for_cart"

    def fetch_list(connection: Connection, case: Case) -> tuple[list[str], float]:
        started_at = time.perf_counter()
        row = fetch_row(connection, query(query_name), list_input=case.list_input, n=n, method=method)
        return row.product_ids, 1000 * (time.perf_counter() - started_at)

    results = list(map_cases(scratch, fetch_list, cases))
    latencies_ms = [latency_ms for _, latency_ms in results]
    return Predictions([product_ids for product_ids, _ in results], median_high(latencies_ms or [0]))
