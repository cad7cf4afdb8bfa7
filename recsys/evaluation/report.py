"""Formats an evaluation as text, as a table, and as a self-contained HTML file."""

import io
from pathlib import Path

lazy import jinja2
lazy from matplotlib.figure import Figure

from recsys.errors import require_extra
from recsys.evaluation.evaluate import Evaluation, Result
from recsys.evaluation.metrics import Estimate

_TASK_TITLES = {"personal": "Personal lists", "cart": "The cart: two items shown, the rest to find"}


def format_verdict(result: Result, n: int) -> str:
    """Says whether the NDCG at `n` of `result` differs significantly from that of recent best sellers."""
    ndcg, gain = result.metrics["ndcg"].value, result.ndcg_gain
    baseline_ndcg = ndcg - gain.value
    comparison = f"NDCG@{n} {ndcg:.3f} against {baseline_ndcg:.3f}"
    if gain.low <= 0 <= gain.high:
        return f"No clear difference from recent best sellers: {comparison}."
    ratio = f", {ndcg / baseline_ndcg:.2f} times as much" if baseline_ndcg > 1e-9 else ""
    return f"{'Better' if gain.low > 0 else 'Worse'} than recent best sellers: {comparison}{ratio}."


def format_table(results: list[Result], n: int) -> tuple[list[str], list[list[str]]]:
    """Returns the headers, and one row for each of `results`."""
    metric_headers = [f"NDCG@{n}", "Recall", "Hit rate", "Coverage", "Popular"]
    rows = [
        [
            *(result.method, result.history, f"{result.cases:,}"),
            *map(format_estimate, result.metrics.values()),
            f"{result.build_seconds:.1f} s" if result.history == "all" and result.build_seconds else "",
            f"{result.request_ms:.1f} ms" if result.history == "all" else "",
        ]
        for result in results
    ]
    return ["Method", "History", "Cases", *metric_headers, "Build", "Request"], rows


def format_estimate(estimate: Estimate) -> str:
    """Formats `estimate` as its value and the half-width of its interval."""
    return f"{estimate.value:.3f} ±{(estimate.high - estimate.low) / 2:.3f}"


def group_by_task(evaluation: Evaluation) -> dict[str, list[Result]]:
    """Maps each task's title to its results: the overall ones first, then those by history size."""
    groups: dict[str, list[Result]] = {}
    for result in sorted(evaluation.results, key=lambda result: result.history != "all"):
        groups.setdefault(_TASK_TITLES[result.task], []).append(result)
    return groups


@require_extra("evaluate")
def require_html_libraries() -> None:
    """Resolves the lazy imports of `render_html`, so that a missing one is reported before the evaluation."""
    _ = jinja2, Figure


def render_html(evaluation: Evaluation) -> str:
    """Renders `evaluation` as a page with inline plots and no external resources."""
    sections = [
        {
            "title": title,
            "verdict": format_verdict(results[0], evaluation.n),
            "plot": _render_plot(results, evaluation.n),
            "table": format_table(results, evaluation.n),
        }
        for title, results in group_by_task(evaluation).items()
    ]
    template = jinja2.Template(Path(__file__).with_name("report.html").read_text("utf-8"), autoescape=True)
    return str(template.render(evaluation=evaluation, sections=sections))


def _render_plot(results: list[Result], n: int) -> str:
    overall = [result for result in results if result.history == "all"]
    by_history = [r for r in results if r.history != "all" and r.method in ("item_to_item", "popular")]
    by_history.sort(key=lambda result: [r.history for r in results].index(result.history))
    figure = Figure(figsize=(11, 1.2 + 0.3 * max(len(overall), len(by_history))), layout="constrained")
    for axes, title, bars in zip(
        figure.subplots(1, 2), ("Overall", "By items bought before"), (overall, by_history), strict=True
    ):
        estimates = [result.metrics["ndcg"] for result in bars]
        axes.barh(
            [result.method if bars is overall else f"{result.history}: {result.method}" for result in bars],
            [estimate.value for estimate in estimates],
            xerr=[[max(e.value - e.low, 0) for e in estimates], [max(e.high - e.value, 0) for e in estimates]],
            color=["#2563eb" if result.method == "item_to_item" else "#a8b1bd" for result in bars],
        )
        axes.set(title=title, xlabel=f"NDCG@{n}")
        axes.invert_yaxis()
        axes.spines[["top", "right"]].set_visible(False)
    svg = io.StringIO()
    figure.savefig(svg, format="svg", metadata=dict.fromkeys(["Date", "Creator", "Type", "Format"]))
    return "<svg" + svg.getvalue().partition("<svg")[2]
