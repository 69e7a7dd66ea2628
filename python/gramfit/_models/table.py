"""Models side by side."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Mapping
from typing import Any

import numpy as np

from gramfit._input.arrays import as_count
from gramfit._models.estimate import Estimate
from gramfit._models.fit import Fit
from gramfit._report import grid
from gramfit._report.summary import folded_terms
from gramfit._report.text import STARS, printable, stars

_NOTES = ("Standard errors are in parentheses.", STARS)
_FIGURES = {
    "Observations": ("nobs", ".12g"),
    "R-squared": ("r2", ".4f"),
    "Adjusted R-squared": ("adj_r2", ".4f"),
    "Within R-squared": ("within_r2", ".4f"),
    "Penalty": ("alpha", ".4g"),
    "Log evidence": ("log_evidence", ".2f"),
    "Log-likelihood": ("log_likelihood", ".2f"),
    "AIC": ("aic", ".2f"),
    "BIC": ("bic", ".2f"),
}


class Table:
    r"""The result of `table`. It prints as text, and a notebook shows it as HTML.

    Names stay plain text in every format.

    Examples
    --------
    >>> import gramfit as gf
    >>> table = gf.table([gf.fit([0, 1, 2, 3], [2, 2, 4, 8])])
    >>> print(*str(table).splitlines()[:7], sep="\n")
                              (1)
    Response                    y
    -----------------------------
    intercept                   1
                          (1.183)
    x0                        2 .
                         (0.6325)
    """

    def __init__(self, *sections: grid.Rows) -> None:
        self._sections = sections
        self._sides = "<" + ">" * (len(sections[0][0]) - 1)

    def __repr__(self) -> str:
        lines = grid.aligned(self._rows(), self._sides)
        rule, text = "-" * max(map(len, lines)), []
        for rows in self._sections:
            text += [*lines[: len(rows)], rule]
            del lines[: len(rows)]
        return "\n".join([*text, *_NOTES])

    def _repr_html_(self) -> str:
        return self.to_html()

    def to_html(self) -> str:
        """The table as HTML.

        Examples
        --------
        >>> import gramfit as gf
        >>> table = gf.table([gf.fit([0, 1, 2, 3], [2, 2, 4, 8])])
        >>> "<table>" in table.to_html()
        True
        """
        return grid.html(self._rows(), self._sides, notes=_NOTES)

    def to_latex(self) -> str:
        r"""The table as a LaTeX `tabular`, which needs no package.

        Examples
        --------
        >>> import gramfit as gf
        >>> table = gf.table([gf.fit([0, 1, 2, 3], [2, 2, 4, 8])])
        >>> print(table.to_latex().splitlines()[0])
        \begin{tabular}{lr}
        """
        return grid.latex(self._sections, self._sides, _NOTES)

    def to_markdown(self) -> str:
        """The table as Markdown, in the form that GitHub reads.

        Examples
        --------
        >>> import gramfit as gf
        >>> table = gf.table([gf.fit([0, 1, 2, 3], [2, 2, 4, 8])])
        >>> print(table.to_markdown().splitlines()[2])
        | Response | y |
        """
        return grid.markdown(self._rows(), self._sides, _NOTES)

    def _rows(self) -> grid.Rows:
        return [row for rows in self._sections for row in rows]


def table(fits: Any, *, digits: int = 4, fold: int | None = None) -> Table:
    r"""Puts models side by side, with a column for each of their targets.

    Parameters
    ----------
    fits : list or dict of Fit, MapFit or RobustFit
        A dict gives the columns their titles.
    digits : int
        Significant digits of the estimates and their errors.
    fold : int, optional
        A term with more columns than this takes one line.

    Returns
    -------
    Table

    Examples
    --------
    >>> import gramfit as gf
    >>> x, y = [0, 1, 2, 3, 4, 5, 6, 7], [1, 3, 4, 7, 9, 10, 13, 25]
    >>> table = gf.table({"plain": gf.fit(x, y), "robust": gf.fit_student_t(x, y, df=3)}, digits=3)
    >>> print(*str(table).splitlines()[:7], sep="\n")
                            plain   robust
    Response                    y        y
    --------------------------------------
    intercept              -0.917   0.861*
                           (2.12)  (0.437)
    x0                     2.83**  1.99***
                          (0.507)  (0.104)
    """
    digits = min(as_count(digits, "digits", 1), 17)
    named = _named(fits)
    columns = [(title, fit, t) for title, fit in named for t in range(fit._core.targets())]
    estimates, terms = zip(
        *(_estimates(fit, t, digits, fold) for _, fit, t in columns), strict=True
    )
    body = []
    for key in dict.fromkeys(key for own in estimates for key in own):
        values, errors = zip(*(own.get(key, ("", "")) for own in estimates), strict=True)
        body += [(printable(key[1]), *values), ("", *errors)]
    heading = [
        ("", *(printable(title) for title, _, _ in columns)),
        (
            "Response",
            *(printable(fit._labels.target_names(fit._core.targets())[t]) for _, fit, t in columns),
        ),
    ]
    figures = [_figures(fit, t) for _, fit, t in columns]
    order = [*_FIGURES, "Noise", "Standard errors"]
    return Table(heading, body, _merged(terms, lambda _: 0) + _merged(figures, order.index))


def _named(fits: Any) -> list[tuple[str, Estimate[Any]]]:
    if isinstance(fits, Mapping):
        named = [(str(title), fit) for title, fit in fits.items()]
    else:
        listed = fits if isinstance(fits, Iterable) or hasattr(fits, "__getitem__") else [fits]
        named = [(f"({number})", fit) for number, fit in enumerate(listed, 1)]
    if not named:
        raise ValueError("there are no fits to put in a table")
    for title, fit in named:
        if not isinstance(fit, Estimate):
            raise TypeError(f"table takes fits, but {title} is a {type(fit).__name__}")
    return named


def _estimates(
    fit: Any, target: int, digits: int, fold: int | None
) -> tuple[dict[tuple[bool, str], tuple[str, str]], dict[str, str]]:
    """The two cells of each parameter, by whether it is the intercept and its name; and the terms
    that have a line in their place."""
    lead, folded = int(fit._core.has_intercept()), folded_terms(fit, fold).values()
    hidden = {lead + j for term in folded for j in term.columns}
    numbers = (
        np.reshape(a, (len(a), fit._core.targets()))[:, target].tolist()
        for a in (fit.params, fit.std_errors, fit.p_values)
    )
    cells = {
        (j < lead, name): ("aliased", "")
        if aliased
        else (_number(value, digits) + stars(p).replace(".", " ."), f"({_number(error, digits)})")
        for j, (name, aliased, value, error, p) in enumerate(
            zip(fit.names, fit.aliased, *numbers, strict=True)
        )
        if j not in hidden
    }
    lines = {term.name: f"{len(term.columns)} columns" for term in folded}
    return cells, lines | {levels["name"]: "absorbed" for levels in fit._labels.absorbed}


def _number(value: float, digits: int) -> str:
    """Sums of money and the like read better without an exponent."""
    rounded = float(f"{value:.{digits}g}")
    return f"{value:.0f}" if 10**digits <= abs(rounded) < 1e10 else f"{value:.{digits}g}"


def _figures(fit: Any, target: int) -> dict[str, str]:
    figures = {}
    for title, (name, form) in _FIGURES.items():
        if hasattr(fit, name) and (name != "within_r2" or fit._labels.absorbed):
            values = np.ravel(getattr(fit, name))
            figures[title] = format(values[target % len(values)], form)
    if isinstance(fit, Fit):
        figures["Standard errors"] = fit.cov_type
    elif hasattr(fit, "df"):
        figures["Noise"] = "Laplace" if math.isnan(fit.df) else f"t({fit.df:.3g})"
    return figures


def _merged(
    columns: Iterable[dict[str, str]], order: Callable[[str], int]
) -> list[tuple[str, ...]]:
    titles = sorted(dict.fromkeys(title for own in columns for title in own), key=order)
    return [(printable(title), *(own.get(title, "") for own in columns)) for title in titles]
