"""The maximum-likelihood fit under Gaussian noise."""

from __future__ import annotations

from typing import Any, Self

import numpy as np

from gramfit import _gramfit
from gramfit._gramfit import Covariance, Statistic
from gramfit._input.arrays import as_count, as_numbers
from gramfit._input.inputs import check_indexes, prepare
from gramfit._input.keys import Keys
from gramfit._input.labels import ONE_TARGET, in_model_order, labels_of
from gramfit._models import distributions
from gramfit._models.diagnostics import NoiseCheck, check_noise
from gramfit._models.estimate import Estimate, deviations, whole
from gramfit._models.inference import FTest, Influence
from gramfit._models.statistics import Statistics
from gramfit._report import warning
from gramfit._report.summary import Summary, gaussian_notes, summarise
from gramfit._types import Array, Data, Missing, PerTarget


class Fit(Estimate[_gramfit.Fit], Statistics):
    """The result of `fit`. Immutable and small; what needs rows takes them."""

    __slots__ = ()
    _core_type = _gramfit.Fit

    def _statistic(self, which: Statistic) -> PerTarget:
        if self._labels.single:
            return self._core.statistic(which, 0)
        return self._each(lambda t: self._core.statistic(which, t))

    def _reviewed(self) -> Self:
        if not self._core.is_sound():
            super()._reviewed()
            warning.warn_of_accuracy(self._core)
            warning.warn_of_robust_errors(self._core)
        return self

    def _deviation(self) -> PerTarget:
        return self.residual_std

    def _df_test(self) -> float:
        return self._core.df_test()

    @property
    def df_resid(self) -> float:
        """nobs - rank."""
        return whole(self._core.statistic(Statistic.df_resid, 0))

    @property
    def df_model(self) -> int:
        """The rank, less one for an intercept or a constant column."""
        return int(self._core.statistic(Statistic.df_model, 0))

    @property
    def df_test(self) -> float:
        """The degrees of freedom of t and F tests: `df_resid`, or the clusters less one."""
        return whole(self._df_test())

    @property
    def f_p_value(self) -> PerTarget:
        return distributions.f_tail(self.f_statistic, self.df_model, self.df_test)

    @property
    def cov_type(self) -> str:
        """The `cov` that was asked for."""
        return self._core.covariance().name

    @property
    def extended(self) -> bool:
        """Whether the moments were carried in double-double."""
        return self._core.extended()

    def interval(
        self, X: Data, *, level: float = 0.95, kind: str = "observation", weights: Data = None
    ) -> Array:
        """Rows of (lower, upper) for a new "observation" of precision `weights`, or the "mean"."""
        return self._interval(X, level, kind, weights)

    def sample(self, X: Data, *, rng: Any = None, weights: Data = None) -> Array:
        """Draws y at the rows of X from the fitted model. `rng` is a Generator or a seed."""
        mean = self.predict(X)
        check_indexes(X=X, weights=weights)
        noise = deviations(len(mean), weights, self.sigma)
        drawn: Array = mean + noise * np.random.default_rng(rng).standard_normal(mean.shape)
        return drawn

    def test(self, R: Data, r: Data = 0.0) -> FTest:
        """Tests R @ params = r under the fit's covariance."""
        matrix = np.atleast_2d(in_model_order(R, "R", self.names))
        values = as_numbers(r, "r")
        if matrix.shape[1:] != (len(self.params),) or values.shape not in ((), (len(matrix),)):
            raise ValueError(
                f"R has shape {matrix.shape} and r {values.shape}; R needs a column for each of "
                f"the {len(self.params)} parameters, the intercept included, and r one per row"
            )
        arguments = _doubles(matrix), _doubles(np.broadcast_to(values, len(matrix)))
        f, num, den = self._each(lambda t: _gramfit.test(self._core, *arguments, t))
        return FTest(f, distributions.f_tail(f, num, den), _degrees(num), _degrees(den))

    def influence(
        self, X: Data, y: Data = None, *, weights: Data = None, counts: Data = None
    ) -> Influence:
        """Leverage and leave-one-out measures. The arguments must be those of the fit."""
        rows = self._observed(X, y, weights=weights, counts=counts)
        parts = [_gramfit.influence(self._core, rows, t) for t in range(self._core.targets())]
        warning.warn_of_leverage(
            parts[0]["unit_leverage_rows"],
            "their studentised and leave-one-out residuals, their Cook's distances and "
            "loo_error are",
        )

        def gather(field: str) -> Any:
            return self._each(lambda t: parts[t][field])

        return Influence(parts[0]["leverage"], *map(gather, Influence._fields[1:]))

    def check_noise(
        self, X: Data, y: Data = None, *, weights: Data = None, counts: Data = None
    ) -> NoiseCheck:
        """Says whether the noise is Gaussian, and what to try if it is not."""
        return check_noise(self._core, self._observed(X, y, weights=weights, counts=counts))

    def summary(self) -> Summary:
        """A table of the fit: text that also displays as HTML in a notebook."""
        targets = self._labels.target_names(self._core.targets())
        return summarise(self, targets, "Linear regression", gaussian_notes(self))


def fit(
    X: Data,
    y: Data,
    *,
    weights: Data = None,
    counts: Data = None,
    intercept: bool = True,
    missing: Missing = "raise",
    threads: int | None = None,
    cov: str = "classical",
    clusters: Data = None,
    lags: int | None = None,
) -> Fit:
    """Fits y ~ N(w'x, sigma^2) by maximum likelihood, reading the data in place.

    X is (n,), (n, p) or a data frame; y is (n,) or (n, k). `weights` are precisions and `counts`
    repeat rows; a row with 0 of either is absent. `missing="drop"` skips rows with NaN, null or a
    mask. `cov` may be "HC0" to "HC3", "cluster" (with `clusters`) or "HAC" (with `lags`).
    """
    classical = cov == "classical" and clusters is lags is None
    if classical and counts is threads is None and missing == "raise":
        small = _gramfit.small_fit(X, y, weights, intercept)
        if small is not None:
            return Fit(small, ONE_TARGET)
    if not classical:
        _check_covariance(cov, clusters, lags)
    keys = None if clusters is None else Keys(clusters, "clusters")
    rows = (keys.prepare if keys else prepare)(X, y, weights, counts, missing, threads)
    labels = labels_of(X, rows)
    core = _gramfit.fit(rows, intercept)
    if not classical:
        codes = keys.codes if keys else None
        core = _gramfit.with_covariance(core, rows, Covariance[cov], codes, lags or 0)
    return Fit(core, labels)._reviewed()


def _check_covariance(cov: str, clusters: Data, lags: int | None) -> None:
    if cov not in Covariance.__members__:
        raise ValueError(f"cov must be one of {', '.join(Covariance.__members__)}, not {cov!r}")
    for kind, name, value in (("cluster", "clusters", clusters), ("HAC", "lags", lags)):
        if (cov == kind) != (value is not None):
            raise ValueError(f'cov="{kind}" and {name}= go together; pass both or neither')
    if lags is not None:
        as_count(lags, "lags", 0)


def _doubles(array: Array) -> Array:
    return np.ascontiguousarray(array, dtype=np.float64)


def _degrees(each: PerTarget) -> float:
    """Degrees of freedom are the same for every target."""
    return whole(float(np.ravel(each)[0]))
