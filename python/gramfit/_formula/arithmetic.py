"""The arithmetic of numbers, whatever their storage.

Numbers are float64, which holds every integer below 2^53 and never wraps. A column with a larger
integer is *long*: an array of Python's integers, with NaN for its gaps.
"""

from __future__ import annotations

import operator
from collections.abc import Callable
from typing import Any

import numpy as np

from gramfit._formula.libraries import pandas
from gramfit._input.integers import EXACT

OPERATORS: dict[str, Callable[..., Any]] = {
    "Add": operator.add, "Sub": operator.sub, "Mult": operator.mul, "Div": operator.truediv,
    "FloorDiv": operator.floordiv, "Mod": operator.mod, "Pow": operator.pow,
    "MatMult": operator.matmul, "USub": operator.neg, "UAdd": operator.pos, "Not": operator.not_,
    "BitAnd": operator.and_, "BitOr": operator.or_, "BitXor": operator.xor,
    "LShift": operator.lshift, "RShift": operator.rshift, "Invert": operator.invert,
    "Eq": operator.eq, "NotEq": operator.ne, "Lt": operator.lt, "LtE": operator.le,
    "Gt": operator.gt, "GtE": operator.ge,
}  # fmt: skip
"""By the names that Python's syntax tree gives them."""

_GROWING = {"Add", "Sub", "Mult", "Pow"}
_WHOLE = _GROWING | {"FloorDiv", "Mod", "USub", "UAdd"}
"""These take whole numbers to whole numbers."""
_BITWISE = {"BitAnd", "BitOr", "BitXor", "LShift", "RShift", "Invert"}
_NUMBERS = {"integer", "floating", "mixed-integer-float", "decimal", "boolean"}
"""What pandas calls objects that are numbers."""


def operate(name: str, *operands: Any) -> Any:
    function = OPERATORS[name]
    if not any(map(_is_array, operands)):
        return function(*map(widened, operands))
    if name in _BITWISE:
        return _bitwise(name, [widened(value, booleans=False) for value in operands])
    values = [widened(value) for value in operands]
    if name in _WHOLE and any(map(is_long, values)) and all(map(_is_whole, values)):
        return widened(function(*map(_as_long, values)))
    result = function(*map(as_floats, values))
    if name in _GROWING and _kind(result) == "f" and EXACT <= _peak(result) <= 2.0**64:
        return widened(function(*map(_as_long, values))) if all(map(_is_whole, values)) else result
    return result


def widened(value: Any, booleans: bool = True) -> Any:
    """Numbers as float64, or long. Unless `booleans`, those without gaps stay as they are."""
    if isinstance(value, np.integer | np.floating | np.bool_) and _kind(value) != "m":
        return value.item()
    if not _is_array(value):
        return value
    kind = _kind(value)
    if not isinstance(value.dtype, np.dtype):
        if kind not in "fiub":
            return value
        whole = kind == "b" and not value.hasnans
        return widened(
            _like(
                value,
                value.to_numpy(bool if whole else object, na_value=False if whole else np.nan),
            ),
            booleans,
        )
    array = np.asarray(value)
    if array.dtype == np.float64 or kind not in "fiubO" or (kind == "b" and not booleans):
        return value
    if kind == "O":
        gaps = pandas.isna(array)
        content = pandas.api.types.infer_dtype(array[~gaps])
        if content not in _NUMBERS and not gaps.all():
            return value
        if content == "boolean" and not booleans and not gaps.any():
            return _like(value, array.astype(bool))
        array = np.where(gaps, np.nan, array)
    floats = array.astype(np.float64)
    if kind in "fb" or _peak(floats) < EXACT:
        return _like(value, floats)
    if kind != "O":
        return _like(value, array.astype(object))
    whole = np.isfinite(floats[~gaps]).all() and (array[~gaps] // 1 == array[~gaps]).all()
    return _like(value, _integers(array, ~gaps) if whole else floats)


def is_long(value: Any) -> bool:
    """For a value that has been widened."""
    if isinstance(value, int):
        return abs(value) >= EXACT
    return _kind(value) == "O" and pandas.api.types.infer_dtype(np.ravel(value), skipna=True) in (
        "integer",
        "integer-na",
    )


def as_floats(value: Any) -> Any:
    if not is_long(value):
        return value
    return (
        float(value)
        if isinstance(value, int)
        else _like(value, np.asarray(value).astype(np.float64))
    )


def as_integers(value: Any) -> Any:
    """A column of whole floats without gaps, as int64."""
    whole = _is_array(value) and _kind(value) == "f" and _is_whole(value)
    return (
        value.astype(np.int64)
        if whole and _peak(value) < EXACT and not np.isnan(value).any()
        else value
    )


def whole_as_integers(column: Any, each: bool) -> Any:
    """Python's integers in place of whole floats: `each` of them, or else only if all are."""
    array = np.asarray(column)
    whole = np.isfinite(array) & (np.floor(array) == array)
    if not (each or _is_whole(column)):
        return column
    return _like(column, np.where(whole, _integers(array, whole), array))


def _bitwise(name: str, values: list[Any]) -> Any:
    """Truth values may have become floats, to hold a gap."""
    function = OPERATORS[name]
    if all(isinstance(value, bool) or _kind(value) == "b" for value in values):
        return function(*values)
    if not all(map(_is_whole, values)):
        raise TypeError("the operators &, |, ^ and ~ need truth values or integers; a power is **")
    gaps = sum(as_floats(value) * 0.0 for value in values)
    filled = [_as_long(value, gap=0) for value in values]
    if name in ("Invert", "BitXor") and not all(np.isin(value, (0, 1)).all() for value in filled):
        raise TypeError("the operators ^ and ~ need truth values; a power is **")
    if name == "Invert":
        return 1 - values[0]
    return operate("Add", function(*filled), gaps)


def _is_whole(value: Any) -> bool:
    if isinstance(value, int | float):
        return isinstance(value, int) or value.is_integer()
    if _kind(value) != "f":
        return _kind(value) == "b" or is_long(value)
    array = np.asarray(value)
    return not ((np.floor(array) < array) | np.isinf(array)).any()


def _as_long(value: Any, gap: float = np.nan) -> Any:
    if not _is_array(value):
        return int(value)
    array = np.asarray(value)
    return _like(value, _integers(array, array == array, gap))


def _integers(array: Any, present: Any, gap: float = np.nan) -> Any:
    result = np.full(array.shape, gap, object)
    result[present] = np.frompyfunc(int, 1, 1)(array[present])
    return result


def _peak(value: Any) -> float:
    array = np.asarray(value)
    return float(
        max(np.fmax.reduce(array, None, initial=0), -np.fmin.reduce(array, None, initial=0))
    )


def _is_array(value: Any) -> bool:
    return isinstance(value, pandas.Series | np.ndarray)


def _kind(value: Any) -> str:
    return str(getattr(getattr(value, "dtype", None), "kind", "-"))


def _like(model: Any, array: Any) -> Any:
    if isinstance(model, pandas.Series):
        return pandas.Series(array, model.index, array.dtype, copy=False)
    return array
