"""Fits ranking weights with a listwise softmax loss, L2-regularized towards the default weights."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import minimize
from scipy.special import log_softmax

from recsys.tuning.stored import Weights

type FloatArray = NDArray[np.float64]
DEFAULT_WEIGHTS: Weights = {"votes": 1}  # Not fitted: they reproduce the untuned order.


@dataclass(frozen=True)
class Example:
    """One customer's rerank window. For each candidate: its `signals`, and its contribution to NDCG at rank 1."""

    signals: FloatArray
    gains: FloatArray


def fit_weights(examples: list[Example], signal_names: list[str]) -> Weights:
    """Fits one weight for each of `signal_names`, which name the columns of the signals in `examples`."""
    signals, gains, mask = _pack_examples(examples)
    prior = np.array([DEFAULT_WEIGHTS.get(name, 0.0) for name in signal_names])
    l2_coefficient = max(0.003, 3 / len(examples))

    def compute_loss_and_gradient(weights: FloatArray, targets: FloatArray) -> tuple[float, FloatArray]:
        log_probabilities = log_softmax(np.where(mask, signals @ weights, -1e9), axis=1)
        residuals = targets.sum(axis=1, keepdims=True) * np.exp(log_probabilities) - targets
        return (
            l2_coefficient / 2 * np.sum((weights - prior) ** 2) - np.sum(targets * log_probabilities),
            l2_coefficient * (weights - prior) + np.tensordot(residuals, signals),
        )

    weights, targets = prior, gains
    for _ in range(3):
        weights = minimize(compute_loss_and_gradient, weights, args=(targets / targets.sum(),), jac=True).x
        # Only the top of a list is shown, so the next iteration discounts each target by its current rank.
        ranks = np.argsort(np.argsort(np.where(mask, -signals @ weights, np.inf)))
        targets = gains / np.sqrt(ranks + 5)
    return {name: round(float(weight), 3) for name, weight in zip(signal_names, weights, strict=True)}


def compute_influence(examples: list[Example], weights: Weights) -> dict[str, float]:
    """Returns each signal's absolute weight times its mean standard deviation within an example, scaled to sum to 1."""
    deviations = np.mean([example.signals.std(axis=0) for example in examples], axis=0)
    effects = np.abs(list(weights.values())) * deviations
    return dict(zip(weights, (effects / max(effects.sum(), 1e-12)).tolist(), strict=True))


def _pack_examples(examples: list[Example]) -> tuple[FloatArray, FloatArray, NDArray[np.bool_]]:
    """Returns the signals and the gains, zero-padded to one length, and a mask that is false for the padding."""
    lengths = np.array([len(example.gains) for example in examples])
    mask = np.arange(lengths.max()) < lengths[:, None]
    signals, gains = np.zeros((*mask.shape, examples[0].signals.shape[1])), np.zeros(mask.shape)
    signals[mask] = np.concatenate([example.signals for example in examples])
    gains[mask] = np.concatenate([example.gains for example in examples])
    return signals, gains, mask
