"""Turns array-like input into arrays that the extension reads in place, or says why it cannot."""

from __future__ import annotations

import operator
import sys
from typing import Any

import numpy as np

from gramfit._types import Array

READABLE = frozenset("dfbhilqBHILQ?")
"""The dtype characters that need no conversion."""

_ADVICE = {
    "text": "convert it to numbers, or encode categories with fit_formula",
    "categories": "encode them with fit_formula, or as columns of 0 and 1",
    "dates": "convert them to numbers, such as days since a chosen date",
    "complex numbers": "fit the real and imaginary parts as separate columns",
}
_KINDS = {"U": "text", "S": "text", "T": "text", "M": "dates", "m": "dates", "c": "complex numbers"}


class NotNumericError(TypeError, ValueError):
    """Input holds something other than real numbers."""


def not_numeric(subject: str, content: str, detail: str = "") -> NotNumericError:
    advice = _ADVICE.get(content, "convert it to real numbers")
    return NotNumericError(f"{subject} holds {content}{detail}; {advice}")


def as_numbers(value: Any, name: str) -> Array:
    """An array of real numbers, with NaN for what is missing or masked."""
    if type(value) is np.ndarray and value.dtype.char in READABLE:
        return value
    if isinstance(value, str):
        raise NotNumericError(f"{name} is the text {value!r}; pass the numbers themselves")
    if is_sparse(value):
        raise NotNumericError(f"{name} is a sparse matrix; here, pass {name}.toarray()")
    if has_masks(value):
        masked = np.ma.asarray(value)
        if not np.ma.is_masked(masked):
            return as_numbers(masked.data, name)
        filled = as_numbers(masked.filled(0), name)
        return np.where(masked.mask, np.float32("nan"), filled)
    try:
        array = np.asarray(value)
    except ValueError as error:
        raise ValueError(f"{name} is not rectangular: its rows differ in length") from error
    kind = array.dtype.kind
    if array.dtype.char in READABLE:
        return array
    if kind == "f":
        return array.astype(np.float32 if array.itemsize < 4 else np.float64)
    if kind == "O" and array.ndim > 0:
        try:
            return _from_objects(array, name)
        except OverflowError:
            raise ValueError(f"{name} has a number too large for float64; rescale it") from None
    if kind == "O":
        raise NotNumericError(f"{name} is a {type(value).__name__}; pass an array or a data frame")
    raise not_numeric(name, _KINDS.get(kind, "records"), f" (dtype {array.dtype})")


def package_of(value: Any) -> str:
    """The library that a value comes from, found without importing any."""
    return type(value).__module__.partition(".")[0]


def is_sparse(value: Any) -> bool:
    sparse = sys.modules.get("scipy.sparse")
    return bool(sparse and sparse.issparse(value))


def is_missing(item: Any) -> bool:
    """Whether a Python object stands for a missing value."""
    if item is None or type(item).__name__ in ("NAType", "MaskedConstant"):
        return True
    return bool(item != item)


def same_labels(a: Any, b: Any) -> bool:
    """Whether two pandas indexes have equal labels in the same order, in whatever types."""
    if a.equals(b):
        return True
    if len(a) != len(b) or a.nlevels != b.nlevels:
        return False
    if a.nlevels > 1:
        return all(same_labels(*(i.get_level_values(n) for i in (a, b))) for n in range(a.nlevels))
    if a.dtype == b.dtype and a.dtype != "category":
        return False
    gaps = a.isna()
    if not np.array_equal(gaps, b.isna()):
        return False
    first, second = a[~gaps], b[~gaps]
    if a.dtype.kind == b.dtype.kind == "i":
        return np.array_equal(first.to_numpy(np.int64), second.to_numpy(np.int64))
    return bool(first.tolist() == second.tolist())


def as_count(value: Any, name: str, least: int) -> int:
    try:
        number = operator.index(value)
    except TypeError:
        raise TypeError(f"{name} must be an integer, not {value!r}") from None
    if number < least or isinstance(value, bool):
        raise ValueError(f"{name} is {value}; it must be an integer of at least {least}")
    return min(number, sys.maxsize)


def as_real(value: Any, name: str) -> float | None:
    if value is not None and not isinstance(value, int | float | np.integer | np.floating):
        raise TypeError(f"{name} must be a number, not {value!r}")
    return None if value is None else float(value)


def frozen(array: Array) -> Array:
    array.flags.writeable = False
    return array


def has_masks(value: Any) -> bool:
    module = sys.modules.get("numpy.ma")
    if module is None:
        return False
    types = set(map(type, value)) if isinstance(value, list | tuple) else {type(value)}
    return any(issubclass(kind, module.MaskedArray) for kind in types)


def _from_objects(array: Array, name: str) -> Array:
    if all(issubclass(kind, int | float) for kind in set(map(type, array.flat))):
        return array.astype(np.float64)
    numbers = np.empty(array.shape)
    for index, item in np.ndenumerate(array):
        numeric = hasattr(item, "__float__") and not isinstance(
            item, str | bytes | np.ndarray | np.complexfloating | np.datetime64 | np.timedelta64
        )
        if numeric or (not isinstance(item, np.ndarray) and is_missing(item)):
            numbers[index] = np.nan if is_missing(item) else item
            continue
        content = "text" if isinstance(item, str | bytes) else f"a {type(item).__name__}"
        place = f"row {index[0]}" + (f", column {index[1]}" if len(index) > 1 else "")
        raise not_numeric(name, content, f" ({item!r} at {place})")
    return numbers
