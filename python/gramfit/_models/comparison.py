"""Tests of a model against a larger one that contains it."""

from __future__ import annotations

import re

from gramfit import _gramfit
from gramfit._models import distributions
from gramfit._models.fit import Fit
from gramfit._models.inference import Comparison

_LEVEL = re.compile(r"\[[^\]]*\]")
"""Ends the name of a column from a term that has several: `C(k)[T.2]`, `bs(x, df=4)[1]`."""
_VARIABLE = re.compile(r"`[^`]+`|(?<![\w.'\"])[^\W\d]\w*+(?![.\w]|\s*[(=](?!=))")
"""A word that is not a function, a module, an attribute or a keyword argument."""
_LINEAR = re.compile(r"I?(?:[\d.\s()+-]|\*(?=\s*[\d.])|(?<=[\d.])\s*\*|/(?=\s*[\d.])|v)*")
"""Sums and constant multiples, once each variable has been replaced by "v"."""


def compare(small: Fit, large: Fit, *, assume_nested: bool = False) -> Comparison:
    """Tests a model against a larger one that contains it.

    Parameters
    ----------
    small, large : Fit
        Fits of the same rows, weights and response. Others are refused, as are fits whose numbers
        show that they are not nested.
    assume_nested : bool
        Where both fits have names, each column of `small` must be traced to `large`: as a rescaled
        copy, a combination of two columns, a union of levels, or through its formula. True vouches
        for any other combination.

    Returns
    -------
    Comparison

    Examples
    --------
    >>> import gramfit as gf
    >>> frame = {"x": [0, 1, 2, 3, 4, 5], "g": list("ababab"), "y": [1, 4, 5, 9, 9, 12]}
    >>> small, large = (gf.fit_formula(formula, frame) for formula in ("y ~ x", "y ~ x + g"))
    >>> round(gf.compare(small, large).f_p_value, 4)
    0.0453
    """
    if not (isinstance(small, Fit) and isinstance(large, Fit)):
        raise TypeError("compare takes two results of fit; compare other models by their aic")
    untraced = None if assume_nested else _untraced(small, large)
    try:
        ratio, f, num, den, aic, bic = large._each(
            lambda t: _gramfit.compare(small._core, large._core, t)
        )
    except ValueError as error:
        if untraced and "nested" in str(error):
            raise ValueError(f"{untraced}; {error}") from None
        raise
    if untraced:
        raise ValueError(
            f"{untraced}, so the models do not appear to be nested; add it to the large model, "
            "compare their aic, or pass assume_nested=True if the large model's columns span it"
        )
    tails = distributions.chi2_tail(ratio, num), distributions.f_tail(f, num, den)
    degrees = large.rank - small.rank, large.df_resid
    return Comparison(ratio, tails[0], f, tails[1], *degrees, aic, bic)


def _untraced(small: Fit, large: Fit) -> str | None:
    """Describes the first named column that neither its numbers nor its name trace to `large`."""
    names, others = small._labels.columns, large._labels.columns
    if small._labels.absorbed or large._labels.absorbed:
        return _unnamed_in(small, large)
    if not (names and others):
        return None
    for j in _gramfit.columns_not_shown_nested(small._core, large._core):
        if names[j] in others:
            return f"column {names[j]!r} has other values in the small model than in the large one"
        if not _derives_from(names[j], others):
            return f"the small model has the column {names[j]!r}, which the large one lacks"
    return None


def _unnamed_in(small: Fit, large: Fit) -> str | None:
    """Beside absorbed effects, a fit's numbers say nothing of its columns. So names must."""
    factors = [{levels["name"] for levels in fit._labels.absorbed} for fit in (small, large)]
    if lacking := factors[0] - factors[1]:
        return f"the small model absorbs {min(lacking)!r}, which the large one does not"
    others = large._labels.columns
    for name in small._labels.columns if others else ():
        if name not in others and not _derives_from(name, others):
            return f"the small model has the column {name!r}, which the large one lacks"
    return None


def _derives_from(name: str, others: tuple[str, ...]) -> bool:
    """Whether a formula's names suggest a combination of more columns than the numbers can check.

    That is a linear expression in the other columns, or a function of variables that they expand
    into a basis or into levels.
    """
    needed = _variables(name)
    linear = "**" not in name and _LINEAR.fullmatch(_VARIABLE.sub("v", name))
    # A label such as 1 or 2020-01 reads as arithmetic, but on no column.
    if linear and needed and needed <= set(others):
        return True
    for other in others:
        # A sum over a term's columns can take out only the factors that have levels.
        fixed = " ".join(factor for factor in other.split(":") if not _LEVEL.search(factor))
        for wanted in (needed, {name}):
            if _LEVEL.search(other) and wanted and _variables(fixed) <= wanted <= _variables(other):
                return True
    return False


def _variables(name: str) -> set[str]:
    return {word.strip("`") for word in _VARIABLE.findall(_LEVEL.sub("", name))}
