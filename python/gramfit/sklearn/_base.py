"""What the estimators share: validation, moments, `partial_fit` and `predict`."""

from __future__ import annotations

from contextlib import suppress
from copy import deepcopy
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.metrics import r2_score
from sklearn.utils.validation import (
    _check_sample_weight,
    _check_y,
    check_is_fitted,
    validate_data,
)

from gramfit._input.arrays import is_sparse
from gramfit._input.inputs import readable
from gramfit._input.sparse import checked_rows
from gramfit._models.moments import Moments
from gramfit._types import Array, Data, Inputs
from gramfit.sklearn._origins import far_origins, less_origins, lowered
from gramfit.sklearn._reading import Learned, in_place, needs_blocks, predict_rows, read_rows

_SIMPLE = frozenset({bool, int, float, str, type(None)})
_MOST_REMEMBERED = 1000
"""Of the sets of valid parameters: enough for a grid search, and a bound on a random one."""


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
    _rows: tuple[Any, ...]
    """In place of `_moments` if the rows take less room: a copy of their `Inputs`."""
    _coefficients: Array = np.empty((2, 0, 0))
    """As fitted: each target's intercept and slopes, then what rounding took from them."""

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        cls._valid_params = set()

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()  # type: ignore[misc]
        tags.input_tags.sparse = True
        tags.array_api_support = False
        return tags

    def fit(self, X: Data, y: Data, sample_weight: Data = None) -> Self:
        """Fits the model. If that fails, nothing changes.

        Parameters
        ----------
        X, y : array, data frame or sparse matrix
            As in scikit-learn.
        sample_weight : array, optional
            A sample of weight 2 counts as two samples.

        Examples
        --------
        >>> from gramfit.sklearn import Ridge
        >>> Ridge(alpha=5).fit([[0], [1], [2], [3]], [2, 2, 4, 8]).coef_
        array([1.])
        """
        return self._learn(X, y, sample_weight, first=True)

    def predict(self, X: Data) -> Array:
        """Predicts from `coef_` and `intercept_`.

        Parameters
        ----------
        X : array, data frame or sparse matrix
            New rows.

        Examples
        --------
        >>> from gramfit.sklearn import Ridge
        >>> Ridge(alpha=5).fit([[0], [1], [2], [3]], [2, 2, 4, 8]).predict([[4]])
        array([6.5])
        """
        return self._predict_with(X, self._current_coefficients())

    def score(self, X: Data, y: Data, sample_weight: Data = None) -> float:
        """R^2, as `r2_score` defines it. A large offset in y costs it no digits.

        Parameters
        ----------
        X, y, sample_weight
            As in `fit`.

        Examples
        --------
        >>> from gramfit.sklearn import Ridge
        >>> X, y = [[0], [1], [2], [3]], [2, 2, 4, 8]
        >>> round(Ridge(alpha=5).fit(X, y).score(X, y), 3)
        0.625
        """
        _refuse_masks(y=y, sample_weight=sample_weight)
        coefficients, origins = self._current_coefficients(), far_origins(y, sample_weight)
        if origins.any() and len(origins) == coefficients.shape[1]:
            predictions = self._predict_with(X, lowered(coefficients, origins))
            y = less_origins(y, origins)
        else:
            predictions = self.predict(X)
        return float(r2_score(y, predictions, sample_weight=sample_weight))

    def _predict_with(self, X: Data, coefficients: Array) -> Array:
        predictions = None
        if (columns := in_place(X, 2)) is not None:
            with suppress(ValueError):  # Validation will say what is wrong in scikit-learn's words.
                self._check_features(X, reset=False)
                predictions = predict_rows(columns, coefficients, self._threads())
        if predictions is None:
            X = validate_data(self, _checked(X), accept_sparse="csr", reset=False)
            predictions = predict_rows(X, coefficients, self._threads())
        return predictions[:, 0] if self.coef_.ndim == 1 else predictions

    def _solve(self, learned: Learned) -> None:
        """Sets the fitted attributes."""
        raise NotImplementedError

    def _threads(self) -> int:
        """0 for the default."""
        return 0

    def _set_coefficients(self, fitted: Array, single: bool) -> None:
        self._coefficients = fitted
        self.coef_ = np.array(fitted[0, 0, 1:] if single else fitted[0, :, 1:])
        self.intercept_ = 0.0
        if self.fit_intercept:
            self.intercept_ = fitted[0, 0, 0] if single else fitted[0, :, 0].copy()

    def _current_coefficients(self) -> Array:
        """Those that were fitted, unless `coef_` or `intercept_` has been changed since."""
        if not hasattr(self, "coef_"):
            check_is_fitted(self)
        slopes = np.atleast_2d(self.coef_)
        current = np.zeros((2, len(slopes), slopes.shape[1] + 1))
        current[0, :, 0], current[0, :, 1:] = self.intercept_, slopes
        same = current[0].tobytes() == self._coefficients[0].tobytes()
        return self._coefficients if same else current

    def _check_features(self, X: Any, reset: bool) -> None:
        """Sets or checks the width and the names. For an array, that needs no validation."""
        if type(X) is np.ndarray and X.ndim == 2 and not hasattr(self, "feature_names_in_"):
            if reset:
                self.n_features_in_ = X.shape[1]
            if X.shape[1] == getattr(self, "n_features_in_", None):
                return
        validate_data(self, X, skip_check_array=True, reset=reset)

    def _check_params(self) -> None:
        """Validation takes longer than a small fit, so values that have passed are remembered."""
        values = [getattr(self, name) for name in self._parameter_constraints]
        types = tuple(map(type, values))
        simple = _SIMPLE.issuperset(types)
        if not simple or (key := (*values, types)) not in self._valid_params:
            self._validate_params()
            if simple and len(self._valid_params) < _MOST_REMEMBERED:
                self._valid_params.add(key)

    def _learn(self, X: Data, y: Data, weights: Data, first: bool) -> Self:
        self._check_params()
        before = self.__dict__.copy()
        try:
            if (found := self._read_in_place(X, y, weights, first)) is None:
                self._absorb(self._read_validated(X, y, weights, first), first)
            else:
                try:
                    self._absorb(found, first)
                except ValueError:
                    if found.wide_rows is not None:  # They had not been read before.
                        self._read_validated(X, y, weights, first)
                    raise
        except BaseException:
            self.__dict__ = before
            raise
        return self

    def _absorb(self, learned: Learned, first: bool) -> None:
        if not first:
            learned = Learned(self._learned().moments.plus(learned.moments))
        self._solve(learned)
        self.__dict__.pop("_moments", None)
        self.__dict__.pop("_rows", None)
        if (rows := learned.wide_rows) is None:
            self._moments = Moments(learned.moments)
        else:
            self._rows = deepcopy(tuple(rows))

    def _learned(self) -> Learned:
        if hasattr(self, "_rows"):
            return Learned(None, None, Inputs(*self._rows))
        return Learned(self._moments._core)

    def _read(self, X: Any, y: Any, weights: Any, first: bool) -> Any:
        return read_rows(X, y, weights, self.fit_intercept if first else None, self._threads())

    def _read_in_place(self, X: Data, y: Data, weights: Data, first: bool) -> Any:
        """None if the input needs validation, to convert it or to say what is wrong with it."""
        if (columns := in_place(X, 2)) is None:
            return None
        try:
            target = in_place(y, 1, 2 if self._multi_output else 1)
            if target is None:
                target = self._validated_target(y)
            if weights is not None and (type(weights) is not np.ndarray or weights.ndim != 1):
                weights = _validated_weights(weights, X)
            found = self._read(columns, target, weights, first)
        except (TypeError, ValueError):
            return None
        self._check_features(X, reset=first)
        return None if found.is_empty() else found

    def _validated_target(self, y: Data) -> Any:
        _refuse_masks(y=y)
        y = _check_y(y, multi_output=self._multi_output, y_numeric=True, estimator=self)
        return y if is_sparse(y) else readable(y, "y")

    def _read_validated(self, X: Data, y: Data, weights: Data, first: bool) -> Any:
        _refuse_masks(X=X, y=y)
        given, exact = y, in_place(y, 1, 2 if self._multi_output else 1)
        X, y = validate_data(
            self,
            _checked(X),
            y,
            accept_sparse="csr",
            y_numeric=True,
            multi_output=self._multi_output,
            reset=first,
        )
        weights = None if weights is None else _validated_weights(weights, X)
        if exact is not None:  # Validation gives a frame's columns one type, which rounds integers.
            y = given if needs_blocks(X) else exact
        elif not is_sparse(y):
            y = readable(y, "y")
        return self._read(X, y, weights, first)


class IncrementalRegressor(MomentsRegressor):
    """One whose moments are all that a later fit needs."""

    def partial_fit(self, X: Data, y: Data, sample_weight: Data = None) -> Self:
        """Adds rows. The result is that of `fit` on all the rows so far.

        Parameters
        ----------
        X, y, sample_weight
            As in `fit`.

        Examples
        --------
        >>> from gramfit.sklearn import LinearRegression
        >>> LinearRegression().fit([[0], [1]], [2, 2]).partial_fit([[2], [3]], [4, 8]).coef_
        array([2.])
        """
        return self._learn(X, y, sample_weight, first=not {"_moments", "_rows"} & vars(self).keys())


def _checked(X: Data) -> Data:
    """Validation would convert a sparse matrix by loops that trust its indices."""
    return checked_rows(X, "X") if is_sparse(X) and X.ndim == 2 and X.format != "csr" else X


def _validated_weights(weights: Data, X: Any) -> Any:
    _refuse_masks(sample_weight=weights)
    return _check_sample_weight(weights, X, dtype=np.float64, ensure_non_negative=True)


def _refuse_masks(**arguments: Data) -> None:
    """Validation would drop the mask, and fit the values under it."""
    for name, value in arguments.items():
        if np.ma.is_masked(value):
            raise ValueError(f"{name} has masked values; drop those rows first")
