"""The raw columns of any frame, as the pandas columns that a formula is evaluated on."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import narwhals as nw
import numpy as np

from gramfit._extras import require
from gramfit._frames import is_number, wrap

pandas = require("pandas", "formula")

_NUMBERS = ("floating", "integer", "mixed-integer-float", "decimal")


def as_frame(value: Any) -> nw.DataFrame[Any]:
    frame = wrap(pandas.DataFrame(value) if isinstance(value, Mapping) else value, "the frame")
    if not isinstance(frame, nw.DataFrame):
        raise TypeError(f"a formula needs a data frame, not a {type(value).__name__}")
    return frame


def raw_column(series: nw.Series[Any], coded: bool) -> Any:
    """Integers become floats, so that their powers cannot overflow, unless they are `coded`."""
    dtype = series.dtype
    if dtype == nw.Boolean or (coded and dtype.is_integer()):
        if series.null_count() == 0:
            return series.to_numpy()
        return pandas.array(series.to_list(), "boolean" if dtype == nw.Boolean else "Int64")
    if dtype.is_numeric():
        return (series if dtype == nw.Float32 else series.cast(nw.Float64)).to_numpy()
    if series.implementation.is_pandas():
        column = series.to_native().reset_index(drop=True)
        if column.dtype == "category" or dtype.is_temporal():
            return column
        content = pandas.api.types.infer_dtype(column)
        if content in _NUMBERS or content == "boolean":
            return (
                column.astype("boolean")
                if content == "boolean"
                else pandas.to_numeric(column) * 1.0
            )
        return pandas.Series(column.to_numpy(object, na_value=None), dtype=object)
    if isinstance(dtype, nw.Enum):
        return pandas.Categorical(series.to_list(), categories=dtype.categories)
    if dtype.is_temporal():
        return series.to_numpy()
    return pandas.Series(series.cast(nw.String).to_numpy(), dtype=object)


def without_nullable_types(raw: Any) -> Any:
    """formulaic and most functions expect numpy's types."""
    types = {
        name: float if column.hasnans else column.dtype.numpy_dtype
        for name, column in raw.items()
        if column.dtype in ("boolean", "Int64")
    }
    return raw.astype(types) if types else raw


def holds_dates(column: Any) -> bool:
    kinds = ("date", "datetime", "datetime64", "period", "time", "timedelta", "timedelta64")
    return pandas.api.types.infer_dtype(column) in kinds


def refuse_numbers_as_text(name: str, column: Any, share: float = 0.5) -> None:
    """Refuses a column if more than that share of its values are numbers."""
    counts = column.value_counts(sort=False)
    numbers = np.array([is_number(value) for value in counts.index], bool)
    if share and counts[numbers].sum() <= share * counts.sum():
        return
    odd = (
        f"values such as {counts.index[~numbers][0]!r}"
        if not numbers.all()
        else "numbers as text or categories"
    )
    raise ValueError(
        f"column {name!r} should be numbers but holds {odd}; convert it to numbers, "
        "or wrap it in C() to treat every value as a category"
    )
