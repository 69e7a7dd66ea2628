"""LinearRegression and Ridge."""

from __future__ import annotations

from typing import Any

import numpy as np
from scipy import linalg, optimize
from sklearn import linear_model

from gramfit import _gramfit
from gramfit._types import Array
from gramfit.sklearn._base import MomentsRegressor


class LinearRegression(MomentsRegressor, linear_model.LinearRegression):  # type: ignore[misc]
    """Ordinary least squares, with the parameters and attributes of scikit-learn's.

    Collinear or wide data gets the solution of least norm. Rank follows gramfit's aliasing rule,
    which does not depend on units, so `tol` has no part in it. X is never changed or copied.
    """

    @property
    def singular_(self) -> Array:
        """The singular values of the centred X, from its cross products. Computed on each use."""
        core = self._moments._core
        squares = np.linalg.eigvalsh(_normal_equations(core, self.fit_intercept)[0])[::-1]
        values: Array = np.sqrt(np.maximum(squares, 0))
        return values[: core.rows()]

    def _threads(self) -> int | None:
        return self.n_jobs if self.n_jobs and self.n_jobs > 0 else None

    def _solve(self, moments: _gramfit.Moments, fit: _gramfit.Fit | None) -> None:
        fit = fit or moments.fit(self.fit_intercept, self._threads() or 0)
        self.rank_ = fit.rank() - self.fit_intercept
        if self.positive:
            params = _non_negative(moments, self.fit_intercept, np.zeros(moments.targets()))
        else:
            params = _least_norm(fit, moments)
        self._set_params(params, moments.y_is_vector())


class Ridge(MomentsRegressor, linear_model.Ridge):  # type: ignore[misc]
    """Minimises RSS + alpha |coef|^2, with the parameters and attributes of scikit-learn's.

    Every `solver` gives the exact minimum, so `max_iter`, `tol` and `random_state` are not needed.
    """

    def _solve(self, moments: _gramfit.Moments, fit: _gramfit.Fit | None) -> None:
        targets, intercept = moments.targets(), self.fit_intercept
        alphas = np.ravel(self.alpha).astype(np.float64)
        if len(alphas) not in (1, targets):
            raise ValueError(
                "Number of targets and number of penalties do not correspond: "
                f"{len(alphas)} != {targets}"
            )
        if self.positive:
            params = _non_negative(moments, intercept, np.broadcast_to(alphas, targets))
        else:
            solved = {
                a: _least_norm(moments.fit_map(a, intercept, 0), moments) for a in set(alphas)
            }
            params = solved[alphas[0]]
            if len(solved) > 1:
                params = np.column_stack([solved[a][:, t] for t, a in enumerate(alphas)])
        self._set_params(params, single=targets == 1)
        if intercept and targets == 1 and not moments.y_is_vector():
            self.intercept_ = np.array([self.intercept_])
        self.n_iter_, self.solver_ = np.ones(targets, np.int32), "cholesky"


def _least_norm(fit: Any, moments: _gramfit.Moments) -> Array:
    """Spreads the slopes of the kept columns over the aliased ones too, with the same fit."""
    params: Array = fit.params(False)
    if fit.rank() == len(params):
        return params
    lead = int(fit.has_intercept())
    aliased = np.array([fit.aliased(j) for j in range(lead, len(params))])
    slopes = np.zeros_like(params[lead:])
    if not aliased.all():
        # Row i gives each column's share of kept column i. Any slopes with spread @ slopes equal
        # to the kept ones fit alike, and the shortest lie in the span of the rows.
        spread = np.zeros((np.count_nonzero(~aliased), len(aliased)))
        spread[np.arange(len(spread)), ~aliased] = 1
        for j in np.flatnonzero(aliased):
            spread[:, j] = fit.dependence(j + lead)[~aliased]
        q, r = np.linalg.qr(spread.T)
        slopes = q @ linalg.solve_triangular(r, params[lead:][~aliased], trans="T")
    if not lead:
        return slopes
    means = moments.means()[: len(slopes)]
    return np.vstack([params[0] + means @ (params[1:] - slopes), slopes])


def _normal_equations(moments: _gramfit.Moments, intercept: bool) -> tuple[Array, Array]:
    p, means = moments.columns(), moments.means()
    products = moments.cross_products().reshape(p, -1)
    if not intercept:
        products = products + moments.weight() * np.outer(means[:p], means)
    return products[:, :p], products[:, p:]


def _non_negative(moments: _gramfit.Moments, intercept: bool, alphas: Array) -> Array:
    """Non-negative least squares on a square root of the cross products."""
    gram, right = _normal_equations(moments, intercept)
    slopes = np.zeros_like(right)
    for t, alpha in enumerate(alphas):
        penalised = gram + alpha * np.eye(len(gram))
        norms = np.sqrt(np.where(penalised.diagonal() > 0, penalised.diagonal(), 1))
        values, vectors = np.linalg.eigh(penalised / np.outer(norms, norms))
        if (kept := values > 1e-15 * values[-1]).any():
            roots, basis = np.sqrt(values[kept]), vectors[:, kept].T
            target = basis @ (right[:, t] / norms) / roots
            slopes[:, t] = optimize.nnls(basis * roots[:, None], target)[0] / norms
    means = moments.means()
    first = means[len(gram) :] - means[: len(gram)] @ slopes
    return np.vstack([first, slopes]) if intercept else slopes
