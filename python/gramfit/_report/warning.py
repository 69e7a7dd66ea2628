"""The warnings, and when a fit gives them."""

from __future__ import annotations

import re
import sys
import warnings
from collections.abc import Sequence

from gramfit import _gramfit
from gramfit._report import advice

_OWN = re.compile(r"gramfit\.(?!sklearn)")


class RankWarning(UserWarning):
    """Some columns are combinations of earlier ones, so their coefficients were set to 0."""


class AccuracyWarning(UserWarning):
    """Fewer than 6 digits of the parameters hold, or a covariance had to be mended."""


class LeverageWarning(UserWarning):
    """Rows or clusters that determine their own fitted values leave some figures undefined."""


def warn(message: str, category: type[Warning]) -> None:
    """Warns at the line that called into the package."""
    frame, level = sys._getframe(), 1
    while frame.f_back and _OWN.match(str(frame.f_globals.get("__name__"))):
        frame, level = frame.f_back, level + 1
    warnings.warn(message, category, stacklevel=level)


def warn_of_rank(core: _gramfit.Estimate, names: Sequence[str]) -> None:
    aliased = core.aliased().nonzero()[0].tolist()
    listed = ", ".join(repr(names[j]) for j in aliased[:50])
    if len(aliased) > 50:
        listed += f" and {len(aliased) - 50} more (see `aliased`)"
    message = (
        f"aliased, with coefficient 0 and standard error NaN: {listed}. Each is, to rounding, "
        f"zero or a combination of the columns before it; the rank is {core.rank()}."
    )
    call = advice.CURRENT.get()
    if isinstance(core, _gramfit.Fit) and core.factors():
        message += " The absorbed effects count among those columns."
    elif len(names) > core.nobs():
        message += f" With more columns than rows, use a prior: {call.changed('fit_map')}."
    elif core.has_intercept() and any(not core.dependence(j).any() for j in aliased):
        message += (
            " If X has its own column of ones, drop it or pass intercept=False."
            if call.formula is None
            else f" If a term is constant, drop it or try {call.changed(intercept=False)}."
        )
    warn(message, RankWarning)


def warn_of_accuracy(core: _gramfit.Fit) -> None:
    if core.digits() < 6:
        warn(
            f"the columns are nearly dependent (condition {core.condition():.1e}), so only about "
            f"{int(core.digits())} digits of the parameters hold; drop or recombine some of them",
            AccuracyWarning,
        )


def warn_of_leverage(rows: int, undefined: str) -> None:
    if rows:
        warn(
            f"{rows} row{'s have' if rows > 1 else ' has'} leverage 1, as a category of one does, "
            f"so {undefined} undefined and given as NaN",
            LeverageWarning,
        )


def warn_of_robust_errors(core: _gramfit.Fit) -> None:
    if core.mended():
        warn(
            "clustering in several ways gave a negative variance in some direction, as it can with "
            "few clusters; that part of the covariance was set to 0",
            AccuracyWarning,
        )
    if rows := core.unit_leverage_rows():
        warn_of_leverage(rows, "the HC2 and HC3 errors that depend on them are")
    elif count := core.undefined_errors():
        warn(
            f"{count} robust standard error{'s are' if count > 1 else ' is'} NaN: the residuals "
            "that would measure the noise cancel exactly, as they do in a cluster or a row that "
            "has its own dummy, or where y is constant, so only rounding is left; cluster at a "
            'finer level, or use cov="classical"',
            LeverageWarning,
        )
