"""Plots the result of `make bench`: each engine's time by phase, and each peer's total."""

from matplotlib.figure import Figure

PHASES = {
    "Staging": (("items", "buyers", "norms"), "#9ecae1"),
    "Pairing": (("pairs",), "#08519c"),
    "Publishing": (("publish",), "#fdae6b"),
}


def plot_runs(runs_by_title, output_path):
    """Draws one chart for each data set in `runs_by_title`, with a bar for the Run of each engine and peer."""
    row_count = (len(runs_by_title) + 1) // 2
    figure = Figure(figsize=(10, 2.2 * row_count + 0.6), layout="constrained")
    for index, (title, runs) in enumerate(runs_by_title.items(), 1):
        axes = figure.add_subplot(row_count, 2, index)
        totals = [run.usage.seconds for run in runs.values()]
        axes.bar_label(axes.barh(list(runs), totals, color="#cccccc", label="Other, or a peer"), fmt=" %.1f s")
        offsets = [0] * len(runs)
        for phase, (stages, color) in PHASES.items():
            widths = [sum(run.stage_seconds.get(stage, 0) for stage in stages) for run in runs.values()]
            axes.barh(list(runs), widths, left=offsets, color=color, label=phase)
            offsets = [offset + width for offset, width in zip(offsets, widths, strict=True)]
        axes.set(xticks=[], xlim=(0, 1.2 * max(totals)))
        axes.set_title(title, loc="left")
        axes.invert_yaxis()
        axes.spines[["top", "right", "bottom"]].set_visible(False)
    figure.legend(*axes.get_legend_handles_labels(), loc="outside lower center", ncols=4, frameon=False)
    figure.savefig(output_path, dpi=110)
