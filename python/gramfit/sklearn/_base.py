"""What the estimators share: validation, moments, `partial_fit` and `predict`."""

from __future__ import annotations

from typing import Any, ClassVar, Self

import numpy as np
from sklearn.utils.validation import _check_sample_weight, check_is_fitted, validate_data

from gramfit import _gramfit
from gramfit._arrays import is_sparse
from gramfit._inputs import prepare, readable, thread_limit
from gramfit._moments import Moments
from gramfit._types import Array, Data

_SIMPLE = frozenset({bool, int, float, str, type(None)})
_BLOCK_VALUES = 1 << 21
"""Sparse input is made dense this many values at a time."""


def _is_plain(value: Any, *ndims: int) -> bool:
    return (
        type(value) is np.ndarray
        and value.dtype.char in "df"
        and value.ndim in ndims
        and value.size > 0
    )


def _blocks(X: Any) -> list[slice]:
    step = max(_BLOCK_VALUES // X.shape[1], min(X.shape[1], 4096))
    return [slice(start, start + step) for start in range(0, X.shape[0], step)]


class MomentsRegressor:
    """A mixin that goes before a scikit-learn class, which brings the parameters and the tags."""

    _multi_output: ClassVar[bool] = True
    _valid_params: ClassVar[set[Any]]
    _parameter_constraints: ClassVar[dict[str, Any]]
    _validate_params: Any
    fit_intercept: bool
    n_features_in_: int
    coef_: Array
    intercept_: Any
    _moments: Moments

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        cls._valid_params = set()

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()  # type: ignore[misc]
        tags.input_tags.sparse = True
        tags.array_api_support = False
        return tags

    def fit(self, X: Data, y: Data, sample_weight: Data = None) -> Self:
        """Fits the model. A sample of weight 2 counts as two samples."""
        return self._learn(X, y, sample_weight, first=True)

    def partial_fit(self, X: Data, y: Data, sample_weight: Data = None) -> Self:
        """Adds rows. The result is that of `fit` on all the rows so far."""
        return self._learn(X, y, sample_weight, first=not hasattr(self, "_moments"))

    def predict(self, X: Data) -> Array:
        """Predicts from `coef_` and `intercept_`."""
        if not hasattr(self, "coef_"):
            check_is_fitted(self)
        if self._expects(X):
            try:
                return self._predict(X)
            except ValueError:
                pass  # Validation will say what is wrong in scikit-learn's words.
        X = validate_data(self, X, accept_sparse=("csr", "csc", "coo"), reset=False)
        return X @ self.coef_.T + self.intercept_ if is_sparse(X) else self._predict(X)

    def _solve(self, moments: _gramfit.Moments, fit: _gramfit.Fit | None) -> None:
        """Sets the fitted attributes. `fit` is that of least squares, if it is already known."""
        raise NotImplementedError

    def _threads(self) -> int | None:
        return None

    def _set_params(self, params: Array, single: bool) -> None:
        """`params` has a column for each target."""
        lead = int(self.fit_intercept)
        self.coef_ = np.array(params[lead:, 0] if single else params[lead:].T)
        self.intercept_ = 0.0
        if lead:
            self.intercept_ = params[0, 0] if single else params[0].copy()

    def _predict(self, X: Array) -> Array:
        slopes = np.atleast_2d(self.coef_)
        params = np.empty((len(slopes), slopes.shape[1] + 1))
        params[:, 0], params[:, 1:] = self.intercept_, slopes
        predictions = _gramfit.predict(prepare(X, threads=self._threads()), params)
        return predictions[:, 0] if self.coef_.ndim == 1 else predictions

    def _expects(self, X: Any) -> bool:
        """Whether X is a plain array like that of the fit, which needs no validation."""
        return (
            _is_plain(X, 2)
            and X.shape[1] == getattr(self, "n_features_in_", None)
            and not hasattr(self, "feature_names_in_")
        )

    def _check_params(self) -> None:
        """Validation takes longer than a small fit, so values that have passed are remembered."""
        values = [getattr(self, name) for name in self._parameter_constraints]
        types = tuple(map(type, values))
        simple = _SIMPLE.issuperset(types)
        if not simple or (key := (*values, types)) not in self._valid_params:
            self._validate_params()
            if simple and len(self._valid_params) < 1000:
                self._valid_params.add(key)

    def _learn(self, X: Data, y: Data, weights: Data, first: bool) -> Self:
        self._check_params()
        found = self._read_in_place(X, y, weights, first)
        fit, moments = found or self._read_validated(X, y, weights, first)
        if not first:
            fit, moments = None, self._moments._core.plus(moments)
        self._solve(moments, fit)
        self._moments = Moments(moments)
        return self

    def _read(self, X: Any, y: Array, weights: Any, first: bool) -> tuple[Any, _gramfit.Moments]:
        rows = (X, y, None, weights, False, thread_limit(self._threads()))
        if first:
            return _gramfit.fit_with_moments(rows, self.fit_intercept)
        return None, _gramfit.moments(rows)

    def _read_in_place(self, X: Data, y: Data, weights: Data, first: bool) -> Any:
        plain = _is_plain(y, 1, 2 if self._multi_output else 1)
        plain &= weights is None or _is_plain(weights, 1)
        if not (plain and (_is_plain(X, 2) if first else self._expects(X))):
            return None
        try:
            found = self._read(X, y, weights, first)
        except ValueError:
            return None  # Validation will say what is wrong in scikit-learn's words.
        self.n_features_in_ = X.shape[1]
        self.__dict__.pop("feature_names_in_", None)
        return found

    def _read_validated(self, X: Data, y: Data, weights: Data, first: bool) -> Any:
        for name, value in (("X", X), ("y", y), ("sample_weight", weights)):
            if np.ma.is_masked(value):
                raise ValueError(f"{name} has masked values; drop those rows first")
        X, y = validate_data(
            self,
            X,
            y,
            accept_sparse="csr",
            y_numeric=True,
            multi_output=self._multi_output,
            reset=first,
        )
        y = readable(y.toarray() if is_sparse(y) else y, "y")
        if weights is not None:
            weights = _check_sample_weight(weights, X, dtype=np.float64, ensure_non_negative=True)
        if not is_sparse(X):
            return self._read(readable(X, "X"), y, weights, first)
        total = None
        for rows in _blocks(X):
            part = None if weights is None else weights[rows]
            _, moments = self._read(readable(X[rows].toarray(), "X"), y[rows], part, first=False)
            total = moments if total is None else total.plus(moments)
        return None, total
