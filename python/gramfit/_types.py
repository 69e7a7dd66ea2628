"""Names for the types that recur."""

from __future__ import annotations

from typing import Any, Literal, NamedTuple, TypeAlias

import numpy as np

Array: TypeAlias = np.ndarray[Any, np.dtype[Any]]
Data: TypeAlias = Any
"""An array, a nested list, or a series or data frame of pandas, Polars or PyArrow."""
PerTarget: TypeAlias = Any
"""A float if y was one-dimensional, else an array with a value for each target."""
Span: TypeAlias = Any
"""A count of rows, a number in the unit of the times, a timedelta, or text such as "30D"."""

Missing: TypeAlias = Literal["raise", "drop"]


class Inputs(NamedTuple):
    """What the extension reads: each array is one of numpy's or a `Columns`."""

    X: Any
    y: Any = None
    weights: Any = None
    counts: Any = None
    drop: bool = False
    """Whether to skip rows with a gap."""
    threads: int = 0
    """0 for the default."""
    absorb: tuple[Array, ...] = ()
    """For each absorbed factor, an int64 key for each row."""
