"""The printed table of a fit. Users' names stay text: never markup, never terminal codes."""

from __future__ import annotations

import math
import unicodedata
from bisect import bisect
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

_HEADER = ("", "Estimate", "Std. error", "t value", "Pr(>|t|)", "")
_LEVELS, _STARS = (0.001, 0.01, 0.05, 0.1), ("***", "**", "*", ".", "")


class _Section(NamedTuple):
    title: str
    rows: list[tuple[str, ...]]
    notes: list[str]


class Summary(str):
    """Text that shows without quotes at a prompt, and as a table in a notebook."""

    _sections: Sequence[_Section]

    def __repr__(self) -> str:
        return str(self)

    def _repr_html_(self) -> str:
        from html import escape

        def row(cells: Sequence[str], tag: str) -> str:
            sides = ("left", "right", "right", "right", "right", "left")
            return "".join(
                f'<{tag} style="text-align:{side}">{escape(cell)}</{tag}>'
                for cell, side in zip(cells, sides, strict=True)
            )

        tables = (
            f"<p><b>{escape(title)}</b></p>"
            + f"<table><thead><tr>{row(_HEADER, 'th')}</tr></thead><tbody>"
            + "".join(f"<tr>{row(cells, 'td')}</tr>" for cells in rows)
            + f"</tbody></table><p>{'<br>'.join(map(escape, notes))}</p>"
            for title, rows, notes in self._sections
        )
        # The classes keep MathJax from reading dollar signs in names as mathematics.
        return f'<div class="tex2jax_ignore mathjax_ignore">{"".join(tables)}</div>'


def summarise(fit: Any, targets: Sequence[str], model: str, notes: Sequence[list[str]]) -> Summary:
    """`notes` has each target's lines about the fit as a whole."""
    columns = (fit.params, fit.std_errors, fit.t_values, fit.p_values)
    table = np.stack(
        [np.reshape(column, (len(column), len(targets))) for column in columns], axis=-1
    )
    aliased, names = fit.aliased, fit.names
    dropped = f" ({fit.dropped} dropped as missing)" if fit.dropped else ""
    before = [
        "Significance: *** 0.001, ** 0.01, * 0.05, . 0.1",
        f"Observations: {fit.nobs:.12g}{dropped}",
    ]
    after = ["An aliased column is a combination of earlier ones; its coefficient is 0."]
    sections = [
        _Section(
            f"{model} of {_printable(target)}",
            list(map(_row, names, aliased.tolist(), *table[:, t].T.tolist())),
            before + notes[t] + (after if aliased.any() else []),
        )
        for t, target in enumerate(targets)
    ]
    summary = Summary("\n\n".join(map(_as_text, sections)))
    summary._sections = sections
    return summary


def gaussian_notes(fit: Any) -> list[list[str]]:
    numbers = (fit.residual_std, fit.r2, fit.adj_r2, fit.f_statistic, fit.f_p_value)
    totals = np.column_stack([*numbers, fit.log_likelihood, fit.aic, fit.bic, fit.within_r2])
    return [_notes(fit, *row) for row in totals]


def likelihood_note(log_likelihood: float, aic: float, bic: float) -> str:
    return f"Log-likelihood: {log_likelihood:.2f}, AIC: {aic:.2f}, BIC: {bic:.2f}"


def _row(
    name: str, aliased: bool, value: float, error: float, t: float, p: float
) -> tuple[str, ...]:
    if aliased:
        return (_printable(name), "aliased", "", "", "", "")
    stars = "" if math.isnan(p) else _STARS[bisect(_LEVELS, p)]
    t_text = f"{t:.2f}" if abs(t) < 1e6 else f"{t:.2e}"
    return (_printable(name), f"{value:.6g}", f"{error:.4g}", t_text, format_p(p), stars)


def _notes(fit: Any, *totals: float) -> list[str]:
    deviation, r2, adjusted, f, p, log_likelihood, aic, bic, within = totals
    notes = [
        f"Residual standard error: {deviation:.6g} on {fit.df_resid:.12g} degrees of freedom",
        f"R-squared: {r2:.4f}, adjusted: {adjusted:.4f}",
    ]
    if absorbed := fit._labels.absorbed:
        notes[-1] += f", within: {within:.4f}"
        sizes = (
            f"{_printable(levels['name'])} ({len(fit._core.levels(f))} levels)"
            for f, levels in enumerate(absorbed)
        )
        bound = "" if fit.rank_is_exact else "; the degrees of freedom are a lower bound"
        notes.insert(0, f"Absorbed effects: {', '.join(sizes)}{bound}")
    if not math.isnan(f):
        degrees = f"{fit.df_model} and {fit.df_test:.12g}"
        notes.append(
            f"F statistic: {f:.4g} on {degrees} degrees of freedom, p-value: {format_p(p)}"
        )
    notes.append(likelihood_note(log_likelihood, aic, bic))
    if fit.cov_type != "classical":
        ways = fit._core.clusterings()
        fewest = f" in {ways} ways, the coarsest with" if ways > 1 else ","
        clusters = f"{fewest} {fit.df_test + 1} clusters" if ways else ""
        notes.append(f"Standard errors: {fit.cov_type}{clusters}")
    return notes


def format_p(p: float) -> str:
    return "<1e-300" if p < 1e-300 else f"{p:.3g}"


def _printable(name: str) -> str:
    if name.isprintable():
        return name
    return "".join(
        c if c.isprintable() or unicodedata.category(c) == "Zs" else repr(c)[1:-1] for c in name
    )


def _width(text: str) -> int:
    """In terminal cells."""
    if text.isascii():
        return len(text)
    visible = (c for c in text if not unicodedata.combining(c))
    return sum(2 if unicodedata.east_asian_width(c) in "WF" else 1 for c in visible)


def _as_text(section: _Section) -> str:
    rows = [_HEADER, *section.rows]
    names, *numbers, _ = zip(*rows, strict=True)
    width = max(map(_width, names))
    line = ("{}" + "".join(f"{{:>{max(map(len, cells)) + 2}}}" for cells in numbers) + " {}").format
    lines = [line(row[0] + " " * (width - _width(row[0])), *row[1:]).rstrip() for row in rows]
    return "\n".join([section.title, "", *lines, "", *section.notes])
