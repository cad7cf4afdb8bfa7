"""SVG geometry for a chart of an experiment's lift and its confidence interval over time."""

from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class LiftChart:
    """Coordinates range from 0 to 100."""

    interval_points: str
    lift_points: str
    zero_y: float
    max_lift: float
    min_lift: float
    day_count: float


def build_lift_chart(snapshots: list[tuple[float, Any]]) -> LiftChart | None:
    """`snapshots` holds (day, result) pairs. Returns None unless two of them have a valid confidence interval."""
    snapshots = [
        (day, result)
        for day, result in snapshots
        if day > 0 and result.lift_low is not None and result.outcome in ("better", "worse", "undecided")
    ]
    if len(snapshots) < 2:
        return None
    day_count, latest = snapshots[-1]
    # Early intervals are very wide, so the y axis is clamped to a margin around the latest interval.
    margin = max(latest.lift_high - latest.lift_low, 0.01)
    top = min(max(0, *(result.lift_high for _, result in snapshots)), max(latest.lift_high, 0) + margin)
    bottom = max(min(0, *(result.lift_low for _, result in snapshots)), min(latest.lift_low, 0) - margin)
    top, bottom = top + margin / 10, max(bottom - margin / 10, -1)

    def to_y(lift: float) -> float:
        return round(100 * (top - lift) / (top - bottom), 1)

    def format_points(column: str, step: int = 1) -> str:
        return " ".join(f"{100 * day / day_count:.1f},{to_y(getattr(row, column))}" for day, row in snapshots[::step])

    interval_points = f"{format_points('lift_high')} {format_points('lift_low', step=-1)}"
    return LiftChart(interval_points, format_points("lift"), to_y(0), top, bottom, day_count)
