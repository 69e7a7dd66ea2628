"""Runs the code of one factor on a frame. Its operators and calls come back here."""

from __future__ import annotations

import datetime
import inspect
from dataclasses import replace
from typing import Any

import numpy as np

from gramfit._formula import arithmetic, quoting, transforms
from gramfit._formula.frame import ROW, Frame, gaps_in
from gramfit._formula.libraries import pandas
from gramfit._formula.values import MISSING, Categories, Numbers
from gramfit._input.arrays import not_numeric
from gramfit._types import Array

_UFUNCS = {
    np.add: "Add", np.subtract: "Sub", np.multiply: "Mult", np.power: "Pow", np.mod: "Mod",
    np.floor_divide: "FloorDiv", np.negative: "USub", np.invert: "Invert",
    np.bitwise_and: "BitAnd", np.bitwise_or: "BitOr", np.bitwise_xor: "BitXor",
}  # fmt: skip
"""These mean an operator."""
_COUNTING = {"diff", "pct_change", "add", "radd", "sub", "rsub", "subtract", "mul", "rmul", "pow"}
"""Methods that would treat truth values as logic, where a formula counts them."""
_ON_GAPS = {"isna", "isnull", "notna", "notnull", "isnan", "isfinite"}
"""Functions whose answer for a gap is meant."""
_TEXT = (str, "str", "string")


class Evaluation:
    def __init__(self, frame: Frame, usable: Array, state: dict[str, Any], learning: bool) -> None:
        """Stateful transforms read `state`, or if `learning` fill it from the `usable` rows."""
        self._frame, self._usable, self._state, self._learning = frame, usable, state, learning
        self._gaps = np.zeros(frame.rows, bool)
        self.opaque = False
        """Whether a function was called that may look at other rows."""

    def operate(self, name: str, *operands: Any) -> Any:
        return arithmetic.operate(name, *operands)

    def compare(self, name: str, lagged: bool, *sides: Any) -> Any:
        # Columns of dates have become times.
        times = any(isinstance(side, pandas.Series) and side.dtype.kind == "M" for side in sides)
        values = [pandas.Timestamp(s) if times and type(s) is datetime.date else s for s in sides]
        result = arithmetic.OPERATORS[name](*map(arithmetic.widened, values))
        return self._with_gaps_of(sides, result, lagged)

    def key(self, value: Any) -> Any:
        """What stands in square brackets."""
        return arithmetic.as_integers(value)

    def call(
        self, source: str, lagged: bool, function: Any, /, *arguments: Any, **keywords: Any
    ) -> Any:
        """`lagged` says whether other rows will read the result."""
        if function is not transforms.categories:
            arguments = tuple(arithmetic.widened(value, booleans=False) for value in arguments)
        inputs = (getattr(function, "__self__", None), *arguments)
        if getattr(function, "__is_stateful_transform__", False):
            result = self._stateful(source, function, *arguments, **keywords)
        elif isinstance(function, np.ufunc) or function is transforms.exp10:
            if function in _UFUNCS and not keywords:
                return self.operate(_UFUNCS[function], *arguments)
            numbers = [arithmetic.as_floats(arithmetic.widened(value)) for value in arguments]
            result = _call_with_either_type(function, numbers, keywords)
        elif function is np.where and len(arguments) == 3:
            result = function(*arguments)
            return self._with_gaps_of(arguments[:1], self._labelled(result), lagged)
        elif any(function is known for known in transforms.ROW_BY_ROW):
            result = function(*map(self._in_order, arguments), **keywords)
        else:
            result = self._call_opaque(_on_numbers(function, arguments), arguments, keywords)
        gapless = isinstance(result, pandas.Series | np.ndarray) and result.dtype.kind in "biu"
        if gapless and getattr(function, "__name__", "") not in _ON_GAPS:
            return self._with_gaps_of(inputs, self._labelled(result), lagged)
        return self._labelled(result)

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

    def _labelled(self, result: Any) -> Any:
        if type(result) is np.ndarray and result.shape == (self._frame.rows,):
            result = pandas.Series(result, self._frame.index, copy=False)
        is_series = isinstance(result, pandas.Series)
        return arithmetic.widened(result, booleans=False) if is_series else result

    def _with_gaps_of(self, inputs: tuple[Any, ...], result: Any, lagged: bool) -> Any:
        """A gap compares as False, which must not pass for a value."""
        if not self._is_column(result) or not (gaps := self._gaps_among(inputs)).any():
            return result
        if lagged:
            return arithmetic.widened(result.where(~gaps))
        self._gaps |= gaps
        return result

    def _call_opaque(self, function: Any, arguments: tuple[Any, ...], keywords: Any) -> Any:
        self.opaque = True
        own = [value.copy() if isinstance(value, pandas.Series) else value for value in arguments]
        return _call_with_either_type(function, own, keywords)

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
        if not isinstance(value, pandas.Series):
            return False
        index, own = value.index, self._frame.index
        return index is own or bool(index.name == ROW and index.equals(own))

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


def _call_with_either_type(function: Any, arguments: list[Any], keywords: Any) -> Any:
    """Logarithms and the like do not take Python's integers, and positions cannot be floats."""
    try:
        return function(*arguments, **keywords)
    except (TypeError, IndexError):
        long = any(map(arithmetic.is_long, arguments))
        other = list(map(arithmetic.as_floats if long else arithmetic.as_integers, arguments))
        if all(a is b for a, b in zip(other, arguments, strict=True)):
            raise
    return function(*other, **keywords)


def _on_numbers(function: Any, arguments: tuple[Any, ...]) -> Any:
    """A method of a column, bound to the form of it in which storage makes no difference."""
    column = getattr(function, "__self__", None)
    if not isinstance(column, pandas.Series):
        return function
    name, first = function.__name__, arguments[0] if arguments else None
    if name in _COUNTING:
        column = arithmetic.widened(column)
    elif name in ("astype", "map", "apply") and column.dtype.kind == "f":
        as_text = isinstance(first, type | str) and first in _TEXT
        if as_text or (name != "astype" and inspect.isroutine(first)):
            column = arithmetic.whole_as_integers(column, each=as_text)
    return getattr(column, name)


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


class StorageEvaluation(Evaluation):
    """For fits stored in format version 1, whose coefficients go with numpy's own arithmetic."""

    def operate(self, name: str, *operands: Any) -> Any:
        return arithmetic.OPERATORS[name](*operands)

    def compare(self, name: str, lagged: bool, *sides: Any) -> Any:
        return self.operate(name, *sides)

    def call(
        self, source: str, lagged: bool, function: Any, /, *arguments: Any, **keywords: Any
    ) -> Any:
        if getattr(function, "__is_stateful_transform__", False):
            return self._stateful(source, function, *arguments, **keywords)
        return function(*arguments, **keywords)
