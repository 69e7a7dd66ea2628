"""Maximum-likelihood fits under noise with heavier tails than the Gaussian."""

from __future__ import annotations

import math

from gramfit import _gramfit
from gramfit._input.arrays import as_real
from gramfit._input.inputs import prepare
from gramfit._input.labels import labels_of
from gramfit._models import distributions
from gramfit._models.estimate import Estimate
from gramfit._report.summary import Summary, likelihood_note, summarise
from gramfit._types import Array, Data, Missing


class RobustFit(Estimate[_gramfit.RobustFit]):
    """The result of `fit_student_t` or `fit_laplace`. Its errors assume that law of noise."""

    __slots__ = ()
    _core_type = _gramfit.RobustFit

    @property
    def scale(self) -> float:
        """Of the noise at weight 1. For Laplace, the mean absolute residual."""
        return self._core.scale()

    @property
    def df(self) -> float:
        """The degrees of freedom of Student's t; NaN for Laplace."""
        return self._core.df()

    @property
    def log_likelihood(self) -> float:
        return self._core.log_likelihood()

    @property
    def aic(self) -> float:
        """Counts the rank, the scale, and `df` if it was estimated."""
        return self._core.aic()

    @property
    def bic(self) -> float:
        return self._core.bic()

    def interval(
        self, X: Data, *, level: float = 0.95, kind: str = "observation", weights: Data = None
    ) -> Array:
        """Rows of (lower, upper) for a new "observation" or the "mean"."""
        return self._interval(X, level, kind, weights)

    def summary(self, *, fold: int | None = None) -> Summary:
        """A table of the fit: text that also displays as HTML in a notebook."""
        law = (
            "Laplace"
            if math.isnan(self.df)
            else f"Student's t with {self.df:.4g} degrees of freedom"
        )
        notes = [
            f"Noise: {law}, scale {self.scale:.6g}",
            likelihood_note(self.log_likelihood, self.aic, self.bic),
        ]
        return summarise(self, "Robust regression", [notes], fold)

    def _reach(self, level: float) -> float:
        gaussian = distributions.t_multiplier(level, math.inf)
        own = (
            -math.log1p(-level)
            if math.isnan(self.df)
            else distributions.t_multiplier(level, self.df)
        )
        return float(self.scale * own / gaussian)


def fit_student_t(
    X: Data,
    y: Data,
    *,
    df: float | None = None,
    weights: Data = None,
    counts: Data = None,
    intercept: bool = True,
    missing: Missing = "raise",
    threads: int | None = None,
) -> RobustFit:
    """Fits one target under Student's t noise, estimating `df` unless it is given.

    An estimated `df` stays at least five times rank / (nobs - rank), under which the likelihood is
    unbounded. Raises `ConvergenceError` if no maximum is reached.
    """
    rows = prepare(X, y, weights, counts, missing, threads)
    labels = labels_of(X, rows)
    return RobustFit(_gramfit.fit_student_t(rows, intercept, as_real(df, "df")), labels)._reviewed()


def fit_laplace(
    X: Data,
    y: Data,
    *,
    weights: Data = None,
    counts: Data = None,
    intercept: bool = True,
    missing: Missing = "raise",
    threads: int | None = None,
) -> RobustFit:
    """Fits one target under Laplace noise: least absolute error, to its true optimum.

    Raises `ConvergenceError` if that cannot be shown.
    """
    rows = prepare(X, y, weights, counts, missing, threads)
    labels = labels_of(X, rows)
    return RobustFit(_gramfit.fit_laplace(rows, intercept), labels)._reviewed()
