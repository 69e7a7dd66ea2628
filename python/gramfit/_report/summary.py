"""The printed table of a fit."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from gramfit._input.arrays import as_count
from gramfit._input.labels import Term
from gramfit._report import grid
from gramfit._report.text import STARS, format_p, printable, stars

_HEADER = ("", "Estimate", "Std. error", "t value", "Pr(>|t|)", "")
_SIDES = "<>>>><"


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
        return "".join(
            grid.html([_HEADER, *rows], _SIDES, title, notes)
            for title, rows, notes in self._sections
        )


def summarise(fit: Any, model: str, notes: Sequence[list[str]], fold: int | None) -> Summary:
    """`notes` has each target's lines about the fit as a whole."""
    targets = fit._labels.target_names(fit._core.targets())
    folded = folded_terms(fit, fold)
    columns = (fit.params, fit.std_errors, fit.t_values, fit.p_values)
    table = np.stack(
        [np.reshape(column, (len(column), len(targets))) for column in columns], axis=-1
    )
    aliased, names = fit.aliased, fit.names
    dropped = f" ({fit.dropped} dropped as missing)" if fit.dropped else ""
    before = [
        STARS,
        f"Observations: {fit.nobs:.12g}{dropped}",
    ]
    after = ["An aliased column is a combination of earlier ones; its coefficient is 0."]
    sections = [
        _Section(
            f"{model} of {printable(target)}",
            _folded(
                list(map(_row, names, aliased.tolist(), *table[:, t].T.tolist())), fit, folded, t
            ),
            before + notes[t] + (after if aliased.any() else []),
        )
        for t, target in enumerate(targets)
    ]
    summary = Summary("\n\n".join(map(_as_text, sections)))
    summary._sections = sections
    return summary


def folded_terms(fit: Any, fold: int | None) -> dict[int, Term]:
    """Those with more than `fold` columns, by their positions."""
    if fold is None or fold is False:
        return {}
    most = 1 if fold is True else as_count(fold, "fold", 1)
    return {place: term for place, term in enumerate(fit._terms()) if len(term.columns) > most}


def _folded(
    rows: list[tuple[str, ...]], fit: Any, terms: dict[int, Term], target: int
) -> list[tuple[str, ...]]:
    lead = int(fit._core.has_intercept())
    for place, term in reversed(terms.items()):
        f, _, p = fit._test_term(place, target)
        tested = ("", "", "") if math.isnan(f) else (f"F {f:.4g}", format_p(p), stars(p))
        span = slice(lead + term.columns[0], lead + term.columns[-1] + 1)
        rows[span] = [(printable(term.name), f"{len(term.columns)} columns", "", *tested)]
    return rows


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
        return (printable(name), "aliased", "", "", "", "")
    t_text = f"{t:.2f}" if abs(t) < 1e6 else f"{t:.2e}"
    return (printable(name), f"{value:.6g}", f"{error:.4g}", t_text, format_p(p), stars(p))


def _notes(fit: Any, *totals: float) -> list[str]:
    deviation, r2, adjusted, f, p, log_likelihood, aic, bic, within = totals
    notes = [
        f"Residual standard error: {deviation:.6g} on {fit.df_resid:.12g} degrees of freedom",
        f"R-squared: {r2:.4f}, adjusted: {adjusted:.4f}",
    ]
    if absorbed := fit._labels.absorbed:
        notes[-1] += f", within: {within:.4f}"
        sizes = (
            f"{printable(levels['name'])} ({len(fit._core.levels(f))} levels)"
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


def _as_text(section: _Section) -> str:
    lines = grid.aligned([_HEADER, *section.rows], _SIDES)
    return "\n".join([section.title, "", *lines, "", *section.notes])
