"""Encoded columns as the arguments of a call."""

from __future__ import annotations

from collections.abc import Mapping
from contextlib import suppress
from typing import Any

import numpy as np

from gramfit._formula import arithmetic
from gramfit._formula.coded import CodedColumn
from gramfit._formula.design import Encoded
from gramfit._formula.frame import Frame
from gramfit._formula.libraries import pandas
from gramfit._gramfit import Columns
from gramfit._input.columns import from_series
from gramfit._input.frames import numbers_of
from gramfit._input.inputs import pandas_index
from gramfit._input.integers import narrowest, with_gaps
from gramfit._types import Array


def predictors(encoded: Encoded, frame: Frame) -> Columns:
    """Missing rows are not marked: the response has their gaps."""
    return _columns(encoded.X, frame.rows, 2)


def response(encoded: Encoded, frame: Frame) -> Columns:
    y = {
        name: column
        if encoded.missing is None
        else _blanked(_array(column, name, frame), encoded.missing)
        for name, column in encoded.y.items()
    }
    return _columns(y, frame.rows, 1 if len(y) == 1 else 2)


def as_pandas(encoded: Encoded, frame: Frame) -> tuple[Any, Any]:
    """X and y, for people and for calls that are not gramfit's. A missing row is NaN throughout."""

    def table(columns: Mapping[str, Any]) -> Any:
        arrays = {name: _array(column, name, frame) for name, column in columns.items()}
        shown = {name: _shown(_blanked(array, encoded.missing)) for name, array in arrays.items()}
        index = pandas_index(frame.data)
        return pandas.DataFrame(shown, pandas.RangeIndex(frame.rows) if index is None else index)

    y = table(encoded.y)
    return table(encoded.X), y.iloc[:, 0] if y.shape[1] == 1 else y


def _columns(columns: Mapping[str, Any], rows: int, ndim: int) -> Columns:
    with suppress(TypeError):
        return from_series(columns, rows, ndim)
    return Columns(
        [_part(name, column) for name, column in columns.items()], list(columns), rows, ndim
    )


def _part(name: str, column: Any) -> Any:
    if isinstance(column, CodedColumn):
        return column.term.sparse, column.place
    if not isinstance(column, np.ndarray):
        return numbers_of(column, f"column {name!r}")
    integers = _integers(column)
    return with_gaps(*integers) if integers else arithmetic.as_floats(column)


def _shown(column: Array) -> Any:
    if integers := _integers(column):
        return pandas.arrays.IntegerArray(*integers) if integers[1].any() else integers[0]
    return column.astype(np.float64)


def _integers(column: Array) -> tuple[Array, Array] | None:
    """A long column's values and gaps, if a 64-bit type holds it."""
    if column.dtype != object:
        return None
    gaps = column != column
    filled = np.where(gaps, 0, column)
    dtype = narrowest(filled.min(initial=0), filled.max(initial=0))
    return (filled.astype(dtype), gaps) if dtype else None


def _array(column: Any, name: str, frame: Frame) -> Array:
    if isinstance(column, CodedColumn):
        return column.values()
    return column if isinstance(column, np.ndarray) else np.asarray(frame.values(name))


def _blanked(column: Array, missing: Array | None) -> Array:
    return column if missing is None else np.where(missing, np.nan, column)
