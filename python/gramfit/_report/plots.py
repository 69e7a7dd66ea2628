"""The picture of a noise check."""

from __future__ import annotations

from typing import Any

import numpy as np
from scipy import stats

from gramfit._extras import require
from gramfit._types import Array

_MOST_POINTS = 5000
_DOTS = {"s": 9, "alpha": 0.5, "linewidths": 0, "color": "#33608c"}


def plot_noise(
    fitted: Array, residuals: Array, counts: Array, scales: dict[str, float], df: float
) -> Any:
    pyplot = require("matplotlib.pyplot", "plot")
    present = ~np.isnan(residuals)
    fitted, residuals = fitted[present], residuals[present]
    shares = counts[present] / counts.sum()
    order = np.argsort(residuals)
    below = np.cumsum(shares[order]) - shares[order] / 2
    # Evenly spaced ranks, and every one of the extremes, which are what the eye looks for.
    count = len(order)
    ends = np.arange(min(count, 200))
    spaced = np.linspace(0, count - 1, min(count, _MOST_POINTS)).round().astype(int)
    ranks = np.unique(np.concatenate([ends, spaced, count - 1 - ends]))
    shown = order[ranks]

    figure, (spread, quantiles, density) = pyplot.subplots(
        1, 3, figsize=(13, 4), layout="constrained"
    )
    spread.scatter(fitted[shown], residuals[shown], **_DOTS)
    spread.axhline(0, color="black", linewidth=0.8)
    spread.set(title="Residuals against fitted values", xlabel="Fitted value", ylabel="Residual")

    expected = stats.norm.ppf(below[ranks])
    quantiles.scatter(expected, residuals[shown] / scales["gaussian"], **_DOTS)
    quantiles.axline((0, 0), slope=1, color="black", linewidth=0.8)
    quantiles.set(title="Normal Q-Q", xlabel="Gaussian quantile", ylabel="Residual / sigma")

    reach = 1.2 * np.abs(np.interp([0.005, 0.995], below, residuals[order])).max()
    bins = int(np.clip(2 * np.sqrt(count), 10, 80))
    heights, edges = np.histogram(residuals, bins, (-reach, reach), weights=shares)
    density.stairs(heights / np.diff(edges), edges, fill=True, color="#c9d3dd")
    grid = np.linspace(-reach, reach, 401)
    curves = {
        "Gaussian": stats.norm.pdf(grid, scale=scales["gaussian"]),
        f"Student's t, df {df:.3g}": stats.t.pdf(grid, df, scale=scales["student_t"]),
        "Laplace": stats.laplace.pdf(grid, scale=scales["laplace"]),
    }
    for (label, curve), style in zip(curves.items(), ("-", "--", ":"), strict=True):
        if not np.isnan(curve).all():
            density.plot(grid, curve, style, label=label, linewidth=1.8)
    density.set(title="Residuals and the three laws", xlabel="Residual", ylabel="Density")
    density.set_ylim(top=1.3 * density.get_ylim()[1])
    density.legend(frameon=False, loc="upper right")
    for axes in figure.axes:
        axes.locator_params(axis="x", nbins=6)
    return figure
