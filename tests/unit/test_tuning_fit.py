import numpy as np
import pytest

from recsys.tuning.fit import Example, fit_weights


def test_fit_weights_recovers_true_weights_and_regularizes_small_samples():
    rng = np.random.default_rng(0)
    windows = [rng.normal(size=(rng.integers(10, 30), 3)) for _ in range(2000)]
    scores = [window @ [0, 1, -1] + rng.gumbel(size=len(window)) for window in windows]
    examples = [Example(window, 1.0 * (score == score.max())) for window, score in zip(windows, scores, strict=True)]

    large_sample_weights = fit_weights(examples, ["votes", "taste", "buyers"])
    small_sample_weights = fit_weights(examples[:3], ["votes", "taste", "buyers"])

    assert large_sample_weights == pytest.approx({"votes": 0, "taste": 1.2, "buyers": -1.2}, abs=0.25)
    assert abs(small_sample_weights["taste"]) + abs(small_sample_weights["buyers"]) < 1.5
