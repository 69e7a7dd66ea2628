"""Runs the code of one factor on a frame. Its operators and calls come back here."""

from __future__ import annotations

import inspect
from dataclasses import replace
from typing import Any

import numpy as np

from gramfit._arrays import not_numeric
from gramfit._formula import arithmetic, quoting, transforms
from gramfit._formula.frame import ROW, Frame, gaps_in
from gramfit._formula.libraries import pandas
from gramfit._formula.values import MISSING, Categories, Numbers
from gramfit._types import Array

_UFUNCS = {
    np.add: "Add", np.subtract: "Sub", np.multiply: "Mult", np.power: "Pow", np.mod: "Mod",
    np.floor_divide: "FloorDiv", np.negative: "USub", np.invert: "Invert",
    np.bitwise_and: "BitAnd", np.bitwise_or: "BitOr", np.bitwise_xor: "BitXor",
}  # fmt: skip
"""These mean an operator."""


class Evaluation:
    def __init__(self, frame: Frame, usable: Array, state: dict[str, Any], learning: bool) -> None:
        """Stateful transforms read `state`, or if `learning` fill it from the `usable` rows."""
        self._frame, self._usable, self._state, self._learning = frame, usable, state, learning
        self._gaps = np.zeros(frame.rows, bool)
        self.opaque = False
        """Whether a function was called that may look at other rows."""

    def operate(self, name: str, *operands: Any) -> Any:
        return arithmetic.operate(name, *operands)

    def compare(self, name: str, moved: bool, *sides: Any) -> Any:
        """A gap compares as False, which must not pass for a value."""
        result = arithmetic.OPERATORS[name](*map(arithmetic.widened, sides))
        if not self._is_column(result):
            return result
        gaps = self._gaps_among(sides)
        if moved:
            return result.where(~gaps) if gaps.any() else result
        self._gaps |= gaps
        return result

    def call(self, source: str, function: Any, /, *arguments: Any, **keywords: Any) -> Any:
        if function is not transforms.categories:
            arguments = tuple(arithmetic.widened(value, booleans=False) for value in arguments)
        if getattr(function, "__is_stateful_transform__", False):
            result = self._stateful(source, function, *arguments, **keywords)
        elif isinstance(function, np.ufunc) or function is transforms.exp10:
            if function in _UFUNCS and not keywords:
                return self.operate(_UFUNCS[function], *arguments)
            numbers = [arithmetic.as_floats(arithmetic.widened(value)) for value in arguments]
            result = function(*numbers, **keywords)
        elif function is np.where and len(arguments) == 3:
            self._gaps |= self._gaps_among(arguments[:1])
            result = function(*arguments)
        elif any(function is known for known in transforms.ROW_BY_ROW):
            result = function(*map(self._in_order, arguments), **keywords)
        else:
            result = self._call_opaque(function, arguments, keywords)
        if type(result) is np.ndarray and result.shape == (self._frame.rows,):
            result = pandas.Series(result, self._frame.index, copy=False)
        return (
            arithmetic.widened(result, booleans=False)
            if isinstance(result, pandas.Series)
            else result
        )

    def finish(self, result: Any, name: str) -> Numbers | Categories:
        """What the code returned, as the values of a factor."""
        about = getattr(result, "__formulaic_metadata__", None)
        result = result.__wrapped__ if about else result
        if about and about.encoder:
            raise ValueError("it brings an encoder of its own; return numbers, or use C()")
        if about and about.kind.value == "categorical" and not about.encoded:
            result = Categories.of(result)
        if isinstance(result, np.ndarray) and result.ndim == 2:
            fields = (about and about.column_names) or range(result.shape[1])
            result = dict(zip(fields, result.T, strict=True))
        if isinstance(result, dict | pandas.DataFrame):
            columns = {
                f"[{key}]": self._numbers(self._column(v), name) for key, v in result.items()
            }
            redundant = f"[{about.drop_field}]" if about and about.spans_intercept else None
        else:
            if not isinstance(result, Categories):
                result = self._column(result)
                if _holds_categories(result):
                    result = Categories.of(result)
            if isinstance(result, Categories):
                self._require_rows(len(result.places))
                return replace(result, places=np.where(self._gaps, MISSING, result.places))
            columns, redundant = {"": self._numbers(result, name)}, None
        for column in columns.values():
            self._gaps |= column != column
        return Numbers(columns, self._gaps, redundant)

    def _call_opaque(self, function: Any, arguments: tuple[Any, ...], keywords: Any) -> Any:
        self.opaque = True
        own = [value.copy() if isinstance(value, pandas.Series) else value for value in arguments]
        try:
            return function(*own, **keywords)
        except TypeError:
            if not any(map(arithmetic.is_long, arguments)):
                raise
        # Logarithms and the like do not take Python's integers.
        return function(*map(arithmetic.as_floats, arguments), **keywords)

    def _stateful(
        self, source: str, function: Any, data: Any, /, *rest: Any, **keywords: Any
    ) -> Any:
        data = arithmetic.widened(self._in_order(data))
        if np.shape(data)[:1] != (self._frame.rows,):
            raise ValueError(f"{quoting.restore(source)} needs a column, or an array of columns")
        present = ~_any_in_row(pandas.isna(data))
        usable = present & self._usable
        learning = self._learning and source not in self._state
        state = self._state.setdefault(source, {}) if learning else self._state.get(source, {})
        if (
            learning
            and arithmetic.is_long(data)
            and usable.any()
            and _centres(function, rest, keywords)
        ):
            state["origin"] = np.asarray(data)[usable][0]
        if "origin" in state:
            data = arithmetic.operate("Sub", data, state["origin"])
        data = arithmetic.as_floats(data)
        if np.asarray(data).dtype.kind == "f":
            endless = _any_in_row(np.isinf(np.asarray(data))) & usable
            if endless.any():
                raise ValueError(f"its argument is infinite at row {endless.argmax()}")

        def apply(rows: Array) -> Any:
            result = function(data if rows.all() else data[rows], *rest, _state=state, **keywords)
            return result if rows.all() else _spread(result, rows)

        if learning:
            learned = apply(usable)
        if np.array_equal(usable, present):
            return learned if learning else apply(usable)
        try:
            return apply(present)  # A lag may read a row that takes no part.
        except ValueError:
            return apply(usable)  # Such a row may lie outside a spline's bounds.

    def _is_column(self, value: Any) -> bool:
        return (isinstance(value, pandas.Series) and value.index is self._frame.index) or (
            isinstance(value, pandas.Series)
            and value.index.name == ROW
            and value.index.equals(self._frame.index)
        )

    def _gaps_among(self, values: tuple[Any, ...]) -> Array:
        gaps = np.zeros(self._frame.rows, bool)
        for value in filter(self._is_column, values):
            gaps |= gaps_in(value)
        return gaps

    def _in_order(self, value: Any) -> Any:
        """pandas returns some results sorted, filtered or by group, labelled with their rows."""
        if not isinstance(value, pandas.Series) or self._is_column(value):
            return value
        if value.index.names[-1] != ROW:
            return value
        return value.set_axis(value.index.get_level_values(-1)).reindex(self._frame.index)

    def _column(self, value: Any) -> Any:
        if isinstance(value, int | float | np.number | np.bool_):
            value = np.full(self._frame.rows, value)
        elif value is None or isinstance(value, str) or np.ndim(value) != 1:
            raise ValueError(f"it gives a {type(value).__name__}, not a value for each row")
        value = self._in_order(value) if isinstance(value, pandas.Series) else pandas.Series(value)
        self._require_rows(len(value))
        return arithmetic.widened(value, booleans=False)

    def _require_rows(self, count: int) -> None:
        if count != self._frame.rows:
            raise ValueError(f"it gives {count} values for the {self._frame.rows} rows")

    @staticmethod
    def _numbers(series: Any, name: str) -> Array:
        if series.dtype.kind in "fb" or arithmetic.is_long(series):
            return np.asarray(series)
        content = "complex numbers" if series.dtype.kind == "c" else "text"
        raise not_numeric(f"{name!r}", "dates" if _holds_dates(series) else content)


def _any_in_row(marks: Any) -> Array:
    return np.asarray(np.any(np.asarray(marks), axis=tuple(range(1, np.ndim(marks)))))


def _holds_dates(series: Any) -> bool:
    kinds = ("date", "datetime", "datetime64", "period", "time", "timedelta", "timedelta64")
    return pandas.api.types.infer_dtype(series) in kinds


def _holds_categories(series: Any) -> bool:
    kind = series.dtype.kind
    return kind in "OU" and not arithmetic.is_long(series) and not _holds_dates(series)


def _centres(function: Any, rest: tuple[Any, ...], keywords: dict[str, Any]) -> bool:
    if not any(function is known for known in transforms.CENTRING):
        return False
    given = inspect.signature(function).bind(None, *rest, **keywords).arguments
    return given.get("center", True) is True and not given.get("raw")


def _spread(result: Any, rows: Array) -> Any:
    """A transform's result on some rows, with NaN in the others."""
    if about := getattr(result, "__formulaic_metadata__", None):
        return type(result)(_spread(result.__wrapped__, rows), metadata=about)
    if isinstance(result, dict | pandas.DataFrame):
        return {key: _spread(value, rows) for key, value in result.items()}
    values = np.asarray(result)
    whole = np.full(
        (len(rows), *values.shape[1:]), np.nan, float if values.dtype.kind in "fiub" else object
    )
    whole[rows] = values
    return whole
