"""The pictures of results."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np
from scipy import stats

from gramfit._extras import require
from gramfit._report.text import printable
from gramfit._types import Array

_MOST_POINTS = 5000
_DOTS = {"s": 9, "alpha": 0.5, "linewidths": 0, "color": "#33608c"}
_MARK, _LABELLED = "#c2410c", 3


def plot_noise(
    fitted: Array,
    residuals: Array,
    counts: Array,
    scales: dict[str, float],
    df: float,
    name: Callable[[int], str],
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

    rows, standardised = np.flatnonzero(present), residuals / scales["gaussian"]
    worst = np.argsort(-np.abs(residuals))[:_LABELLED]
    figure, ((spread, scale), (quantiles, density)) = pyplot.subplots(
        2, 2, figsize=(10, 7.5), layout="constrained"
    )
    for axes, values in ((spread, residuals), (scale, np.sqrt(np.abs(standardised)))):
        axes.scatter(fitted[shown], values[shown], **_DOTS)
        axes.plot(*_smoothed(fitted, values, shares), color=_MARK, linewidth=1.8)
        _label(axes, fitted[worst], values[worst], map(name, rows[worst].tolist()))
    spread.axhline(0, color="black", linewidth=0.8)
    spread.set(title="Residuals against fitted values", xlabel="Fitted value", ylabel="Residual")
    scale.set(title="Size of the residuals", xlabel="Fitted value", ylabel="√|residual / sigma|")

    expected = stats.norm.ppf(below[ranks])
    quantiles.scatter(expected, standardised[shown], **_DOTS)
    at = stats.norm.ppf(below[np.argsort(order)[worst]])
    _label(quantiles, at, standardised[worst], map(name, rows[worst].tolist()))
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
    density.set(title="Residuals and the three distributions", xlabel="Residual", ylabel="Density")
    density.set_ylim(top=1.3 * density.get_ylim()[1])
    density.legend(frameon=False, loc="upper right")
    for axes in figure.axes:
        axes.locator_params(axis="x", nbins=6)
    return figure


def plot_influence(
    leverage: Array,
    residuals: Array,
    cooks: Array,
    name: Callable[[int], str],
    targets: Sequence[str],
) -> Any:
    """The last two arrays have a column for each target."""
    pyplot = require("matplotlib.pyplot", "plot")
    figure, panels = pyplot.subplots(
        len(targets), 2, figsize=(10, 4 * len(targets)), layout="constrained", squeeze=False
    )
    for (pull, distances), target, own, sizes in zip(
        panels, targets, residuals.T, cooks.T, strict=True
    ):
        rows = np.flatnonzero(np.isfinite(own) & np.isfinite(sizes))
        rows = rows[np.argsort(-sizes[rows], kind="stable")]
        # The largest of each measure, and an even sample of the rest.
        ends = [rows[np.argsort(-np.abs(values[rows]))[:200]] for values in (leverage, own, sizes)]
        shown = np.unique(np.concatenate([*ends, rows[:: len(rows) // _MOST_POINTS + 1]]))
        worst = rows[:_LABELLED]
        pull.scatter(leverage[shown], own[shown], **_DOTS)
        pull.axhline(0, color="black", linewidth=0.8)
        pull.set(xlabel="Leverage", ylabel="Studentised residual")
        pull.set_title(f"Residuals of {printable(target)} against leverage", parse_math=False)
        _label(pull, leverage[worst], own[worst], map(name, worst.tolist()))
        distances.vlines(shown, 0, sizes[shown], color=_DOTS["color"], linewidth=0.8)
        distances.set(
            title="Cook's distance", xlabel="Position of the row", ylabel="Cook's distance"
        )
        _label(distances, worst, sizes[worst], map(name, worst.tolist()))
        distances.set_ylim(bottom=0)
    return figure


def plot_validation(
    alphas: Array, mse: Array, errors: Array, best: float, targets: Sequence[str]
) -> Any:
    """`alphas` rise. The other arrays have a row for each, and a column for each target."""
    pyplot = require("matplotlib.pyplot", "plot")
    figure, axes = pyplot.subplots(figsize=(6.5, 4), layout="constrained")
    if alphas[0] > 0:
        axes.set_xscale("log")
    elif alphas[-1] > 0:
        axes.set_xscale("symlog", linthresh=alphas[alphas > 0][0])
    lines = []
    for own, error in zip(mse.T, errors.T, strict=True):
        lines.append(axes.errorbar(alphas, own, error, marker="o", markersize=3, elinewidth=0.5))
    lines.append(axes.axvline(best, color=_MARK, linestyle="--", linewidth=1))
    legend = figure.legend(
        lines, [""] * len(lines), frameon=False, loc="outside lower center", ncols=4
    )
    for text, label in zip(
        legend.get_texts(), [*map(printable, targets), f"best alpha, {best:.4g}"], strict=True
    ):
        text.set(text=label, parse_math=False)
    axes.set(
        title="Held-out error, with one standard error",
        xlabel="Penalty alpha",
        ylabel="Mean squared error",
    )
    return figure


def _smoothed(x: Array, y: Array, weights: Array) -> tuple[Array, Array]:
    """Means of runs of neighbouring rows, each blended with those beside it."""
    order = np.argsort(x, kind="stable")
    runs = int(np.clip(len(x) // 8, 1, 40))
    starts = np.arange(runs) * len(x) // runs
    # Rows with the same x are in one run, or their order would show.
    starts = np.unique(np.searchsorted(x[order], x[order][starts]))
    sums = np.add.reduceat(np.stack([weights, weights * x, weights * y])[:, order], starts, axis=1)
    places = starts / len(x)
    total, xs, ys = sums @ np.exp(-(((places[:, None] - places) / 0.08) ** 2))
    return xs / total, ys / total


def _label(axes: Any, x: Array, y: Array, names: Iterable[str]) -> None:
    axes.scatter(x, y, s=14, color=_MARK, linewidths=0)
    axes.margins(0.07)
    middle = np.mean(axes.get_xlim())
    for left, top, name in zip(x, y, names, strict=True):
        side = -1 if left > middle else 1
        axes.annotate(
            printable(name),
            (left, top),
            (4 * side, 0),
            textcoords="offset points",
            ha="right" if side < 0 else "left",
            va="center",
            fontsize=8,
            parse_math=False,
        )
