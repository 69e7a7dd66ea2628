"""Names for the types that recur."""

from __future__ import annotations

from typing import Any, Literal, TypeAlias

import numpy as np

Array: TypeAlias = np.ndarray[Any, np.dtype[Any]]
Data: TypeAlias = Any
"""An array, a nested list, or a series or data frame of pandas, Polars or PyArrow."""
PerTarget: TypeAlias = Any
"""A float if y was one-dimensional, else an array with a value for each target."""
Missing: TypeAlias = Literal["raise", "drop"]
Rows: TypeAlias = tuple[Any, Any, Any, Any, bool, int]
"""What the extension reads: X, y, weights, counts, whether to drop, and the threads."""
