"""Columns of text as a number for each row."""

from __future__ import annotations

import sys
from typing import Any, NamedTuple

import numpy as np

from gramfit import _gramfit
from gramfit._input.arrays import package_of
from gramfit._types import Array


class Texts(NamedTuple):
    codes: Array
    """Each row's place in `distinct`, or -1 if it is missing."""
    distinct: list[str]
    """In their order."""
    rows: Array
    """The first that has each."""


def numbered_texts(column: Any) -> Texts | None:
    """Of an array of objects, a series or a chunked array. None unless it holds only text."""
    library, found = package_of(column), None
    storage = getattr(getattr(column, "dtype", None), "storage", "")
    if library == "pandas" and storage.startswith("pyarrow"):
        return numbered_texts(column.array.__arrow_array__())
    if library == "pandas" and (storage == "python" or column.dtype == object):
        return numbered_texts(np.asarray(column.array))
    if library == "numpy" and type(column) is np.ndarray:
        found = _gramfit.number_objects(column, getattr(sys.modules.get("pandas"), "NA", None))
    elif (library == "polars" and str(column.dtype) == "String") or (
        library == "pyarrow" and str(column.type) in ("string", "large_string")
    ):
        found = _gramfit.number_arrow_texts(column)
    return Texts(*found) if found and found[1] else None
