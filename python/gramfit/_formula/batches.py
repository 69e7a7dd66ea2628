"""Finds the factors whose value in a row depends on other rows, by trying parts of the frame."""

from __future__ import annotations

import hashlib

import numpy as np

from gramfit._formula.factor import Factor
from gramfit._formula.frame import Frame
from gramfit._formula.libraries import pandas
from gramfit._formula.program import compiled
from gramfit._formula.values import Categories, Numbers
from gramfit._types import Array

_LONGEST_PART, _MOST_LEVELS = 1000, 4
"""Each part costs an evaluation, so parts are few and short."""
_ROUNDING, _DRIFT = 1e-12, 1e-6
"""A function may round differently at the end of an array, by the first share of the largest value.
A running sum, such as that of a rolling window, may drift by the second share of the spread."""


def examine(factor: Factor, frame: Frame, usable: Array, whole: Numbers | Categories) -> None:
    """Notes in the factor whether it lags, and whether it depends on the batch otherwise."""
    program, table, present = compiled(factor.code), whole.table(), usable & ~whole.gaps
    lagging, slack = program.lagging, _slack(table[present][:_LONGEST_PART])
    for rows in _parts(table, present, lagging):
        if not usable[rows].any():
            continue
        try:
            part, _ = factor.evaluate(frame.part(rows), usable[rows], learning=False)
        except (TypeError, ValueError):
            alike = False
        else:
            # A lag has no value at the edge of a part, and is right wherever it has one.
            compared = usable[rows] & ~part.gaps
            if lagging and program.filling and rows.start > 0:
                compared[:-1] = False  # Its edge has values, and may be of any length.
            factor.lags_unseen |= not lagging and bool(
                (part.gaps & usable[rows] & ~whole.gaps[rows]).any()
            )
            alike = not whole.gaps[rows][compared].any() and _same(
                part.table()[compared], table[rows][compared], slack
            )
        if not alike:
            factor.lags_unseen, factor.own_frame = False, _digest(factor, frame)
            return


def require_own_frame(factor: Factor, frame: Frame) -> None:
    if factor.own_frame is None or factor.own_frame == _digest(factor, frame):
        return
    cure = "compute it as a column of the frame first"
    if "std" in factor.code or "var" in factor.code or "scale" in factor.code:
        cure = f"use scale(), which remembers the mean and deviation of the fit, or {cure}"
    elif "mean" in factor.code or "average" in factor.code:
        cure = f"use center(), which remembers the mean that it was fitted with, or {cure}"
    elif "cut" in factor.code:
        cure = f"give pandas.cut the edges of the bins, or {cure}"
    else:
        cure += ", or use a transform that remembers, such as center() or scale()"
    raise ValueError(
        f"{factor.name!r} depends on all the rows that are passed together, so it serves only the "
        f"frame that was fitted; {cure}"
    )


def _parts(table: Array, present: Array, lagging: bool) -> list[slice]:
    """What looks only backwards is the same on the first rows; what looks at nothing, on any."""
    count = len(table)
    length = min(count // 2, _LONGEST_PART)
    parts = [slice(0, length), slice(0, length // 2 + 1)]
    if lagging:
        # What reaches only so far back does not miss the first rows.
        end = min(count, _LONGEST_PART)
        return [*parts, slice(0, end - 1), slice(1, end), slice(end // 4 + 1, end)]
    rows = np.flatnonzero(present)
    if len(rows) == 0:
        return []
    first = table[rows, 0]
    # A rule drawn from all rows, such as a quantile to clip at, shows at the extremes.
    if table.dtype == object:
        ends = list(np.unique(first.astype(str), return_index=True)[1][:_MOST_LEVELS])
    else:
        ends = [first.argmin(), first.argmax()]
    return [
        *parts,
        slice(count - length, count),
        *(slice(i, i + 1) for i in {*rows[ends], rows[-1]}),
    ]


def _slack(values: Array) -> Array | float:
    """For each column, the difference that rounding may make."""
    if values.dtype == object or len(values := values[np.isfinite(values).all(axis=1)]) == 0:
        return 0.0
    ordered = np.sort(values, axis=0)
    spread = ordered[3 * len(ordered) // 4] - ordered[len(ordered) // 4]
    return np.asarray(_ROUNDING * np.abs(values).max(axis=0) + _DRIFT * spread)


def _same(part: Array, whole: Array, slack: Array | float) -> bool:
    if part.shape != whole.shape or object in (part.dtype, whole.dtype):
        return part.shape == whole.shape and bool((part == whole).all())
    slack = slack + _ROUNDING * np.abs(whole)
    return bool(((part == whole) | (np.abs(part - whole) <= slack)).all())


def _digest(factor: Factor, frame: Frame) -> bytes:
    digest = hashlib.sha256(str(frame.rows).encode())
    for name in factor.columns:
        digest.update(pandas.util.hash_pandas_object(frame.values(name), index=False).to_numpy())
    return digest.digest()
