"""`recsys tune`: fits ranking weights on validation periods, and selects the best weights on a test period."""

import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from recsys.database import Connection, fetch_rows
from recsys.errors import RecsysError
from recsys.evaluation.cases import MIN_CASES, Case, fetch_cases, fetch_predictions, map_cases, require_min_cases
from recsys.evaluation.metrics import Estimate, FloatArray, compute_ideal_dcg, compute_ndcg, estimate_mean
from recsys.evaluation.scratch import ScratchDatabase, Split
from recsys.resources import load_queries
from recsys.tuning.fit import DEFAULT_WEIGHTS, Example, compute_influence, fit_weights
from recsys.tuning.stored import Weights, store_tuning, store_weights

query = load_queries(__file__)

type WeightSource = Literal["untuned", "stored", "new"]


@dataclass(frozen=True)
class Signal:
    """A ranking signal and its fitted weight. The field names are JSON keys."""

    name: str
    meaning: str
    weight: float
    influence: float


@dataclass(frozen=True)
class TuningResult:
    """The output of `recsys tune`. The field names are JSON keys."""

    validation: str
    """The periods that the weights were fitted on."""
    test: str
    trials: int
    customers: int
    signals: list[Signal]
    changes: dict[str, Any]
    """The settings that the new weights require, where they differ from the current ones."""
    test_untuned: Estimate
    test_before: Estimate
    test_after: Estimate
    test_gain: Estimate
    """The paired NDCG difference from the better of the untuned and the stored weights."""
    stored_weights: Weights
    winner: WeightSource


def find_validation_splits(scratch: ScratchDatabase, holdout: float, end: float, max_count: int) -> list[Split]:
    """Returns up to `max_count` periods, each of the fraction `holdout` of the rows, back from the quantile `end`."""
    count = min(max_count, int((end - 0.1) / holdout + 1e-9))  # Reserves the oldest tenth for training.
    ends = [end - index * holdout for index in range(count)]
    splits = [scratch.find_time_split(until - holdout, until) for until in ends]
    return [split for split in splits if split] or [Split("hash")]


def tune_weights(
    scratch: ScratchDatabase,
    validation_splits: list[Split],
    test_split: Split,
    *,
    timeout: float = 600,
    n: int = 10,
    max_cases: int | None = None,
    min_shared: int | None = None,
    progress: Callable[[str], None] = lambda _: None,
) -> TuningResult:
    """Fits on `validation_splits`, newest first, and compares NDCG at `n` on `test_split`.

    After `timeout` seconds no further validation split is started. `min_shared` overrides that setting.
    """
    deadline = time.monotonic() + timeout
    meanings: dict[str, str] = dict(scratch.connection.execute(query("signal_meanings")).fetchall())
    stored_weights, current_min_shared = scratch.weights, scratch.read_settings()["min_shared"]
    changes = {} if min_shared in (None, current_min_shared) else {"min_shared": min_shared}
    scratch.update_settings({"order_pairs": False} | changes)  # Personal lists don't use order pairs.
    scratch.weights = DEFAULT_WEIGHTS  # Keeps the untuned order, but makes each rebuild compute the signals.

    examples: list[Example] = []
    used_splits: list[Split] = []
    for split in validation_splits:
        if used_splits and time.monotonic() > deadline:
            break
        progress(f"Replaying {split}")
        examples += _collect_examples(scratch, split, list(meanings), n, max_cases)
        used_splits.append(split)
    validation_period = Split(used_splits[0].kind, used_splits[-1].since, used_splits[0].until)
    if len(examples) < MIN_CASES:
        raise RecsysError(
            f"There is too little data to tune on. It needs {MIN_CASES} customers who later bought something that "
            f"their list could have shown, and {validation_period} have {len(examples)}. Your lists stay as they are."
        )
    weights = fit_weights(examples, list(meanings))

    progress(f"Testing on {test_split}")
    scratch.apply_split(test_split)
    cases = fetch_cases(scratch, "personal", max_cases)
    require_min_cases(cases, test_split)
    scratch.rebuild()
    new_ndcg = _score_weights(scratch, cases, n, weights)
    untuned_ndcg = _score_weights(scratch, cases, n, {})
    if changes:
        if untuned_ndcg.mean() > new_ndcg.mean():  # Any gain is due to min_shared alone, so discard the weights.
            new_ndcg, weights = untuned_ndcg, dict.fromkeys(weights, 0.0) | DEFAULT_WEIGHTS
        scratch.update_settings({"min_shared": current_min_shared})
        scratch.rebuild()
        untuned_ndcg = _score_weights(scratch, cases, n, {})
    stored_ndcg = _score_weights(scratch, cases, n, stored_weights) if stored_weights else untuned_ndcg

    ndcg: dict[WeightSource, FloatArray] = {"untuned": untuned_ndcg, "stored": stored_ndcg, "new": new_ndcg}
    influence = compute_influence(examples, weights)
    signals = [Signal(name, meaning, weights[name], influence[name]) for name, meaning in meanings.items()]
    return TuningResult(
        validation=str(validation_period),
        test=str(test_split),
        trials=len(used_splits),
        customers=len(examples),
        signals=sorted(signals, key=lambda signal: -signal.influence),
        changes=changes,
        test_untuned=estimate_mean(untuned_ndcg),
        test_before=estimate_mean(stored_ndcg),
        test_after=estimate_mean(new_ndcg),
        test_gain=estimate_mean(new_ndcg - max(untuned_ndcg, stored_ndcg, key=np.mean)),
        stored_weights=stored_weights,
        winner=max(ndcg, key=lambda source: float(ndcg[source].mean())),  # A tie goes to the earlier key.
    )


def apply_tuning(connection: Connection, result: TuningResult) -> None:
    """Stores the weights of `result.winner` in the database of `connection`, with recomputed embeddings."""
    if result.winner == "new":
        weights = {signal.name: signal.weight for signal in result.signals}
        store_tuning(connection, weights, result.changes.get("min_shared"))
    else:
        store_tuning(connection, result.stored_weights if result.winner == "stored" else {})


def _collect_examples(
    scratch: ScratchDatabase, split: Split, signal_names: list[str], n: int, max_cases: int | None
) -> list[Example]:
    scratch.apply_split(split)
    if not (cases := fetch_cases(scratch, "personal", max_cases)):
        return []
    scratch.rebuild()

    def fetch_example(connection: Connection, case: Case) -> Example:
        candidates = fetch_rows(connection, query("training_signals"), customer_id=case.list_input)
        signals = np.array([[row.signals[name] for name in signal_names] for row in candidates], float)
        is_relevant = np.array([row.product_id in case.relevant_item_ids for row in candidates])
        return Example(signals, is_relevant / compute_ideal_dcg(len(case.relevant_item_ids), n))

    # If all or none of a customer's candidates are relevant, every order has the same NDCG.
    examples = map_cases(scratch, fetch_example, cases)
    return [example for example in examples if example.gains.any() and not example.gains.all()]


def _score_weights(scratch: ScratchDatabase, cases: list[Case], n: int, weights: Weights) -> FloatArray:
    store_weights(scratch.connection, weights)
    return compute_ndcg(fetch_predictions(scratch, "personal", "item_to_item", cases, n).lists, cases, n)
