"""Keeps 64-bit integers whole where numpy would round them to floats: beside a gap or a float."""

from __future__ import annotations

from decimal import Decimal
from typing import Any

import numpy as np

from gramfit._gramfit import Columns
from gramfit._input.arrays import as_numbers, has_masks
from gramfit._types import Array

EXACT = 2**53
"""float64 holds every integer below this."""


def narrowest(least: int, most: int) -> Any:
    """int64 or uint64, whichever holds both; None if neither does."""
    if least >= -(2**63) and most < 2**63:
        return np.int64
    return np.uint64 if least >= 0 and most < 2**64 else None


def with_gaps(values: Array, gaps: Array) -> Any:
    """A part of `Columns`: the values, and if any is missing, Arrow's bitmap of the others."""
    return (values, np.packbits(~gaps, bitorder="little")) if gaps.any() else values


def as_exact(value: Any, name: str) -> Any:
    """As `as_numbers`, but `Columns` where no array would hold the values."""
    numbers = as_numbers(value, name)
    if numbers.ndim not in (1, 2) or not _may_be_rounded(value, numbers):
        return numbers
    items = _items(value, numbers)
    if numbers.ndim == 1:
        return Columns([_column(items, numbers, name)], [], len(numbers), 1)
    columns = range(numbers.shape[1])
    parts = [_column(items[:, j], numbers[:, j], f"{name}, column {j},") for j in columns]
    return Columns(parts, [], len(numbers), 2)


def as_exact_array(value: Any, name: str) -> Array:
    """As `as_numbers`, for stacked problems, whose values must all have one type."""
    numbers = as_numbers(value, name)
    if not _may_be_rounded(value, numbers):
        return numbers
    items = _items(value, numbers).ravel()
    part = _column(items, numbers.ravel(), name)
    if isinstance(part, np.ndarray):
        return part.reshape(numbers.shape)
    if (rounded := _first_rounded(items[~np.isnan(numbers.ravel())].tolist())) is not None:
        raise ValueError(
            f"{name} has missing values beside the integer {rounded}, which a stack would round; "
            "subtract an origin first, or use fit_groups"
        )
    return numbers


def exact_column(items: Array, subject: str) -> Any:
    """A part of `Columns`, from a 1-D array."""
    numbers = as_numbers(items, subject)
    return _column(items, numbers, subject) if _may_be_rounded(items, numbers) else numbers


def _may_be_rounded(value: Any, numbers: Array) -> bool:
    if numbers.dtype != np.float64 or getattr(getattr(value, "dtype", 0), "kind", "") == "f":
        return False
    return numbers.size > 0 and bool(np.fmax.reduce(np.abs(numbers), axis=None) >= EXACT)


def _items(value: Any, numbers: Array) -> Array:
    """The values as they were given; masked ones are whatever lies under the mask."""
    if isinstance(value, np.ndarray):
        return np.asarray(value)
    if has_masks(value):
        value = [np.ma.getdata(row).tolist() for row in value]
    return np.array(value, dtype=object).reshape(numbers.shape)


def _column(items: Array, numbers: Array, subject: str) -> Any:
    gaps = np.isnan(numbers)
    if items.dtype != object:
        return with_gaps(items, gaps)
    if not _may_be_rounded(items, numbers):
        return numbers
    present = items[~gaps].tolist()
    rounded = _first_rounded(present)
    if rounded is None and not all(map(_is_integer, present)):
        return numbers
    whole = [int(item) for item in items[np.isfinite(numbers)]]
    if whole == present and (dtype := narrowest(min(whole), max(whole))):
        values = np.zeros(len(items), dtype)
        values[~gaps] = np.array(whole, dtype)
        return with_gaps(values, gaps)
    if rounded is None:
        return numbers
    raise ValueError(
        f"{subject} has the integer {rounded}, which float64 would round, and neither int64 nor "
        "uint64 holds all its values; subtract an origin first, or convert it to floats yourself"
    )


def _first_rounded(items: list[Any]) -> int | None:
    integers = (int(item) for item in items if _is_integer(item))
    return next((number for number in integers if float(number) != number), None)


def _is_integer(item: Any) -> bool:
    if isinstance(item, Decimal):
        return item.is_finite() and item.as_tuple().exponent == 0
    return isinstance(item, int | np.integer)
