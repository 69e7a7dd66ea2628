"""What every fitted model has: parameters, their uncertainty, and predictions."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, ClassVar, Generic, Self, TypeVar

import numpy as np

from gramfit import _gramfit
from gramfit._input.arrays import as_numbers, frozen
from gramfit._input.inputs import check_indexes, is_frame, prepare
from gramfit._input.labels import Labels, Term, make_frame
from gramfit._models import distributions
from gramfit._report import warning
from gramfit._report.text import listed
from gramfit._types import Array, Data, Inputs, PerTarget

Core = TypeVar("Core", bound=_gramfit.Estimate)


class Estimate(Generic[Core]):
    """Immutable, and holds no reference to your arrays. Several targets add a last axis."""

    __slots__ = ("_core", "_cov", "_labels")
    _core_type: ClassVar[Any]
    _cov: Array

    def __init__(self, core: Core, labels: Labels) -> None:
        self._core = core
        self._labels = labels

    def __getstate__(self) -> dict[str, Any]:
        return {"bytes": self._core_type.to_bytes(self._core), "labels": self._labels._asdict()}

    def __setstate__(self, state: dict[str, Any]) -> None:
        self._core = self._core_type.from_bytes(state["bytes"])
        self._labels = Labels(**state["labels"])

    def __repr__(self) -> str:
        values = self.params.reshape(len(self.params), self._core.targets())
        shown = [f"{name}={_short(row)}" for name, row in zip(self.names, values, strict=True)]
        targets = listed(self._labels.target_names(values.shape[1]))
        return f"{type(self).__name__}({targets}: {listed(shown)}; nobs={self.nobs})"

    @property
    def params(self) -> Array:
        """The intercept, if there is one, and then the slopes."""
        return self._core.params(self._labels.single)

    @property
    def intercept(self) -> PerTarget:
        """0 if none was fitted."""
        first = self.params[0] if self._core.has_intercept() else np.zeros(self.params.shape[1:])
        return float(first) if self._labels.single else first

    @property
    def coef(self) -> Array:
        """The slopes."""
        return self.params[int(self._core.has_intercept()) :]

    @property
    def names(self) -> tuple[str, ...]:
        """One for each of `params`. The columns of an array are x0, x1, and so on."""
        return self._labels.param_names(self._core.columns(), self._core.has_intercept())

    @property
    def std_errors(self) -> Array:
        """The standard error of each of `params`. It is NaN for an aliased column."""
        return self._core.std_errors(self._labels.single)

    @property
    def cov(self) -> Array:
        """The covariance of `params`, computed on first use."""
        if not hasattr(self, "_cov"):
            size = len(self.params)
            self._cov = self._each(lambda t: self._core.cov(t).reshape(size, size))
        return self._cov

    @property
    def aliased(self) -> Array:
        """Which of `params` belong to columns that repeat earlier ones, and were set to 0."""
        return frozen(self._core.aliased())

    @property
    def rank(self) -> int:
        """How many parameters the data determine, with any absorbed effects."""
        return self._core.rank()

    @property
    def condition(self) -> float:
        """How nearly the columns depend on each other: 1 if they are orthogonal.

        Up to 1e9, the results have 10 digits.
        """
        return self._core.condition()

    @property
    def nobs(self) -> float:
        """The rows that took part, or the sum of their counts. An int if it is whole."""
        return whole(self._core.nobs())

    @property
    def dropped(self) -> int:
        """How many rows `missing="drop"` left out."""
        return self._core.dropped()

    @property
    def t_values(self) -> Array:
        """`params` over `std_errors`."""
        return frozen(distributions.t_values(self.params, self.std_errors))

    @property
    def p_values(self) -> Array:
        """Two-sided, for each parameter being 0."""
        return frozen(distributions.t_tails(self.t_values, self._df_test()))

    def conf_int(self, level: float = 0.95) -> Array:
        """Confidence intervals for the parameters.

        They use Student's t for a `Fit`, and the Gaussian for other models.

        Parameters
        ----------
        level : float
            The chance that an interval holds the true value.

        Returns
        -------
        array of shape (parameters, 2)
            The lower and upper bounds.

        Examples
        --------
        >>> import gramfit as gf
        >>> fit = gf.fit([0, 1, 2, 3], [2, 2, 4, 8])
        >>> fit.conf_int(0.9).round(2)
        array([[-2.45,  4.45],
               [ 0.15,  3.85]])
        """
        return self._around(self.params, self.std_errors, level)

    def predict(self, X: Data) -> Array:
        """Predicts y. The result is NaN where a row has a gap.

        Parameters
        ----------
        X : array, data frame or sparse matrix
            New rows. A frame's columns are matched by name, and its other columns are ignored.

        Examples
        --------
        >>> import gramfit as gf
        >>> gf.fit_map([0, 1, 2, 3], [2, 2, 4, 8], alpha=5).predict([4, 5])
        array([6.5, 7.5])
        """
        labels = self._labels
        if labels.single and (small := _gramfit.small_predict(self._core, X)) is not None:
            return small
        return self._core.predict(self._new_rows(X), labels.single)

    def residuals(self, X: Data, y: Data = None) -> Array:
        """y less its prediction, without weights.

        Parameters
        ----------
        X, y
            Any rows, in the forms that `fit` takes.

        Examples
        --------
        >>> import gramfit as gf
        >>> x, y = [0, 1, 2, 3], [2, 2, 4, 8]
        >>> gf.fit_map(x, y, alpha=5).residuals(x, y)
        array([-0.5, -1.5, -0.5,  2.5])
        """
        return self._core.residuals(self._observed(X, y), self._labels.single)

    def to_frame(self, *, level: float = 0.95, library: str | None = None) -> Any:
        """The estimates as a data frame, with a row for each parameter and target.

        Parameters
        ----------
        level : float
            Of the confidence intervals.
        library : {"pandas", "polars", "pyarrow"}, optional
            Of the frame. By default it is that of X, or pandas.

        Examples
        --------
        >>> import gramfit as gf
        >>> fit = gf.fit([0, 1, 2, 3], [2, 2, 4, 8])
        >>> fit.to_frame().round(2)
                term  estimate  std_error  t_value  p_value  lower  upper
        0  intercept       1.0       1.18     0.85     0.49  -4.09   6.09
        1         x0       2.0       0.63     3.16     0.09  -0.72   4.72
        """
        bounds = self.conf_int(level)
        targets = self._labels.target_names(self._core.targets())
        numbers = {
            "estimate": self.params,
            "std_error": self.std_errors,
            "t_value": self.t_values,
            "p_value": self.p_values,
            "lower": bounds[:, 0],
            "upper": bounds[:, 1],
        }
        columns: dict[str, Any] = {"term": list(self.names) * len(targets)}
        if not self._labels.single:
            columns["target"] = [target for target in targets for _ in self.names]
        columns |= {name: values.T.flatten() for name, values in numbers.items()}
        return make_frame(columns, library or self._labels.library)

    def _reviewed(self) -> Self:
        """Itself, after any warnings that it deserves."""
        if self._core.aliased().any():
            warning.warn_of_rank(self._core, self.names)
        return self

    def _terms(self) -> list[Term]:
        if self._labels.terms is None:
            raise ValueError(
                "gramfit 0.1.0 stored this fit without its terms' columns; fit it again"
            )
        return self._labels.terms_of(self._core.columns(), self._core.has_intercept())

    def _test_term(self, place: int, target: int) -> tuple[float, float, float]:
        """The F statistic, its degrees of freedom and its p-value, for models that have them."""
        return np.nan, np.nan, np.nan

    def _observed(self, X: Data, y: Data, **factors: Data) -> Inputs:
        """`factors` may hold the weights and counts."""
        if y is None:
            raise TypeError("y is needed as well as X")
        return self._new_rows(X, y, **factors, targets=self._labels.targets)

    def _new_rows(self, X: Data, y: Data = None, **options: Any) -> Inputs:
        """Takes the model's columns from a frame, even if the model has none."""
        columns = self._labels.columns
        if not columns and not self._core.columns() and is_frame(X):
            X = np.empty((len(X), 0))
        return prepare(X, y, columns=columns, **options)

    def _df_test(self) -> float:
        return np.inf

    def _each(self, value: Callable[[int], Any]) -> PerTarget:
        if self._labels.single:
            return value(0)
        return frozen(np.stack([value(t) for t in range(self._core.targets())], axis=-1))

    def _around(self, centre: Array, errors: Array, level: float) -> Array:
        half = distributions.t_multiplier(level, self._df_test()) * errors
        bounds = np.empty((len(centre), 2, *centre.shape[1:]))
        np.subtract(centre, half, out=bounds[:, 0])
        np.add(centre, half, out=bounds[:, 1])
        return bounds

    def _interval(
        self, X: Data, level: float, kind: str, weights: Data, rows: Inputs | None = None
    ) -> Array:
        if kind not in ("observation", "mean"):
            raise ValueError(f'kind must be "observation" or "mean", not {kind!r}')
        if kind == "mean" and weights is not None:
            raise ValueError('weights describe new observations, so they need kind="observation"')
        rows, single = rows or self._new_rows(X), self._labels.single
        errors = self._core.mean_errors(rows, single)
        if kind == "observation":
            check_indexes(X=X, weights=weights)
            errors = np.sqrt(errors**2 + deviations(len(errors), weights, self._reach(level)) ** 2)
        return self._around(self._core.predict(rows, single), errors, level)

    def _reach(self, level: float) -> PerTarget:
        """The deviation of the Gaussian noise that has the same central interval at this level."""
        return self._deviation()

    def _deviation(self) -> PerTarget:
        """Of a new observation of weight 1."""
        raise NotImplementedError


def deviations(rows: int, weights: Data, deviation: PerTarget) -> Any:
    """That of a new observation in each row, given that at weight 1."""
    if weights is None:
        return np.asarray(deviation)
    precision = as_numbers(weights, "weights").astype(np.float64)
    if precision.shape not in ((), (rows,)):
        raise ValueError(f"X has {rows} rows but weights has shape {precision.shape}")
    if np.any(bad := (precision < 0) | np.isinf(precision)):
        raise ValueError(f"weights must be finite and 0 or more, unlike row {bad.argmax()}")
    return np.multiply.outer(np.where(precision > 0, precision, np.nan) ** -0.5, deviation)


def _short(values: Array) -> str:
    shown = [f"{value:.6g}" for value in values[:4]] + ["..."] * (len(values) > 4)
    return shown[0] if len(values) == 1 else f"[{', '.join(shown)}]"


def whole(number: float) -> float:
    return int(number) if number.is_integer() else number
