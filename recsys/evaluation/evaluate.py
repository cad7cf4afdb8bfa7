"""Builds a model on the training period, and scores each method's lists on the test period."""

import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from math import inf
from typing import Any

from recsys.database import fetch_row
from recsys.evaluation.cases import MIN_CASES, Case, Task, fetch_cases, fetch_predictions, require_min_cases
from recsys.evaluation.metrics import Estimate, compute_ndcg, estimate_mean, estimate_metrics
from recsys.evaluation.scratch import ScratchDatabase, Split
from recsys.model.segments import build_segments, store_customer_vectors
from recsys.resources import load_queries

query = load_queries(__file__)

_HISTORY_SIZE_RANGES = {"all": (0, inf), "none": (0, 0), "1-3": (1, 3), "4-20": (4, 20), "21+": (21, inf)}
_USER_BASED_REDUCTIONS: dict[str, dict[str, Any]] = {
    "a quarter of customers": {"user_sample": 0.25},
    "customers of 10+ items": {"user_min_items": 10},
    "without the top 1% of items": {"user_drop_popular": 0.01},
    "without the rarer half of items": {"user_drop_rare": 0.5},
    "by category": {"user_by_category": True},
}


@dataclass(frozen=True)
class Result:
    """One method's metrics on the cases in one range of history sizes. The field names are JSON keys."""

    task: Task
    method: str
    history: str
    cases: int
    metrics: dict[str, Estimate]
    ndcg_gain: Estimate
    """The paired difference from recent best sellers."""
    build_seconds: float
    request_ms: float


@dataclass
class Evaluation:
    """The output of `recsys evaluate`. The field names are JSON keys."""

    split: str
    n: int
    settings: dict[str, Any]
    results: list[Result] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)


def run_evaluation(
    scratch: ScratchDatabase, split: Split, n: int, max_cases: int, compare: bool, progress: Callable[[str], None]
) -> Evaluation:
    """Scores lists of `n` items on at most `max_cases` cases per task. `compare` adds the classic methods."""
    scratch.apply_split(split)
    cases_by_task: dict[Task, list[Case]] = {
        task: fetch_cases(scratch, task, max_cases) for task in ("personal", "cart")
    }
    if len(cases_by_task["cart"]) < MIN_CASES:  # A shop with only guest orders can still evaluate its cart lists.
        require_min_cases(cases_by_task["personal"], split)

    progress("Building on the past")
    evaluation = Evaluation(str(split), n, scratch.read_settings())
    rebuild_seconds = scratch.rebuild()
    catalog = [product_id for (product_id,) in scratch.connection.execute(query("products_by_popularity"))]

    for task, cases in cases_by_task.items():
        if len(cases) < MIN_CASES:
            evaluation.notes.append(f"The {task} list has too few cases to tell: {len(cases)} of {MIN_CASES}.")
            continue
        progress(f"Asking for {len(cases):,} {task} lists")
        baseline = fetch_predictions(scratch, task, "popular", cases, n)
        runs = [
            ("item_to_item", rebuild_seconds, fetch_predictions(scratch, task, "item_to_item", cases, n)),
            ("popular", 0, baseline),
        ]
        if scratch.weights and task == "personal":
            runs.append(("untuned", rebuild_seconds, fetch_predictions(scratch, task, "untuned", cases, n)))
            evaluation.notes.append("The shop is tuned. If its weights were fitted on this period, they look too good.")
        if compare and task == "personal":
            for label, method, build_seconds in _prepare_classic_methods(scratch):
                progress(f"Asking {label}")
                runs.append((label, build_seconds, fetch_predictions(scratch, task, method, cases, n)))

        baseline_ndcg = compute_ndcg(baseline.lists, cases, n)
        for label, build_seconds, predictions in runs:
            gains = compute_ndcg(predictions.lists, cases, n) - baseline_ndcg
            for history, indexes in _group_by_history_size(cases):
                metrics = estimate_metrics(
                    [predictions.lists[index] for index in indexes], [cases[index] for index in indexes], n, catalog
                )
                gain = estimate_mean(gains[indexes])
                evaluation.results.append(
                    Result(task, label, history, len(indexes), metrics, gain, build_seconds, predictions.median_ms)
                )
    return evaluation


def _prepare_classic_methods(scratch: ScratchDatabase) -> Iterator[tuple[str, str, float]]:
    """Yields (label, method, build seconds). Each build replaces the previous one, so consume it lazily."""

    def build_vectors() -> float:
        started_at = time.perf_counter()
        scratch.connection.execute(query("clear_customer_vectors"))
        store_customer_vectors(scratch.connection)
        return time.perf_counter() - started_at

    yield "all_time", "all_time", 0
    yield "search", "search", 0
    vector_seconds = build_vectors()
    yield "user_based", "user_based", vector_seconds
    for label, dimensions in (("cluster", None), ("cluster, on 32 dimensions", 32)):
        started_at = time.perf_counter()
        build_segments(scratch.connection, dimensions=dimensions)
        yield label, "cluster", vector_seconds + time.perf_counter() - started_at

    settings = scratch.read_settings()
    has_categories = fetch_row(scratch.connection, query("has_categories")).has_categories
    for label, reduction in _USER_BASED_REDUCTIONS.items():
        if has_categories or "user_by_category" not in reduction:
            scratch.update_settings(settings | reduction)
            yield f"user_based, {label}", "user_based", build_vectors()
    scratch.update_settings(settings)


def _group_by_history_size(cases: list[Case]) -> Iterator[tuple[str, list[int]]]:
    """Yields the label and the case indexes of each range that has at least MIN_CASES."""
    for label, (min_size, max_size) in _HISTORY_SIZE_RANGES.items():
        indexes = [index for index, case in enumerate(cases) if min_size <= case.history_size <= max_size]
        if len(indexes) >= MIN_CASES:
            yield label, indexes
