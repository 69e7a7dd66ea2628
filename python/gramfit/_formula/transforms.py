"""The functions that a formula knows: formulaic's, with those replaced that would break a rule."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import numpy as np

from gramfit._formula.libraries import formulaic_transforms, pandas
from gramfit._formula.values import Categories

_THEIRS = formulaic_transforms.TRANSFORMS


def categories(
    data: Any, contrasts: Any = None, *, levels: Any = None, spans_intercept: bool = True
) -> Categories:
    """`C`. It keeps a code for each row, where formulaic's makes a column for each level."""
    if isinstance(contrasts, str | int | float | pandas.Series):
        raise TypeError("its second argument is the contrasts, such as contr.sum or Treatment('b')")
    found = data if isinstance(data, Categories) else Categories.of(data)
    given = None if levels is None else list(levels)
    if given is not None and len(set(given)) < len(given):
        raise ValueError("its levels= names one level twice")
    return replace(found, contrasts=contrasts, levels=given, spans_intercept=spans_intercept)


def hashed(
    data: Any, levels: int, contrasts: Any = None, *, spans_intercept: bool = False
) -> Categories:
    buckets = pandas.Series(_THEIRS["hashed"](data, levels).__wrapped__ if len(data) else [])
    found = buckets.where(~np.asarray(pandas.isna(data)))
    return categories(found, contrasts, levels=range(levels), spans_intercept=spans_intercept)


def lag(data: Any, k: int = 1, *, offset: int | None = None) -> Any:
    """formulaic documents the argument `k`, but takes `offset`."""
    return _THEIRS["lag"](data, k if offset is None else offset)


def exp10(x: Any) -> Any:
    """formulaic 1.2 computes x**10."""
    return np.power(10.0, x)


def identity(x: Any) -> Any:
    return x


GRAMMAR = {"C": categories, "I": identity, "offset": identity}
"""No variable of the caller's can replace these."""

TRANSFORMS = _THEIRS | {"exp10": exp10, "hashed": hashed, "lag": lag}

ROW_BY_ROW = (categories, identity, hashed, exp10, lag)
"""With numpy's ufuncs and the stateful transforms, these are known not to depend on the batch."""

CENTRING = tuple(_THEIRS[name] for name in ("center", "scale", "standardize", "poly"))
"""Stateful transforms whose result, unless they are told otherwise, is the same from any origin."""
