"""The chart in docs/performance.md."""

from matplotlib.figure import Figure


def draw_chart(timings, path):
    """Draw ``{input: {process: seconds}}``, two inputs abreast."""
    rows = (len(timings) + 1) // 2
    figure = Figure(figsize=(11, 1.5 * rows), layout="constrained")
    for place, (title, entries) in enumerate(timings.items(), 1):
        axes = figure.add_subplot(rows, 2, place)
        colours = ["#1f6feb" if name.startswith("divsub") else "#b0b7c0" for name in entries]
        bars = axes.barh(list(entries), list(entries.values()), color=colours)
        axes.bar_label(bars, fmt="%.1f s", padding=3)
        axes.set_title(title, fontsize=10)
        axes.margins(x=0.15)
        axes.invert_yaxis()
        axes.spines[["top", "right"]].set_visible(False)
    figure.savefig(path, dpi=110)
