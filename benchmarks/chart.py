"""The README's chart: a survey, as a map of rows by columns."""

from __future__ import annotations

from pathlib import Path

from survey import Draw

MARKS = {
    "o": ("fit", "weighted fit", "HC1 errors"),
    "s": ("LinearRegression", "Ridge", "fit_map"),
    "^": ("predict", "log_likelihood"),
}
STEPS = (0.5, 1, 1.5, 2, 3, 5, 10, 30)
COLOURS = ("#d6604d", "#d1e5f0", "#a6cee3", "#6baed6", "#3182bd", "#08519c", "#08264d")


def draw(ratios: dict[Draw, float], machine: str, path: Path) -> None:
    import matplotlib

    matplotlib.use("Agg")
    from matplotlib import colors, pyplot

    matplotlib.rcParams |= {"svg.fonttype": "none", "svg.hashsalt": "gramfit"}
    figure, axes = pyplot.subplots(figsize=(8, 5), layout="constrained")
    scale = {"cmap": colors.ListedColormap(COLOURS), "norm": colors.BoundaryNorm(STEPS, 7)}
    others = {d.call for d in ratios}.difference(*MARKS.values())
    for mark, calls in (MARKS | {"D": tuple(others)}).items():
        points = [(d.rows, d.columns, ratio) for d, ratio in ratios.items() if d.call in calls]
        rows, columns, values = zip(*points, strict=True) if points else ((), (), ())
        size = 55 if mark in MARKS else 35
        shown = axes.scatter(
            rows, columns, size, values, marker=mark, edgecolors="0.3", linewidths=0.4, **scale
        )
        axes.scatter(
            [], [], 40, "0.6", marker=mark, label=", ".join(MARKS.get(mark, ["other calls"]))
        )
    axes.set(xscale="log", yscale="log", xlabel="Rows", ylabel="Columns")
    axes.set_title(f"{len(ratios)} random jobs on {machine}", fontsize=10)
    axes.spines[["top", "right"]].set_visible(False)
    axes.legend(frameon=False, loc="upper right", fontsize=8)
    figure.colorbar(shown, format="%g", label="Times as fast as the peer")
    figure.savefig(path, metadata={"Date": None} if path.suffix == ".svg" else None)
