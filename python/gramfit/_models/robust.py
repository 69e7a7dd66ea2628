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
    """The result of `fit_student_t` or `fit_laplace`.

    Its standard errors assume that the noise has that distribution.

    Examples
    --------
    >>> import gramfit as gf
    >>> x, y = [0, 1, 2, 3, 4, 5, 6, 7], [1, 3, 4, 7, 9, 10, 13, 25]
    >>> round(gf.fit_laplace(x, y).scale, 3)
    1.5
    """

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
        """At `params`, `scale` and `df`."""
        return self._core.log_likelihood()

    @property
    def aic(self) -> float:
        """Counts the rank, the scale, and `df` if it was estimated."""
        return self._core.aic()

    @property
    def bic(self) -> float:
        """Counts the same parameters as `aic`."""
        return self._core.bic()

    def interval(
        self, X: Data, *, level: float = 0.95, kind: str = "observation", weights: Data = None
    ) -> Array:
        """Intervals for new rows, with the heavy tails of the fitted noise.

        The half-widths for the noise and for the mean are added as squares. That is exact where
        either is much the larger, and close otherwise.

        Parameters
        ----------
        X, level, kind, weights
            As in `Fit.interval`.

        Examples
        --------
        >>> import gramfit as gf
        >>> x, y = [0, 1, 2, 3, 4, 5, 6, 7], [1, 3, 4, 7, 9, 10, 13, 25]
        >>> gf.fit_student_t(x, y, df=3).interval([8]).round(1)
        array([[14.7, 18.8]])
        """
        return self._interval(X, level, kind, weights)

    def summary(self, *, fold: int | None = None) -> Summary:
        """A table of the fit, as text. A notebook shows it as HTML.

        Parameters
        ----------
        fold : int, optional
            A term with more columns than this takes one line.

        Examples
        --------
        >>> import gramfit as gf
        >>> x, y = [0, 1, 2, 3, 4, 5, 6, 7], [1, 3, 4, 7, 9, 10, 13, 25]
        >>> gf.fit_laplace(x, y).summary().splitlines()[0]
        'Robust regression of y'
        """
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
    """Fits one target under Student's t noise, so that outliers count for little.

    Parameters
    ----------
    X, y, weights, counts, intercept, missing, threads
        As in `fit`.
    df : float, optional
        The degrees of freedom. Fewer mean heavier tails. By default they are estimated.

    Returns
    -------
    RobustFit

    Raises
    ------
    ConvergenceError
        If no maximum is reached, or `df` is too small for one to exist.

    Examples
    --------
    >>> import gramfit as gf
    >>> x, y = [0, 1, 2, 3, 4, 5, 6, 7], [1, 3, 4, 7, 9, 10, 13, 25]
    >>> gf.fit(x, y).coef.round(1), gf.fit_student_t(x, y, df=2).coef.round(1)
    (array([2.8]), array([2.]))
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
    """Fits one target under Laplace noise, which is least absolute error or median regression.

    Parameters
    ----------
    X, y, weights, counts, intercept, missing, threads
        As in `fit`.

    Returns
    -------
    RobustFit

    Raises
    ------
    ConvergenceError
        If the result cannot be shown to be the optimum.

    Examples
    --------
    >>> import gramfit as gf
    >>> x, y = [0, 1, 2, 3, 4, 5, 6, 7], [1, 3, 4, 7, 9, 10, 13, 25]
    >>> gf.fit_laplace(x, y).params.round(3)
    array([1., 2.])
    """
    rows = prepare(X, y, weights, counts, missing, threads)
    labels = labels_of(X, rows)
    return RobustFit(_gramfit.fit_laplace(rows, intercept), labels)._reviewed()
