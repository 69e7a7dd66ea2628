"""The times of rows, and spans of them, in one unit that the extension can count."""

from __future__ import annotations

import datetime
import math
import re
from decimal import Decimal
from fractions import Fraction
from numbers import Real
from typing import Any

import numpy as np

from gramfit._input.arrays import as_real, package_of
from gramfit._input.inputs import is_frame
from gramfit._input.key_values import ATTOSECONDS, comparable
from gramfit._input.keys import Keys
from gramfit._types import Array, Data

_SPAN = re.compile(r"\s*(\d+(?:\.\d*)?)\s*(ns|us|ms|s|min|h|[dDwW])\s*")
_UNITS = {"min": "m", "d": "D", "w": "W"}
_LONGEST = 2**63 - 1


class Times(Keys):
    """Keys whose `codes` are the stamps themselves, as int64 or float64."""

    tick: int | None = None
    """For dates and durations, the attoseconds in one unit."""

    def __init__(self, value: Data) -> None:
        plain = _plain(value)
        if plain is not None and plain.dtype.kind == "f" and not np.isnan(plain).any():
            super().__init__(np.empty(0, np.int64), "times")
            self.codes = np.require(plain, np.float64, ["C", "A"])
        else:
            super().__init__(value if plain is None else plain, "times")
            self._count()
        self.given = value

    def span(self, value: Any, name: str) -> Fraction | float:
        """A length of time, in the unit of the stamps."""
        is_duration = isinstance(value, str | datetime.timedelta | np.timedelta64)
        if is_duration and self.tick is None:
            raise TypeError(f"{name} is {value!r}, but times holds numbers; give it in their unit")
        if self.tick is None:
            span: Any = int(value) if isinstance(value, int | np.integer) else as_real(value, name)
        elif is_duration:
            span = _attoseconds(value, name) / Fraction(self.tick)
        else:
            raise TypeError(
                f'{name} is {value!r}, but times holds dates; give a timedelta or text like "30D"'
            )
        if not span > 0:
            raise ValueError(f"{name} is {value}; it must be positive")
        return span  # type: ignore[no-any-return]

    def window(self, value: Any) -> float:
        span = self.span(value, "window")
        return float(span) if self.codes.dtype.kind == "f" else math.ceil(min(span, _LONGEST))

    def _count(self) -> None:
        """Replaces numbered keys by their values, and sets the `tick`."""
        values = self.values(self.codes[:0]) if self.distinct is None else self.distinct
        if values.dtype == object and len(values):
            values = _from_objects(values)
        if values.dtype.kind not in "fiuMm":
            raise TypeError("times must hold dates, times, durations or numbers; parse any text")
        if values.dtype.kind in "Mm":
            unit, step = np.datetime_data(values.dtype)
            if unit not in ATTOSECONDS:
                raise TypeError(f"times is in the unit {unit!r}, of no fixed length; use days")
            self.tick = step * ATTOSECONDS[unit]
        if self.distinct is None or len(values) == 0:
            return
        if values.dtype.kind == "u":
            values = values - values[0]
        stamps = values.astype(np.float64 if values.dtype.kind == "f" else np.int64)
        self.codes = stamps[self.codes]


def _plain(value: Data) -> Array | None:
    """Floats and dates as an array, which spares numbering them."""
    if is_frame(value):
        from gramfit._input.frames import columns_of
        from gramfit._input.series import exact_values

        found = columns_of(value, "times")
        if found is None or len(found[1]) != 1:
            return None
        column = found[1][0]
        kind = str(column.type if package_of(column) == "pyarrow" else column.dtype).lower()
        if not kind.startswith(("float", "double", "datetime", "timestamp")) or _has_nulls(column):
            return None
        return exact_values(column)
    return value if type(value) is np.ndarray and value.ndim == 1 else None


def _has_nulls(column: Any) -> bool:
    nulls = column.hasnans if package_of(column) == "pandas" else column.null_count
    return bool(nulls() if callable(nulls) else nulls)


def _from_objects(items: Array) -> Array:
    """Of sorted keys. Dates count from the first, in the largest unit that will do."""
    exact = comparable(items, items)
    if not all(isinstance(item, tuple) and item[0] in ("M", "m") for item in exact):
        if all(type(item) is int for item in exact) and exact[-1] - exact[0] <= _LONGEST:
            return np.array([item - exact[0] for item in exact])
        return (
            items.astype(np.float64)
            if all(isinstance(item, Real | Decimal) for item in exact)
            else items
        )
    counts = [count - exact[0][1] for _, count in exact]
    common = math.gcd(*counts)
    unit = max(
        (u for u, size in ATTOSECONDS.items() if common % size == 0), key=ATTOSECONDS.__getitem__
    )
    return np.array([count // ATTOSECONDS[unit] for count in counts], f"m8[{unit}]")


def _attoseconds(value: Any, name: str) -> Fraction:
    if not isinstance(value, str):
        ((measure, count),) = comparable(np.array([value], object), np.empty(0))
        if measure == "m":
            return Fraction(count)
    elif match := _SPAN.fullmatch(value):
        return Fraction(match[1]) * int(ATTOSECONDS[_UNITS.get(match[2], match[2])])
    raise ValueError(
        f'{name} is {value!r}, which is no fixed length of time; write it as "30D", in W, D, h, '
        "min, s, ms, us or ns"
    )
