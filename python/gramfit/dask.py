"""Fits of Dask arrays and data frames: the moments of each partition, added in a tree."""

from __future__ import annotations

from typing import Any

import gramfit
from gramfit._extras import require
from gramfit._types import Data, Missing

__all__ = ["fit", "moments"]

_dask = require("dask", "dask")
_FAN_IN = 8


def moments(
    X: Data,
    y: Data,
    *,
    weights: Data = None,
    counts: Data = None,
    missing: Missing = "raise",
) -> gramfit.Moments:
    """Computes the moments with the current Dask scheduler. The options are those of `gramfit.fit`.

    Arrays are rechunked to match X. Frames, and arrays whose chunks are unknown, must be
    partitioned alike, as they are when they come from one collection.
    """
    given = {"X": X, "y": y, "weights": weights, "counts": counts}
    parts = {
        name: _partitions(value, name, X) for name, value in given.items() if value is not None
    }
    for name, blocks in parts.items():
        if len(blocks) != len(parts["X"]):
            raise ValueError(
                f"X has {len(parts['X'])} partitions but {name} has {len(blocks)}; take both from "
                "one collection, or pass arrays after compute_chunk_sizes()"
            )
    level = [
        _dask.delayed(_partition_moments)(index, missing, **dict(zip(parts, blocks, strict=True)))
        for index, blocks in enumerate(zip(*parts.values(), strict=True))
    ]
    # The tree's shape is fixed, so the bits do not depend on which worker finishes first.
    while len(level) > 1:
        level = [_dask.delayed(sum)(level[i : i + _FAN_IN]) for i in range(0, len(level), _FAN_IN)]
    total: gramfit.Moments = level[0].compute()
    return total


def fit(
    X: Data,
    y: Data,
    *,
    weights: Data = None,
    counts: Data = None,
    intercept: bool = True,
    missing: Missing = "raise",
) -> gramfit.Fit:
    """`gramfit.fit` for Dask collections."""
    return moments(X, y, weights=weights, counts=counts, missing=missing).fit(intercept=intercept)


def _partitions(value: Any, name: str, X: Any) -> list[Any]:
    # Optimising each collection apart would fuse away the tasks that they share, and so read or
    # compute the data once for X and again for y.
    if not hasattr(value, "chunks"):
        if not _dask.is_dask_collection(value):
            raise TypeError(
                f"{name} must be a Dask array or data frame, not a {type(value).__name__}"
            )
        return list(value.to_delayed())
    if value.ndim not in (1, 2):
        raise ValueError(f"{name} has {value.ndim} dimensions but must have 1 or 2")
    chunks = {1: -1} if value.ndim == 2 else {}
    if hasattr(X, "chunks") and isinstance(X.shape[0] + value.shape[0], int):
        if value.shape[0] != X.shape[0]:
            raise ValueError(f"X has {X.shape[0]} rows but {name} has {value.shape[0]}")
        chunks[0] = X.chunks[0]
    return list(value.rechunk(chunks).to_delayed(optimize_graph=False).ravel())


def _partition_moments(index: int, missing: Missing, **data: Data) -> gramfit.Moments:
    try:
        return gramfit.moments(**data, missing=missing, threads=1)
    except (TypeError, ValueError) as error:
        raise type(error)(f"in partition {index}, {error}") from None
