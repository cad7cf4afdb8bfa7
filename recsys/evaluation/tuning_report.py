"""Summarizes the result of `recsys tune` for shop staff."""

from recsys.evaluation.model_selection import Signal, TuningResult


def describe_signals(signals: list[Signal]) -> str:
    """Names the most influential of `signals`, except `votes`, which is the untuned score."""
    influential = [signal for signal in signals if signal.name != "votes" and signal.influence >= 0.08]
    meanings_by_direction = {
        "up": [signal.meaning for signal in influential if signal.weight > 0][:3],
        "down": [signal.meaning for signal in influential if signal.weight < 0][:2],
    }
    sentences = [
        f"an item moves {direction} if it {', or '.join(meanings)}."
        for direction, meanings in meanings_by_direction.items()
        if meanings
    ]
    return "In this shop, " + (" And ".join(sentences) or "little matters beside the untuned score.")


def describe_outcome(result: TuningResult, is_applied: bool) -> str:
    """Names the winner of `result`, and what was stored if `is_applied`, or else how to store it."""
    if result.winner == "untuned":
        if not result.stored_weights:
            return "The new weights didn't beat the untuned lists, so those stay."
        removal = "The stored ones were removed." if is_applied else "To remove the stored ones: recsys tune --apply"
        return f"No weights beat the untuned lists. {removal}"
    if result.winner == "stored":
        return "The stored weights did best, so they stay." + (" Their tastes were renewed." if is_applied else "")

    gain, baseline_ndcg = result.test_gain, max(result.test_before.value, result.test_untuned.value)
    margin = f"{gain.value / baseline_ndcg:.0%}" if baseline_ndcg else f"{gain.value:.3f}"
    summary = f"The new weights win by {margin}" + (", which could be luck." if gain.low <= 0 else ".")
    if not is_applied:
        return f"{summary} To use them, run this again with --apply."
    if result.changes:
        return f"{summary} They are stored, with min_shared={result.changes['min_shared']}. Next: recsys rebuild"
    return f"{summary} They are stored, and apply from the next request."
