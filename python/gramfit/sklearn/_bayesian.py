"""BayesianRidge."""

from __future__ import annotations

from math import log, pi
from typing import Any

import numpy as np
from sklearn import linear_model
from sklearn.utils.validation import check_array

from gramfit import _gramfit
from gramfit._input.arrays import is_sparse
from gramfit._input.inputs import prepare
from gramfit._input.integers import EXACT
from gramfit._types import Data
from gramfit.sklearn._base import IncrementalRegressor
from gramfit.sklearn._reading import Learned


class BayesianRidge(IncrementalRegressor, linear_model.BayesianRidge):  # type: ignore[misc]
    """Ridge with its penalty chosen by the evidence, with scikit-learn's priors and attributes.

    `alpha_` is the precision of the noise and `lambda_` that of the slopes. It takes scikit-learn's
    steps, so it stops where that does. `gramfit.fit_map` goes on to the maximum.

    Parameters
    ----------
    max_iter, tol, compute_score, fit_intercept, verbose
        As in scikit-learn.
    alpha_1, alpha_2, lambda_1, lambda_2, alpha_init, lambda_init
        The priors and the starting values, as in scikit-learn.
    copy_X
        It has no effect. X is never changed.

    Examples
    --------
    >>> from gramfit.sklearn import BayesianRidge
    >>> BayesianRidge().fit([[0], [1], [2], [3]], [2, 2, 4, 8]).coef_.round(1)
    array([1.9])
    """

    _multi_output = False

    def predict(self, X: Data, return_std: bool = False) -> Any:
        """The predictive mean.

        Parameters
        ----------
        X : array, data frame or sparse matrix
            New rows.
        return_std : bool
            Whether to return the predictive standard deviation too.

        Examples
        --------
        >>> from gramfit.sklearn import BayesianRidge
        >>> BayesianRidge().fit([[0], [1], [2], [3]], [2, 2, 4, 8]).predict([[4]]).round(1)
        array([8.7])
        """
        mean = super().predict(X)
        if not return_std:
            return mean
        X = X.toarray() if is_sparse(X) else X
        if np.abs(self.X_offset_).max() > EXACT:
            centred = _gramfit.predict_from(prepare(X), _gramfit.centring(self._moments._core))
        else:
            centred = check_array(X) - self.X_offset_
        spread = np.einsum("ij,ij->i", centred @ self.sigma_, centred)
        return mean, np.sqrt(spread + 1 / self.alpha_)

    def _solve(self, learned: Learned) -> None:
        moments = learned.moments
        n, p, lead = moments.nobs(), moments.columns(), int(self.fit_intercept)
        noise, prior = self.alpha_init, self.lambda_init
        if noise is None:
            total = moments.select([]).fit(True, 0).statistic(_gramfit.Statistic.rss, 0)
            noise = 1 / (total / n + np.finfo(float).eps)
        prior = 1.0 if prior is None else prior
        scores, before, steps = [], None, 0

        # MacKay's updates, under gamma priors on both precisions.
        converged = False
        while True:
            posterior = learned.posterior(prior / noise, self.fit_intercept)
            slopes, rss = posterior.params(True)[lead:], posterior.rss(0)
            length = float(slopes @ slopes)
            if self.compute_score:
                scores.append(self._score(posterior, n, noise, prior, length))
            if converged or steps == self.max_iter:
                break
            determined = posterior.effective_params()
            if determined >= n + 2 * self.alpha_1:
                raise ValueError(
                    f"sample_weight counts observations, and its sum of {n:.3g} is too few to "
                    "estimate the noise; scale it up, for example to a mean of 1"
                )
            prior = (determined + 2 * self.lambda_1) / (length + 2 * self.lambda_2)
            noise = (n - determined + 2 * self.alpha_1) / (rss + 2 * self.alpha_2)
            converged = before is not None and np.abs(slopes - before).sum() < self.tol
            before, steps = slopes, steps + 1
        if converged and self.verbose:
            print(f"Converged after {steps} iterations")

        self._set_coefficients(_gramfit.least_norm(posterior, moments, 0), single=True)
        self.alpha_, self.lambda_, self.n_iter_ = noise, prior, steps
        self.scores_: Any = np.array(scores) if self.compute_score else []
        self.sigma_ = posterior.unit_cov().reshape(p + lead, -1)[lead:, lead:] / noise
        self.X_offset_, self.X_scale_ = moments.means()[:p] * lead, np.ones(p)

    def _score(self, posterior: Any, n: float, noise: float, prior: float, length: float) -> float:
        """The log evidence, plus the log densities of the precisions' priors."""
        priors = self.lambda_1 * log(prior) - self.lambda_2 * prior
        priors += self.alpha_1 * log(noise) - self.alpha_2 * noise
        misfit = noise * posterior.rss(0) + prior * length
        return float(priors + (n * log(noise / (2 * pi)) - misfit - posterior.log_shrinkage()) / 2)
