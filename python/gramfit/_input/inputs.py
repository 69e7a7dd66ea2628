"""Checks the arguments that every call shares and prepares them for the extension."""

from __future__ import annotations

import sys
from typing import Any

from numpy import ndarray

from gramfit._gramfit import Columns
from gramfit._input.arrays import READABLE, as_count, is_sparse, package_of, same_labels
from gramfit._input.columns import as_columns
from gramfit._input.integers import as_exact
from gramfit._input.sparse import sparse_columns
from gramfit._types import Data, Inputs

_new_tuple = tuple.__new__
"""A named tuple's own constructor takes 150 ns, and a small call about 1 µs."""


def prepare(
    X: Data,
    y: Data = None,
    weights: Data = None,
    counts: Data = None,
    missing: str = "raise",
    threads: int | None = None,
    columns: tuple[str, ...] = (),
    targets: tuple[str, ...] = (),
) -> Inputs:
    """`columns` and `targets` name those to take from X and y, where they are data frames."""
    if missing != "raise" and missing != "drop":
        raise ValueError(f'missing must be "raise" or "drop", not {missing!r}')
    limit = 0 if threads is None else thread_limit(threads)
    for value in (X, y) if weights is counts is None else (X, y, weights, counts):
        if value is not None and (type(value) is not ndarray or value.dtype.char not in READABLE):
            break
    else:
        if X is not None:
            return _new_tuple(Inputs, (X, y, weights, counts, missing == "drop", limit, ()))
    check_indexes(X=X, y=y, weights=weights, counts=counts)
    return Inputs(
        readable(X, "X", columns),
        None if y is None else readable(y, "y", targets if len(targets) > 1 else ()),
        None if weights is None else readable(weights, "weights"),
        None if counts is None else readable(counts, "counts"),
        missing == "drop",
        limit,
    )


def thread_limit(threads: int | None) -> int:
    return 0 if threads is None else min(as_count(threads, "threads", 1), 1 << 16)


def is_frame(value: Any) -> bool:
    """Whether this may be a frame or a series, without importing a library to ask."""
    library = package_of(value)
    return library not in ("numpy", "builtins", "scipy")


def readable(value: Data, name: str, columns: tuple[str, ...] = ()) -> Any:
    if type(value) is Columns:
        return value
    if is_frame(value):
        return as_columns(value, name, columns)
    if is_sparse(value):
        return sparse_columns(value, name)
    return as_exact(value, name)


def pandas_index(value: Any) -> Any:
    pandas = value is not None and sys.modules.get("pandas")
    return value.index if pandas and isinstance(value, (pandas.DataFrame, pandas.Series)) else None


def check_indexes(**arguments: Data) -> None:
    """Rows are paired by position, which would betray pandas objects whose indexes differ."""
    if "pandas" not in sys.modules:
        return
    first = None
    for name, value in arguments.items():
        index = pandas_index(value)
        if index is None:
            continue
        first = first or (name, index)
        if len(index) == len(first[1]) and not same_labels(index, first[1]):
            raise ValueError(
                f"the indexes of {first[0]} and {name} differ, so their rows may not belong "
                f"together; align them, or pass {name}.to_numpy() to pair rows by position"
            )
