"""The numbers of a Gaussian fit, named once for `Fit` and `Fits`."""

from __future__ import annotations

from typing import Any

from gramfit._gramfit import Statistic
from gramfit._types import PerTarget


def _named(which: Statistic, doc: str) -> PerTarget:
    return property(lambda self: self._statistic(which), doc=doc)


class Statistics:
    __slots__ = ()

    def _statistic(self, which: Statistic) -> Any:
        raise NotImplementedError

    rss = _named(Statistic.rss, "The weighted sum of squared residuals; 0 if the fit is exact.")
    sigma = _named(Statistic.sigma, "sqrt(rss / nobs), which maximises the likelihood.")
    residual_std = _named(Statistic.residual_std, "sqrt(rss / df_resid).")
    log_likelihood = _named(Statistic.log_likelihood, "At `params` and `sigma`.")
    r2 = _named(Statistic.r2, "Centred if there is an intercept or a constant column.")
    adj_r2 = _named(Statistic.adj_r2, "R² adjusted for the degrees of freedom.")
    aic = _named(Statistic.aic, "Counts rank + 1 parameters.")
    bic = _named(Statistic.bic, "Counts rank + 1 parameters.")
    f_statistic = _named(Statistic.f_statistic, "Tests that the model explains nothing.")
