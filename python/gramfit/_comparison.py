"""Tests of a model against a larger one that contains it."""

from __future__ import annotations

from gramfit import _distributions, _gramfit
from gramfit._fit import Fit
from gramfit._inference import Comparison


def compare(small: Fit, large: Fit) -> Comparison:
    """Likelihood-ratio and F tests of a model against a larger one that contains it.

    Fits on different rows, weights or responses are refused.
    """
    if not (isinstance(small, Fit) and isinstance(large, Fit)):
        raise TypeError("compare takes two results of fit; compare other models by their aic")
    ratio, f, num, den, aic, bic = large._each(
        lambda t: _gramfit.compare(small._core, large._core, t)
    )
    tails = _distributions.chi2_tail(ratio, num), _distributions.f_tail(f, num, den)
    degrees = large.rank - small.rank, large.df_resid
    return Comparison(ratio, tails[0], f, tails[1], *degrees, aic, bic)
