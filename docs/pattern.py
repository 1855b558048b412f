"""Draw the figure of algorithm.md. Run it as ``python docs/pattern.py``."""

from pathlib import Path

import numpy as np
from matplotlib.colors import ListedColormap
from matplotlib.figure import Figure

from solver import Solver

ROWS = 40
WIDTH = 120
STARTS = {"0": 0, "10^6": 10**6, "10^18": 10**18}

solver = Solver()
figure = Figure(figsize=(8, 8), layout="constrained")
for axes, (name, start) in zip(figure.subplots(len(STARTS)), STARTS.items(), strict=True):
    positions = start + np.arange(ROWS * WIDTH).reshape(ROWS, WIDTH)
    is_losing = ~solver.jon_wins(positions) & (positions != 1)
    axes.imshow(is_losing, cmap=ListedColormap(["#eef1f5", "#1f3f7a"]), interpolation="nearest")
    axes.set_title(f"From {name}: {is_losing.mean():.1%} are losing", fontsize=10, loc="left")
    rows = range(0, ROWS, 10)
    axes.set_yticks(rows, [f"+{row * WIDTH:,}" for row in rows])
    axes.set_xticks(range(0, WIDTH, 20))
    axes.spines[:].set_visible(False)
figure.savefig(Path(__file__).with_suffix(".png"), dpi=110)
