"""LinearRegression and Ridge."""

from __future__ import annotations

from typing import Any

import numpy as np
from sklearn import linear_model

from gramfit import _gramfit
from gramfit._input.inputs import thread_limit
from gramfit._types import Array
from gramfit.sklearn._base import IncrementalRegressor, MomentsRegressor
from gramfit.sklearn._reading import Learned


class LinearRegression(IncrementalRegressor, linear_model.LinearRegression):  # type: ignore[misc]
    """Ordinary least squares, with the parameters and attributes of scikit-learn's.

    Collinear or wide data gets the solution of least norm.

    Parameters
    ----------
    fit_intercept, positive
        As in scikit-learn.
    n_jobs : int, optional
        The most threads to use.
    copy_X, tol
        They have no effect. X is never changed, and the rank does not depend on its units.

    Examples
    --------
    >>> from gramfit.sklearn import LinearRegression
    >>> LinearRegression().fit([[0], [1], [2], [3]], [2, 2, 4, 8]).coef_
    array([2.])
    """

    @property
    def singular_(self) -> Array:
        """The singular values of the centred X, computed on each use."""
        learned, intercept = self._learned(), self.fit_intercept
        if (rows := learned.wide_rows) is not None:
            return np.array(_gramfit.singular_values_of_rows(rows, intercept))
        return np.array(_gramfit.singular_values(learned.moments, intercept, self._threads()))

    def _threads(self) -> int:
        return thread_limit(self.n_jobs if self.n_jobs and self.n_jobs > 0 else None)

    def _solve(self, learned: Learned) -> None:
        targets, single = learned.targets()
        if not self.positive and (found := learned.shortest(np.zeros(targets), self.fit_intercept)):
            fitted, self.rank_ = found
            return self._set_coefficients(fitted, single)
        moments, threads = learned.moments, self._threads()
        fit = learned.fit or moments.fit(self.fit_intercept, threads)
        self.rank_ = fit.rank() - self.fit_intercept
        if self.positive:
            fitted = _gramfit.non_negative(moments, learned.rows, (), self.fit_intercept, threads)
        else:
            fitted = _gramfit.least_norm(fit, moments, threads)
        return self._set_coefficients(fitted, single)


class Ridge(IncrementalRegressor, linear_model.Ridge):  # type: ignore[misc]
    """Ridge regression, with the parameters and attributes of scikit-learn's.

    Parameters
    ----------
    alpha, fit_intercept, positive
        As in scikit-learn.
    copy_X, max_iter, tol, solver, random_state
        They have no effect. X is never changed, and the minimum is always exact.

    Examples
    --------
    >>> from gramfit.sklearn import Ridge
    >>> Ridge(alpha=5).fit([[0], [1], [2], [3]], [2, 2, 4, 8]).coef_
    array([1.])
    """

    def _solve(self, learned: Learned) -> None:
        solve_ridge(self, learned, self.alpha, self.positive)
        self.n_iter_, self.solver_ = np.ones(learned.targets()[0], np.int32), "cholesky"


def solve_ridge(model: MomentsRegressor, learned: Learned, alpha: Any, positive: bool) -> None:
    """Sets the coefficients of a model, under one penalty or one for each target."""
    (targets, single), intercept = learned.targets(), model.fit_intercept
    alphas = np.ravel(alpha).astype(np.float64)
    if len(alphas) not in (1, targets):
        raise ValueError(
            "Number of targets and number of penalties do not correspond: "
            f"{len(alphas)} != {targets}"
        )
    each = np.resize(alphas, targets)
    if positive:
        fitted = _gramfit.non_negative(learned.moments, learned.rows, list(each), intercept, 0)
    elif found := learned.shortest(each, intercept):
        fitted = found[0]
    else:
        solved = {
            a: _gramfit.least_norm(learned.posterior(a, intercept), learned.moments, 0)
            for a in set(alphas)
        }
        fitted = solved[alphas[0]]
        if len(solved) > 1:
            fitted = np.stack([solved[a][:, t] for t, a in enumerate(alphas)], axis=1)
    model._set_coefficients(fitted, single=targets == 1)
    if intercept and targets == 1 and not single:
        model.intercept_ = np.array([model.intercept_])
