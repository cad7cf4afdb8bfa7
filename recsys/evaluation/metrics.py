"""Ranking metrics, with 95% bootstrap confidence intervals over the cases."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import stats

from recsys.evaluation.cases import Case

type FloatArray = NDArray[np.float64]
_RESAMPLE_COUNT = 1000
_MAX_BATCH_ELEMENTS = 1_000_000
_POPULAR_FRACTION = 0.05


@dataclass(frozen=True)
class Estimate:
    """A point estimate and its 95% confidence interval."""

    value: float
    low: float
    high: float


def compute_ideal_dcg(relevant_count: int, n: int) -> float:
    """Returns the DCG of a list of `n` items that starts with all `relevant_count` relevant items."""
    return float(_compute_discounts(min(relevant_count, n)).sum())


def compute_case_metrics(lists: Sequence[Sequence[str]], cases: Sequence[Case], n: int) -> dict[str, FloatArray]:
    """Returns NDCG, recall and hit rate at `n`, with one value for each pair of `lists` and `cases`."""
    hits = np.zeros((len(cases), n))
    for row, (product_ids, case) in enumerate(zip(lists, cases, strict=True)):
        hits[row, : len(product_ids)] = [product_id in case.relevant_item_ids for product_id in product_ids]
    relevant_counts = [len(case.relevant_item_ids) for case in cases]
    return {
        "ndcg": hits @ _compute_discounts(n) / [compute_ideal_dcg(count, n) for count in relevant_counts],
        "recall": hits.sum(axis=1) / relevant_counts,
        "hit_rate": hits.max(axis=1),
    }


def compute_ndcg(lists: Sequence[Sequence[str]], cases: Sequence[Case], n: int = 10) -> FloatArray:
    """Returns NDCG at `n` for each pair of `lists` and `cases`."""
    return compute_case_metrics(lists, cases, n)["ndcg"]


def estimate_metrics(lists: list[list[str]], cases: list[Case], n: int, catalog: list[str]) -> dict[str, Estimate]:
    """Estimates every metric of `lists`. `catalog` has all product ids, in descending order of buyer count."""
    rank_by_product = {product_id: rank for rank, product_id in enumerate(catalog)}
    ranks = np.full((len(lists), n), len(catalog))  # len(catalog) marks padding and unknown products.
    for row, product_ids in enumerate(lists):
        ranks[row, : len(product_ids)] = [rank_by_product.get(product_id, len(catalog)) for product_id in product_ids]
    popular_counts = (ranks < max(_POPULAR_FRACTION * len(catalog), 1)).sum(axis=1)

    estimates = {name: estimate_mean(values) for name, values in compute_case_metrics(lists, cases, n).items()}
    estimates["coverage"] = _estimate_coverage(ranks, len(catalog))
    estimates["popular_share"] = estimate_mean(popular_counts / [max(len(product_ids), 1) for product_ids in lists])
    return estimates


def estimate_mean(values: FloatArray) -> Estimate:
    """Returns the mean of `values`, with its confidence interval."""
    low, high, _ = _run_bootstrap(values, np.mean)
    return Estimate(float(values.mean()), low, high)


def _estimate_coverage(ranks: NDArray[np.int64], catalog_size: int) -> Estimate:
    def compute_coverage(rows: NDArray[np.int64]) -> float:
        return np.count_nonzero(np.bincount(ranks[rows].ravel())[:catalog_size]) / max(catalog_size, 1)

    all_rows = np.arange(len(ranks))
    coverage = compute_coverage(all_rows)
    low, high, resampled_mean = _run_bootstrap(all_rows, compute_coverage)
    # A resample repeats cases and so covers fewer products. Subtract that bias from the interval.
    bias = resampled_mean - coverage
    return Estimate(coverage, *np.clip([low - bias, high - bias], 0, 1).tolist())


def _run_bootstrap(sample: NDArray[Any], statistic: Callable[..., Any]) -> tuple[float, float, float]:
    """Returns the bounds of the percentile interval of `statistic`, and its mean over the resamples."""
    if len(sample) == 1:  # SciPy requires two observations. A duplicate leaves the statistic unchanged.
        sample = sample.repeat(2)
    batch_size = max(_MAX_BATCH_ELEMENTS // len(sample), 1)
    result = stats.bootstrap(
        (sample,), statistic, n_resamples=_RESAMPLE_COUNT, batch=batch_size, method="percentile", rng=0
    )
    low, high = result.confidence_interval
    return float(low), float(high), float(result.bootstrap_distribution.mean())


def _compute_discounts(length: int) -> FloatArray:
    return np.array(1 / np.log2(np.arange(length) + 2))
