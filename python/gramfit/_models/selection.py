"""Choosing the columns of a model."""

from __future__ import annotations

import math
from collections.abc import Sequence
from contextvars import ContextVar
from typing import Any, NamedTuple

import numpy as np

from gramfit import _gramfit
from gramfit._gramfit import Criterion
from gramfit._input.inputs import thread_limit
from gramfit._input.labels import Labels, labels_of, other_labels, positions_of
from gramfit._models.fit import Fit
from gramfit._models.likelihood import log_likelihood
from gramfit._models.validation import prepare_folds
from gramfit._report import grid
from gramfit._report.text import listed, printable
from gramfit._types import Array, Data, Inputs, Missing

_SCORES = {"bic": "BIC", "aic": "AIC", "cv": "Held-out MSE"}
FORMULA_TERMS: ContextVar[tuple[tuple[Any, ...], ...]] = ContextVar("terms", default=())
"""Those of the formula whose columns are being passed, as `Labels` holds them."""


class Step(NamedTuple):
    """One line of the `path` of a `Selection`.

    Attributes
    ----------
    action : {"start", "add", "drop"}
        What was done.
    term : str or None
        The name of the column or the term. It is None at the start.
    score : float
        The criterion after the step.

    Examples
    --------
    >>> import gramfit as gf
    >>> X = [[0, 1], [1, 0], [2, 1], [3, 1], [4, 0], [5, 0]]
    >>> y = [1.2, 2.7, 5.1, 6.8, 9.3, 10.9]
    >>> gf.select_columns(X, y).path[1][:2]
    ('add', 'x0')
    """

    action: str
    term: str | None
    score: float


class Selection:
    """The result of `select_columns`. Print it for the path.

    Attributes
    ----------
    columns : list
        Those that were chosen: positions for an array, labels for a frame, terms for a formula.
    fit : Fit
        The model with those columns. Its p-values are too small, since the same data chose it.
        Like every model that was tried, it leaves out the rows with a gap in any column.
    path : tuple of Step
        The steps from `keep` alone. For the best subset, its terms are added in the order in which
        they help most.

    Examples
    --------
    >>> import gramfit as gf
    >>> X = [[0, 1], [1, 0], [2, 1], [3, 1], [4, 0], [5, 0]]
    >>> y = [1.2, 2.7, 5.1, 6.8, 9.3, 10.9]
    >>> print(gf.select_columns(X, y))
    Selected: x0
    <BLANKLINE>
    Step            BIC
    start      35.37515
    add    x0   4.01419
    """

    def __init__(
        self, columns: list[Any], fit: Fit, path: tuple[Step, ...], by: str, terms: dict[int, str]
    ) -> None:
        self.columns, self.fit, self.path = columns, fit, path
        self._by, self._terms, self._names = by, list(terms), list(terms.values())

    def __repr__(self) -> str:
        rows = [("Step", "", _SCORES[self._by])]
        rows += [(s.action, printable(s.term or ""), f"{s.score:.7g}") for s in self.path]
        return "\n".join(
            [f"Selected: {listed(self._names) or 'nothing'}", "", *grid.aligned(rows, "<<>")]
        )


def select_columns(
    X: Data,
    y: Data = None,
    *,
    by: str = "bic",
    method: str = "stepwise",
    keep: Any = (),
    folds: Any = 10,
    rng: Any = 0,
    weights: Data = None,
    counts: Data = None,
    intercept: bool = True,
    missing: Missing = "raise",
    threads: int | None = None,
) -> Selection:
    """Chooses the columns, or a formula's terms, that give the best model.

    A formula's term enters and leaves whole, and an interaction is only in with its main effects.
    Every model is judged on the rows that all columns have.

    Parameters
    ----------
    X, y, weights, counts, intercept, missing, threads
        As in `fit`. X may also be `Moments`, without y.
    by : {"bic", "aic", "cv"}
        What to minimise. It is summed over several targets.
    method : {"stepwise", "best"}
        Stepwise starts from `keep`, and adds or drops one term at a time until no such step helps.
        It then tries each interaction together with its main effects.
        "best" finds the best of all subsets, of up to 40 terms beside `keep`. That limit is 16 for
        "cv", and where all terms together leave no degree of freedom.
    keep : names, positions or a mask
        What must be in the model.
    folds, rng
        For "cv", as in `cross_validate` but without "loo".

    Returns
    -------
    Selection

    Examples
    --------
    >>> import gramfit as gf
    >>> X = [[0, 1], [1, 0], [2, 1], [3, 1], [4, 0], [5, 0]]
    >>> y = [1.2, 2.7, 5.1, 6.8, 9.3, 10.9]
    >>> gf.select_columns(X, y, method="best").columns
    [0]
    """
    if by != "cv" and not (isinstance(folds, int) and folds == 10):
        raise ValueError('folds= is only for by="cv"')
    if isinstance(getattr(X, "_core", None), _gramfit.Moments):
        if not (y is weights is counts is None):
            raise TypeError("moments already hold y, the weights and the counts; pass them alone")
        found: Selection = X.select_columns(
            by=by, method=method, keep=keep, intercept=intercept, threads=threads
        )
        return found
    rows, plan, _ = prepare_folds(folds, rng, X, y, weights, counts, missing, threads)
    labels, width = labels_of(X, rows), math.prod(rows.X.shape[1:])
    found = select(rows, labels, width, by, method, keep, intercept, threads, plan, other_labels(X))
    if found.fit.dropped:
        found.fit._labels = found.fit._labels._replace(left_out=_left_out(rows, width))
    return found


def _left_out(rows: Inputs, width: int) -> tuple[int, bytes]:
    """Any model's likelihood is NaN in the rows that are missing."""
    options = {"weights": rows.weights, "counts": rows.counts, "intercept": False}
    zeros = np.zeros((width, *rows.y.shape[1:]))
    terms = log_likelihood(rows.X, rows.y, zeros, 1.0, missing="drop", pointwise=True, **options)
    return len(terms), np.packbits(np.isnan(terms.reshape(len(terms), -1)[:, 0])).tobytes()


def select(
    source: _gramfit.Moments | Inputs,
    labels: Labels,
    width: int,
    by: str,
    method: str,
    keep: Any,
    intercept: bool,
    threads: int | None,
    folds: tuple[int, int, Array | None] = (0, 0, None),
    given: Sequence[Any] = (),
) -> Selection:
    if not isinstance(by, str) or by not in _SCORES:
        raise ValueError(f'by must be "bic", "aic" or "cv", not {by!r}')
    if method not in ("stepwise", "best"):
        raise ValueError(f'method must be "stepwise" or "best", not {method!r}')
    labelled = FORMULA_TERMS.get() or labels.terms
    terms = labels._replace(terms=labelled).terms_of(width, intercept=False)
    names = [term.name for term in terms]
    chosen, columns, start, steps, core = _gramfit.select_columns(
        source,
        intercept,
        thread_limit(threads),
        Criterion[by],
        method == "best",
        [(term.columns, term.needs) for term in terms],
        positions_of(keep, names, "term" if labelled else "column", given),
        folds,
    )
    path = [Step("add" if added else "drop", names[term], score) for term, added, score in steps]
    every = labels.param_names(width, intercept=False)
    fit = Fit(core, labels._replace(columns=tuple(every[j] for j in columns), terms=()))._reviewed()
    shown = [(given or names)[term] for term in chosen] if labels.columns else chosen
    return Selection(
        shown, fit, (Step("start", None, start), *path), by, {t: names[t] for t in chosen}
    )
