"""Fits of Dask arrays and data frames: the moments of each partition, added in a tree."""

from __future__ import annotations

from typing import Any

import gramfit
from gramfit._input.pairing import UnpairedError, dask, pairings
from gramfit._types import Data, Missing

__all__ = ["fit", "moments"]

_FAN_IN = 8
"""Parts added by one task: few enough to run side by side, and enough to keep the tree shallow."""


def moments(
    X: Data,
    y: Data,
    *,
    weights: Data = None,
    counts: Data = None,
    missing: Missing = "raise",
) -> gramfit.Moments:
    """The moments of Dask collections, computed at once on the current scheduler.

    Parameters
    ----------
    X, y, weights, counts : all Dask arrays, or all Dask frames and series
        Arrays are paired by position, and frames by their index. What cannot be paired safely is
        refused.
    missing
        As in `gramfit.fit`.

    Returns
    -------
    Moments

    Examples
    --------
    >>> import dask.array as da
    >>> import gramfit.dask
    >>> x = da.arange(4, chunks=2)
    >>> gramfit.dask.moments(x, x**2).nobs
    4
    """
    arguments = {"X": X, "y": y, "weights": weights, "counts": counts}
    given = {name: value for name, value in arguments.items() if value is not None}
    for name, value in given.items():
        if not dask.is_dask_collection(value) or hasattr(value, "chunks") != hasattr(X, "chunks"):
            raise TypeError(
                f"{name} is a {type(value).__name__}; pass all as Dask arrays or all as Dask frames"
            )
    for parts in pairings(given):
        try:
            return _total(parts, missing)
        except UnpairedError as error:
            reason = str(error)
    raise ValueError(reason)


def fit(
    X: Data,
    y: Data,
    *,
    weights: Data = None,
    counts: Data = None,
    intercept: bool = True,
    missing: Missing = "raise",
) -> gramfit.Fit:
    """`gramfit.fit` for Dask collections.

    Parameters
    ----------
    X, y, weights, counts, missing
        As in `gramfit.dask.moments`.
    intercept
        As in `gramfit.fit`.

    Returns
    -------
    Fit

    Examples
    --------
    >>> import dask.array as da
    >>> import gramfit.dask
    >>> x = da.arange(4, chunks=2)
    >>> gramfit.dask.fit(x, x**2)
    Fit(y: intercept=-1, x0=3; nobs=4)
    """
    return moments(X, y, weights=weights, counts=counts, missing=missing).fit(intercept=intercept)


def _total(parts: list[Any], missing: Missing) -> gramfit.Moments:
    level = [dask.delayed(_part_moments)(index, part, missing) for index, part in enumerate(parts)]
    # The tree's shape is fixed, so the bits do not depend on which worker finishes first.
    while len(level) > 1:
        level = [dask.delayed(sum)(level[i : i + _FAN_IN]) for i in range(0, len(level), _FAN_IN)]
    total: gramfit.Moments = level[0].compute()
    return total


def _part_moments(index: int, data: dict[str, Data], missing: Missing) -> gramfit.Moments:
    try:
        return gramfit.moments(**data, missing=missing, threads=1)
    except (TypeError, ValueError) as error:
        raise type(error)(f"in partition {index}, {error}") from None
