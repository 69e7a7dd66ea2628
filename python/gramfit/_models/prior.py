"""The fit under a Gaussian prior on the slopes."""

from __future__ import annotations

import numpy as np

from gramfit import _gramfit
from gramfit._models.estimate import Estimate
from gramfit._report.summary import Summary, summarise
from gramfit._types import Array, Data, PerTarget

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
