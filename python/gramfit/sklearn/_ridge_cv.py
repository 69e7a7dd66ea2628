"""RidgeCV."""

from __future__ import annotations

from numbers import Real
from typing import Any, Self

import numpy as np
from sklearn import linear_model
from sklearn.linear_model._ridge import _IdentityRegressor
from sklearn.model_selection import GridSearchCV, check_cv
from sklearn.utils import check_scalar
from sklearn.utils.metadata_routing import _raise_for_params, _routing_enabled, process_routing

from gramfit import _gramfit
from gramfit._input.arrays import is_sparse
from gramfit._input.inputs import readable
from gramfit._types import Array, Data, Inputs
from gramfit.sklearn._base import MomentsRegressor
from gramfit.sklearn._least_squares import Ridge, solve_ridge
from gramfit.sklearn._reading import Learned, needs_blocks


class RidgeCV(MomentsRegressor, linear_model.RidgeCV):  # type: ignore[misc]
    """Ridge with its penalty chosen by cross-validation, as in scikit-learn.

    Parameters
    ----------
    alphas, fit_intercept, scoring, store_cv_results, alpha_per_target
        As in scikit-learn.
    cv : int or splitter, optional
        By default each row is left out in turn. Folds that hold each row out once take one pass, if
        the score is R^2 or the squared error. Other splits and scores take a fit each.
    gcv_mode
        It has no effect.

    Examples
    --------
    >>> from gramfit.sklearn import RidgeCV
    >>> RidgeCV(alphas=[0.1, 1, 10]).fit([[0], [1], [2], [3]], [2, 2, 4, 8]).alpha_
    1.0
    """

    _given: tuple[Data, Data, dict[str, Any]]
    """The arguments of `fit`, while it runs."""

    def fit(self, X: Data, y: Data, sample_weight: Data = None, **params: Any) -> Self:
        """Chooses `alpha_`, and fits all rows with it.

        Parameters
        ----------
        X, y, sample_weight, **params
            As in scikit-learn.

        Examples
        --------
        >>> from gramfit.sklearn import RidgeCV
        >>> RidgeCV(cv=2).fit([[0], [2], [1], [3]], [2, 4, 2, 8]).alpha_
        1.0
        """
        _raise_for_params(params, self, "fit")
        weighted = {} if sample_weight is None else {"sample_weight": sample_weight}
        self._given = X, y, params | weighted
        try:
            return self._learn(X, y, sample_weight, first=True)
        finally:
            del self._given

    def _read(self, X: Any, y: Any, weights: Any, first: bool) -> Any:
        return super()._read(readable(X, "X") if needs_blocks(X) else X, y, weights, first)

    def _absorb(self, learned: Learned, first: bool) -> None:
        assert learned.rows is not None
        alphas = np.atleast_1d(self.alphas)
        for index, alpha in enumerate(alphas):
            ends = "neither" if self.cv is None else "left"
            check_scalar(alpha, f"alphas[{index}]", Real, min_val=0.0, include_boundaries=ends)
        choose = self._leave_one_out if self.cv is None else self._cross_validate
        scores = choose(learned.rows, alphas.astype(np.float64).tolist())
        best = np.nan_to_num(scores, nan=-np.inf).argmax(axis=0)
        self.alpha_ = alphas[best].astype(np.float64) if best.ndim else float(alphas[best])
        self.best_score_ = np.fmax.reduce(scores, axis=0)
        solve_ridge(self, learned, self.alpha_, positive=False)

    def _leave_one_out(self, rows: Inputs, alphas: list[float]) -> Array:
        """The score of each penalty, and with `alpha_per_target` of each of several targets."""
        _, y, params = self._given
        # A sample goes out whole, so its weight is no count here.
        rows = rows._replace(weights=rows.counts, counts=None)
        each_row = self.scoring is not None or self.store_cv_results
        found = _gramfit.leave_one_out(rows, self.fit_intercept, alphas, each_row)
        residuals = found["residuals"].T
        apart = self.alpha_per_target and residuals.shape[1] > 1
        if each_row and rows.weights is not None:
            residuals = np.nan_to_num(residuals)  # Of the rows of weight 0.
        if self.scoring is None:
            scores = -found["mse"].reshape(len(alphas), -1) * found["weight"] / len(rows.X)
            scores = scores if apart else scores.mean(axis=1)
            results = (
                residuals.T**2 * (1 if rows.weights is None or not each_row else rows.weights)
            ).T
        else:
            y = np.asarray(y.toarray() if is_sparse(y) else y, np.float64)
            results = y.reshape(len(y), -1, 1) - residuals
            if _routing_enabled():
                params = process_routing(self, "fit", **params).scorer.score
            scorer = self._get_scorer()

            def score(predictions: Array, truth: Array) -> Any:
                return scorer(
                    _IdentityRegressor(), predictions.reshape(truth.shape), truth, **params
                )

            scores = np.array(
                [[*map(score, own, y.T)] if apart else score(own.T, y) for own in results.T]
            )
        if self.store_cv_results:
            self.cv_results_ = results[:, 0] if rows.y.ndim == 1 else results
        return np.asarray(scores)

    def _cross_validate(self, rows: Inputs, alphas: list[float]) -> Array:
        for option in ("store_cv_results", "alpha_per_target"):
            if getattr(self, option):
                raise ValueError(f"cv!=None and {option}=True are incompatible")
        X, y, params = self._given
        cv, routed = self.cv, _routing_enabled()
        if not routed and self.scoring in (None, "r2", "neg_mean_squared_error"):
            cv = list(check_cv(cv).split(X, y))
            if (keys := _as_keys(cv, len(rows.X))) is not None:
                found = _gramfit.cross_validate(rows, self.fit_intercept, (0, 0, keys), alphas)
                mse = found["fold_mse"].reshape(len(cv), len(alphas), -1)
                variances = found["fold_variance"].reshape(len(cv), 1, -1)
                if self.scoring == "neg_mean_squared_error" and np.isfinite(mse).all():
                    return np.asarray(-mse.mean(axis=(0, 2)))
                if np.all(variances > 0):
                    return np.asarray(1 - (mse / variances).mean(axis=(0, 2)))
        model = Ridge(fit_intercept=self.fit_intercept)
        if routed:
            model.set_fit_request(sample_weight=True)
        search = GridSearchCV(
            model, {"alpha": alphas}, cv=cv, scoring=self._get_scorer(), refit=False
        )
        return np.asarray(search.fit(X, y, **params).cv_results_["mean_test_score"])


def _as_keys(splits: list[tuple[Any, Any]], rows: int) -> Array | None:
    """Each row's fold, if each is held out just once, and then all others are fitted."""
    keys = np.full(rows, -1)
    for fold, (train, test) in enumerate(splits):
        seen = np.zeros(rows, bool)
        seen[train] = seen[test] = True
        if (
            not (len(train) and len(test) and len(train) + len(test) == rows and seen.all())
            or keys[test].max() >= 0
        ):
            return None
        keys[test] = fold
    return keys if keys.min() >= 0 else None
