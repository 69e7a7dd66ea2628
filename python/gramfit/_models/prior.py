"""The fit under a Gaussian prior on the slopes."""

from __future__ import annotations

import numpy as np

from gramfit import _gramfit
from gramfit._input.inputs import prepare
from gramfit._input.labels import labels_of
from gramfit._models.estimate import Estimate
from gramfit._report.summary import Summary, summarise
from gramfit._types import Array, Data, Missing, PerTarget

_POSTERIOR = (
    "The errors are posterior deviations, and each p is twice the chance of the other sign."
)


class MapFit(Estimate[_gramfit.MapFit]):
    """The result of `fit_map`: a Gaussian posterior with the mode `params` and the covariance
    `cov`.

    Its errors and intervals take `alpha` and `sigma` as known.

    Examples
    --------
    >>> import gramfit as gf
    >>> fit = gf.fit_map([0, 1, 2, 3], [2, 2, 4, 8], alpha=5)
    >>> round(fit.effective_params, 6)
    0.5
    """

    __slots__ = ()
    _core_type = _gramfit.MapFit

    @property
    def alpha(self) -> float:
        """sigma^2 over the prior variance of a slope."""
        return self._core.alpha()

    @property
    def sigma(self) -> PerTarget:
        """The value that maximises the evidence at this alpha."""
        return self._each(self._core.sigma)

    @property
    def log_evidence(self) -> PerTarget:
        """The log density of y, with the parameters integrated out."""
        return self._each(self._core.log_evidence)

    @property
    def rss(self) -> PerTarget:
        """The weighted sum of squared residuals at the mode."""
        return self._each(self._core.rss)

    @property
    def effective_params(self) -> float:
        """How many slopes the data determine, rather than the prior."""
        return self._core.effective_params()

    def interval(
        self, X: Data, *, level: float = 0.95, kind: str = "observation", weights: Data = None
    ) -> Array:
        """Posterior intervals for new rows.

        Parameters
        ----------
        X, level, kind, weights
            As in `Fit.interval`.

        Examples
        --------
        >>> import gramfit as gf
        >>> gf.fit_map([0, 1, 2, 3], [2, 2, 4, 8], alpha=5).interval([4]).round(2)
        array([[ 0.7, 12.3]])
        """
        return self._interval(X, level, kind, weights)

    def summary(self, *, fold: int | None = None) -> Summary:
        """A table of the posterior, as text. A notebook shows it as HTML.

        Parameters
        ----------
        fold : int, optional
            A term with more columns than this takes one line.

        Examples
        --------
        >>> import gramfit as gf
        >>> gf.fit_map([0, 1, 2, 3], [2, 2, 4, 8], alpha=5).summary().splitlines()[0]
        'Ridge regression of y'
        """
        prior = f"Penalty alpha: {self.alpha:.6g}, effective slopes: {self.effective_params:.4g}"
        notes = [
            [prior, f"Noise sigma: {sigma:.6g}, log evidence: {evidence:.2f}", _POSTERIOR]
            for sigma, evidence in np.column_stack([self.sigma, self.log_evidence])
        ]
        return summarise(self, "Ridge regression", notes, fold)

    def _deviation(self) -> PerTarget:
        return self.sigma


def pick_alpha(alpha: float | str) -> float | None:
    if isinstance(alpha, int | float | np.integer | np.floating):
        return float(alpha)
    if not isinstance(alpha, str) or alpha != "evidence":
        raise ValueError(f'alpha must be a number or "evidence", not {alpha!r}')
    return None


def fit_map(
    X: Data,
    y: Data,
    *,
    alpha: float | str = "evidence",
    weights: Data = None,
    counts: Data = None,
    intercept: bool = True,
    missing: Missing = "raise",
    threads: int | None = None,
) -> MapFit:
    """Ridge regression: the fit under a Gaussian prior on the slopes.

    It minimises `RSS + alpha * sum(slopes**2)`. The intercept has no penalty. All slopes are
    treated alike, so put the columns on like scales first. There may be more columns than rows.

    Parameters
    ----------
    X, y, weights, counts, intercept, missing, threads
        As in `fit`.
    alpha : float or "evidence"
        The penalty. By default it is the one under which the data are most probable.

    Returns
    -------
    MapFit

    Examples
    --------
    >>> import gramfit as gf
    >>> gf.fit_map([0, 1, 2, 3], [2, 2, 4, 8], alpha=5)
    MapFit(y: intercept=2.5, x0=1; nobs=4)
    """
    penalty = pick_alpha(alpha)
    rows = prepare(X, y, weights, counts, missing, threads)
    labels = labels_of(X, rows)
    core = _gramfit.fit_map(None, rows, intercept, penalty)
    return MapFit(core, labels)._reviewed()
