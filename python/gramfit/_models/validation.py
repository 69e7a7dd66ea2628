"""How well a model predicts rows that it was not fitted to."""

from __future__ import annotations

from typing import Any

import numpy as np

from gramfit import _gramfit
from gramfit._input.arrays import as_count, as_numbers, frozen
from gramfit._input.inputs import prepare
from gramfit._input.keys import Keys, prepare_with_keys
from gramfit._input.labels import Labels, labels_of
from gramfit._models.estimate import whole
from gramfit._report import grid
from gramfit._report.text import printable
from gramfit._types import Array, Data, Inputs, Missing

_MOST_PRINTED = 15


class CrossValidation:
    """The result of `cross_validate`. Print it for a table.

    Attributes
    ----------
    alpha : float or array
        The penalties, as they were given.
    mse : float or array
        The weighted mean squared error of all held-out rows. It has the shape of `alpha`, and a
        last axis for several targets.
    fold_mse : array
        The same with a first axis for the folds. It is NaN for a fold that has no usable row. For
        "loo", each row is a fold.
    folds : array or None
        Each row's fold if the rows were dealt, with -1 for a row that took no part. If keys were
        given, the key of each fold.
    unseen : int
        How many folds had a level, or any column, that their training rows lacked.
    nobs, dropped
        As in `Fit`.

    Examples
    --------
    >>> import gramfit as gf
    >>> x, y = [0, 1, 2, 3, 4, 5, 6, 7], [1, 3, 4, 7, 9, 10, 13, 25]
    >>> gf.cross_validate(x, y, folds="loo", alpha=[0, 3, 100]).mse.round(1)
    array([19.9, 20. , 45.7])
    """

    def __init__(
        self, found: dict[str, Any], alpha: Array, labels: Labels, folds: Array | None
    ) -> None:
        self._targets = labels.target_names(len(found["mse"]) // alpha.size)
        shape = (*alpha.shape, *(() if labels.single else (len(self._targets),)))
        self.alpha: Any = frozen(alpha) if alpha.ndim else float(alpha)
        self.mse: Any = found["mse"].reshape(shape) if shape else float(found["mse"][0])
        self.fold_mse: Array = frozen(found["fold_mse"].reshape(-1, *shape))
        self._errors: Array = found["std_errors"]
        self.folds = folds
        self.unseen: int = found["unseen"]
        self.nobs = whole(found["nobs"])
        self.dropped: int = found["dropped"]

    def __repr__(self) -> str:
        alphas, mse, errors = self._curves()
        count = self._count()
        kind = "Leave-one-out" if self.folds is None else f"{count}-fold"
        dropped = f" ({self.dropped} dropped as missing)" if self.dropped else ""
        best = int(np.flatnonzero(alphas == self.best_alpha)[0])
        shown = np.unique(
            np.r_[np.linspace(0, len(alphas) - 1, _MOST_PRINTED).round(), best]
        ).astype(int)
        lines = [f"{kind} cross-validation on {self.nobs:.12g} observations{dropped}"]
        for t, target in enumerate(self._targets):
            rows = [("alpha", f"MSE of {printable(target)}", "Std. error", "Root MSE", "")] + [
                (
                    f"{alphas[a]:.4g}",
                    f"{mse[a, t]:.6g}",
                    f"{errors[a, t]:.3g}",
                    f"{mse[a, t] ** 0.5:.6g}",
                    "best" * (a == best and len(alphas) > 1),
                )
                for a in shown.tolist()
            ]
            lines += ["", *grid.aligned(rows, ">>>><")]
        if len(shown) < len(alphas):
            lines += ["", f"These are {len(shown)} of the {len(alphas)} penalties."]
        if self.unseen:
            lines += [
                "",
                f"In {self.unseen} of {count} folds, a held-out row had a level or a column that "
                "the training rows lacked.\nIts coefficient counted as 0.",
            ]
        return "\n".join(lines)

    @property
    def best_alpha(self) -> float:
        """The penalty with the least `mse`, summed over the targets."""
        totals = np.reshape(self.mse, (np.size(self.alpha), -1)).sum(axis=1)
        return float(np.ravel(self.alpha)[totals.argmin()])

    def plot(self) -> Any:
        """Draws `mse` against `alpha`, with its standard error over the folds.

        Returns
        -------
        matplotlib.figure.Figure
            It needs the `plot` extra.

        Examples
        --------
        >>> import gramfit as gf
        >>> x, y = [0, 1, 2, 3, 4, 5, 6, 7], [1, 3, 4, 7, 9, 10, 13, 25]
        >>> figure = gf.cross_validate(x, y, folds=4, alpha=[0.1, 1, 10]).plot()
        """
        from gramfit._report.plots import plot_validation

        return plot_validation(*self._curves(), self.best_alpha, self._targets)

    def _count(self) -> int:
        return int(np.isfinite(self.fold_mse.reshape(len(self.fold_mse), -1)[:, 0]).sum())

    def _curves(self) -> tuple[Array, Array, Array]:
        """The rising penalties, and by penalty and target the mse and its standard error."""
        order = np.argsort(np.ravel(self.alpha))
        mse, errors = (np.reshape(v, (len(order), -1))[order] for v in (self.mse, self._errors))
        return np.ravel(self.alpha)[order], mse, errors


def cross_validate(
    X: Data,
    y: Data,
    *,
    folds: Any = 10,
    alpha: Any = 0.0,
    rng: Any = 0,
    weights: Data = None,
    counts: Data = None,
    intercept: bool = True,
    missing: Missing = "raise",
    threads: int | None = None,
) -> CrossValidation:
    """Measures how well the model predicts rows that it was not fitted to.

    All folds and penalties together cost about as much as one pass over the rows. If a fold's
    training rows lack a level, its coefficient counts as 0, and the result's `unseen` says how
    often. Without a penalty, a full set of dummies then keeps its constant, as an intercept would.

    Parameters
    ----------
    X, y, weights, counts, intercept, missing, threads
        As in `fit`.
    folds : int, column of keys, or "loo"
        A count deals the usable rows at random into that many folds. Keys hold out the rows of each
        key together. "loo" leaves out each row in turn, or with counts one copy of it.
    alpha : float or list of floats
        The penalties of `fit_map`. 0 is least squares.
    rng : numpy.random.Generator or int
        Deals the rows.

    Returns
    -------
    CrossValidation

    Examples
    --------
    >>> import gramfit as gf
    >>> x, y = [0, 1, 2, 3, 4, 5, 6, 7], [1, 3, 4, 7, 9, 10, 13, 25]
    >>> gf.cross_validate(x, y, folds="loo", alpha=[0, 3, 100]).best_alpha
    0.0
    """
    alphas = as_numbers(alpha, "alpha").astype(np.float64)
    if alphas.ndim > 1:
        raise ValueError(f"alpha has shape {alphas.shape}; it must be a number or a list of them")
    if isinstance(folds, str) and folds == "loo":
        rows = prepare(X, y, weights, counts, missing, threads)
        labels = labels_of(X, rows)
        found = _gramfit.leave_one_out(rows, intercept, alphas.ravel().tolist(), True)
        found["fold_mse"] = np.moveaxis(np.square(found["residuals"], out=found["residuals"]), 2, 0)
        return CrossValidation(found, alphas, labels, None)
    rows, plan, keys = prepare_folds(folds, rng, X, y, weights, counts, missing, threads)
    labels = labels_of(X, rows)
    found = _gramfit.cross_validate(rows, intercept, plan, alphas.ravel().tolist())
    return CrossValidation(
        found, alphas, labels, frozen(keys.values(found["keys"])) if keys else found["keys"]
    )


def prepare_folds(
    folds: Any, rng: Any, *arguments: Any
) -> tuple[Inputs, tuple[int, int, Array | None], Keys | None]:
    """The rows that `prepare` makes of `arguments`, the folds for the extension, and any keys."""
    if isinstance(folds, str | float) or folds is None:
        raise ValueError(
            f'folds is {folds!r}; give a count, a key for each row, or to cross_validate "loo"'
        )
    if hasattr(folds, "get_n_splits"):
        raise TypeError("folds takes no splitter; give a count, or the number of each row's fold")
    if isinstance(folds, int | np.integer):
        seed = int(np.random.default_rng(rng).integers(2**63))
        return prepare(*arguments), (as_count(folds, "folds", 2), seed, None), None
    keys = Keys(folds, "folds")
    return prepare_with_keys([keys], *arguments), (0, 0, keys.codes), keys
