import tracemalloc

import numpy as np
import pytest
from sklearn.metrics import ndcg_score, recall_score

from recsys.evaluation.cases import Case
from recsys.evaluation.metrics import Estimate, compute_case_metrics, estimate_mean, estimate_metrics

CATALOG = [str(index) for index in range(40)]


def test_compute_case_metrics_matches_scikit_learn():
    rng = np.random.default_rng(0)
    scores, is_relevant = rng.random((50, 40)), rng.random((50, 40)) < np.linspace(0.02, 0.6, 50)[:, None]
    is_relevant[:, 0] = True
    top_items = np.argsort(-scores)[:, :10]
    is_listed = np.zeros_like(is_relevant)
    np.put_along_axis(is_listed, top_items, True, axis=1)
    cases = [Case("", 1, frozenset(np.flatnonzero(row))) for row in is_relevant]

    metrics = compute_case_metrics(top_items.tolist(), cases, 10)

    assert metrics["ndcg"].mean() == pytest.approx(ndcg_score(is_relevant, scores, k=10))
    assert metrics["recall"].mean() == pytest.approx(recall_score(is_relevant, is_listed, average="samples"))
    assert list(metrics["hit_rate"]) == list((is_relevant & is_listed).any(axis=1))


def test_estimate_metrics_computes_coverage_and_popular_share():
    metrics = estimate_metrics([["0", "1"], ["0", "30"]], [Case("", 1, frozenset("x"))] * 2, 10, CATALOG)

    assert (metrics["coverage"].value, metrics["popular_share"].value) == (3 / 40, 0.75)


@pytest.mark.parametrize("case_count", [1, 50])
def test_estimate_metrics_returns_zero_width_intervals_for_identical_cases(case_count):
    metrics = estimate_metrics([["0", "30"]] * case_count, [Case("", 1, frozenset("0"))] * case_count, 10, CATALOG)

    assert metrics["ndcg"] == Estimate(1, 1, 1)
    assert metrics["popular_share"] == Estimate(0.5, 0.5, 0.5)
    assert (metrics["coverage"].low, metrics["coverage"].high) == pytest.approx((0.05, 0.05))


def test_estimate_mean_is_deterministic_and_matches_normal_interval():
    values = np.tile([0.0, 1.0], 1250)  # The standard error is 0.01.

    estimate = estimate_mean(values)

    assert (estimate.value, estimate.low, estimate.high) == pytest.approx((0.5, 0.4804, 0.5196), abs=0.002)
    assert estimate_mean(values) == estimate


def test_estimate_mean_bounds_memory():
    tracemalloc.start()
    try:
        estimate_mean(np.zeros(30_000))
        _, peak_bytes = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()

    assert peak_bytes < 50_000_000  # All resamples at once would take 480 MB.
