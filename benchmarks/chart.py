"""The README's chart."""

from __future__ import annotations

from pathlib import Path


def draw(ratios: dict[str, float], machine: str, path: Path) -> None:
    """`ratios` has labels such as "100 x 3 C", in pairs of C and F."""
    import matplotlib

    matplotlib.use("Agg")
    from matplotlib import pyplot

    matplotlib.rcParams |= {"svg.fonttype": "none", "svg.hashsalt": "gramfit"}
    shapes = list(dict.fromkeys(label[:-2] for label in ratios))
    figure, axes = pyplot.subplots(figsize=(7.5, 1.2 + 0.36 * len(shapes)), layout="constrained")
    for order, name, offset, colour in [
        ("C", "C", -0.2, "#1f5f99"),
        ("F", "Fortran", 0.2, "#8fb8de"),
    ]:
        rows = [i for i, shape in enumerate(shapes) if f"{shape} {order}" in ratios]
        values = [ratios[f"{shapes[i]} {order}"] for i in rows]
        places = [i + offset for i in rows]
        bars = axes.barh(places, values, 0.38, color=colour, label=f"{name} order")
        axes.bar_label(bars, fmt="%.1f", padding=3, fontsize=8)
    axes.axvline(1, color="black", linewidth=0.8)
    axes.set_yticks(range(len(shapes)), shapes)
    axes.invert_yaxis()
    axes.set_xlabel("Times faster than the fastest of numpy's normal equations and intelex")
    axes.set_title(f"gf.fit, rows x columns\n{machine}", fontsize=10)
    axes.spines[["top", "right"]].set_visible(False)
    axes.legend(frameon=False, loc="lower right")
    figure.savefig(path, metadata={"Date": None} if path.suffix == ".svg" else None)
