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

    The arguments are all arrays or all frames. Arrays are rechunked to match X; if their chunks
    are unknown they must be cut alike. Frames are paired by their index.
    """
    arguments = {"X": X, "y": y, "weights": weights, "counts": counts}
    given = {name: value for name, value in arguments.items() if value is not None}
    for name, value in given.items():
        if not _dask.is_dask_collection(value) or hasattr(value, "chunks") != hasattr(X, "chunks"):
            raise TypeError(
                f"{name} is a {type(value).__name__}; pass all as Dask arrays or all as Dask frames"
            )
    parts = _array_parts(given) if hasattr(X, "chunks") else _frame_parts(given)
    level = [_dask.delayed(_part_moments)(index, part, missing) for index, part in enumerate(parts)]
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


def _array_parts(arrays: dict[str, Any]) -> list[dict[str, Any]]:
    X, blocks = arrays["X"], {}
    for name, array in arrays.items():
        if array.ndim not in (1, 2):
            raise ValueError(f"{name} has {array.ndim} dimensions but must have 1 or 2")
        chunks = {1: -1} if array.ndim == 2 else {}
        if isinstance(X.shape[0] + array.shape[0], int):
            if array.shape[0] != X.shape[0]:
                raise ValueError(f"X has {X.shape[0]} rows but {name} has {array.shape[0]}")
            chunks[0] = X.chunks[0]
        elif array.numblocks[0] != X.numblocks[0]:
            raise ValueError(
                f"X and {name} are cut differently; call compute_chunk_sizes() on both"
            )
        # Optimising each array apart would fuse away the tasks that they share.
        blocks[name] = array.rechunk(chunks).to_delayed(optimize_graph=False).ravel()
    return [dict(zip(blocks, part, strict=True)) for part in zip(*blocks.values(), strict=True)]


def _frame_parts(frames: dict[str, Any]) -> list[Any]:
    # One frame for all: apart, each would get a shuffle of its own, in its own order of rows.
    layout: dict[str, Any] = {}
    columns: dict[str, Any] = {}
    for name, frame in frames.items():
        labels = [frame.name] if frame.ndim == 1 else list(frame.columns)
        keys = [f"{name} {j}" for j in range(len(labels))]
        layout[name] = keys, labels, frame.ndim
        series = [frame] if frame.ndim == 1 else [frame[label] for label in labels]
        columns |= dict(zip(keys, series, strict=True))
    first = next(iter(columns))
    joined = columns.pop(first).to_frame(first).assign(**columns)
    return [_dask.delayed(_split)(part, layout) for part in joined.to_delayed()]


def _split(part: Any, layout: dict[str, Any]) -> dict[str, Any]:
    return {
        name: part[keys].set_axis(labels, axis=1) if ndim == 2 else part[keys[0]].rename(labels[0])
        for name, (keys, labels, ndim) in layout.items()
    }


def _part_moments(index: int, data: dict[str, Data], missing: Missing) -> gramfit.Moments:
    try:
        return gramfit.moments(**data, missing=missing, threads=1)
    except (TypeError, ValueError) as error:
        raise type(error)(f"in partition {index}, {error}") from None
