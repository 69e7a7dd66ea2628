"""What a factor evaluates to: columns of numbers, or a category for each row."""

from __future__ import annotations

import datetime
import itertools
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from decimal import Decimal
from functools import cached_property
from typing import Any

import numpy as np

from gramfit._formula.libraries import pandas
from gramfit._input.texts import Texts, numbered_texts
from gramfit._types import Array

MISSING, UNSEEN = -1, -2
"""The codes of rows that have no level."""
_LOT = 1 << 15


@dataclass
class Numbers:
    columns: dict[str, Array]
    """By what follows the factor's name in the column's: nothing, if there is just one."""
    gaps: Array
    redundant: str | None = None
    """If the columns add up to 1, the one to leave out beside an intercept."""

    def table(self) -> Array:
        return np.column_stack([*self.columns.values(), np.zeros(len(self.gaps))]).astype(float)


@dataclass
class Categories:
    places: Array
    """For each row, the position of its value in `distinct`, or `MISSING`."""
    distinct: list[Any]
    ordered: bool
    """Whether `distinct` is in an order that the user gave."""
    contrasts: Any = None
    levels: Sequence[Any] | None = None
    spans_intercept: bool = True

    @staticmethod
    def of(values: Any) -> Categories:
        if not isinstance(values, pandas.Series):
            values = pandas.Series(values, dtype=object if isinstance(values, list) else None)
        dtype = values.dtype
        if texts := numbered_texts(values):
            return Categories.of_texts(texts)
        if ordered := isinstance(dtype, pandas.CategoricalDtype):
            places, distinct = values.array.codes, dtype.categories.tolist()
        elif dtype == np.dtype(object) or getattr(dtype, "storage", "") == "python":
            places, distinct = _factorize_objects(values.to_numpy(object))
        else:
            places, found = values.array.factorize()
            distinct = pandas.Index(found).tolist()
        if gaps := [j for j, value in enumerate(distinct) if _is_gap(value)]:
            places = np.where(np.isin(places, gaps), MISSING, places)
        return Categories(places, list(map(_canonical, distinct)), ordered)

    @staticmethod
    def of_texts(texts: Texts) -> Categories:
        return Categories(texts.codes, texts.distinct, ordered=False)

    @cached_property
    def gaps(self) -> Array:
        return self.places < 0

    def table(self) -> Array:
        return np.fromiter([*self.distinct, None], object)[self.places, None]

    def levels_among(self, rows: Array) -> list[Any]:
        if self.levels is not None:
            return list(map(_canonical, self.levels))
        seen = np.zeros(len(self.distinct) + 1, bool)
        for start in range(0, len(rows), _LOT):  # Mostly the first rows show them all.
            seen[self.places[start : start + _LOT][rows[start : start + _LOT]]] = True
            if seen[:-1].all():
                break
        found = list(dict.fromkeys(self.distinct[j] for j in np.flatnonzero(seen[:-1])))
        return found if self.ordered else sorted(found, key=lambda v: (isinstance(v, str), v))

    def codes(self, levels: Sequence[Any]) -> Array:
        """Values match by equality, so True, 1 and 1.0 are one level."""
        numbers = {_canonical(level): code for code, level in enumerate(levels)}
        codes = np.array([*(numbers.get(v, UNSEEN) for v in self.distinct), MISSING], np.int32)
        if np.array_equal(codes[:-1], np.arange(len(self.distinct))):
            return self.places.astype(np.int32, copy=False)
        return np.asarray(codes[self.places])


def _factorize_objects(values: Array) -> tuple[Array, list[Any]]:
    """pandas would read a text only as far as its first zero byte."""
    numbers: dict[Any, int] = defaultdict(itertools.count().__next__)
    return np.fromiter(map(numbers.__getitem__, values.tolist()), np.int64, len(values)), [*numbers]


def _is_gap(value: Any) -> bool:
    return value is None or value is pandas.NA or value != value


def _canonical(value: Any) -> Any:
    """The one form of a value that different types may hold."""
    if isinstance(value, str) or _is_gap(value):
        return str(value) if type(value) is np.str_ else value
    if isinstance(value, datetime.date | np.datetime64):
        return pandas.Timestamp(value)
    if isinstance(value, np.timedelta64):
        return pandas.Timedelta(value)
    if isinstance(value, np.generic):
        value = value.item()
    if isinstance(value, float | Decimal):
        return int(value) if np.isfinite(float(value)) and value == int(value) else float(value)
    return value
