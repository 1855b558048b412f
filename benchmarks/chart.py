"""The chart in docs/performance.md."""

from matplotlib.figure import Figure


def draw_chart(timings, path):
    figure = Figure(figsize=(11, 5), layout="constrained")
    for axes, (title, entries) in zip(figure.subplots(3, 2).flat, timings.items(), strict=False):
        colours = ["#1f6feb" if name.startswith("divsub") else "#b0b7c0" for name in entries]
        bars = axes.barh(list(entries), [t.seconds for t in entries.values()], color=colours)
        axes.bar_label(bars, fmt="%.1f s", padding=3)
        axes.set_title(title, fontsize=10)
        axes.margins(x=0.15)
        axes.invert_yaxis()
        axes.spines[["top", "right"]].set_visible(False)
    figure.savefig(path, dpi=110)
