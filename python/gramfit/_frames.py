"""Data frames and series, by way of narwhals. Numeric columns are read where they lie."""

from __future__ import annotations

from collections import Counter
from typing import Any

import narwhals as nw
import numpy as np

from gramfit._arrays import NotNumericError, as_numbers, not_numeric
from gramfit._gramfit import Columns, max_columns

_IN_PLACE = {nw.Float64, nw.Float32, nw.Int64, nw.Int32, nw.Int16, nw.Int8}
_IN_PLACE |= {nw.UInt64, nw.UInt32, nw.UInt16, nw.UInt8}


def wrap(value: Any, name: str) -> Any:
    """A narwhals frame or series, or else the value as it came."""
    if type(value).__module__.startswith("pyarrow"):
        import pyarrow  # type: ignore[import-untyped]

        if isinstance(value, pyarrow.RecordBatch):
            value = pyarrow.Table.from_batches([value])
        elif isinstance(value, pyarrow.Array):
            value = pyarrow.chunked_array([value])
    try:
        wrapped = nw.from_native(value, allow_series=True, pass_through=True)
    except nw.exceptions.DuplicateError as error:
        raise ValueError(f"{name} has columns of the same name; rename them. {error}") from None
    if isinstance(wrapped, nw.LazyFrame):
        raise NotNumericError(
            f"{name} is a lazy frame; collect it first, or use fit_stream or gramfit.dask"
        )
    return wrapped


def as_columns(value: Any, name: str, wanted: tuple[str, ...] = ()) -> Any:
    data = wrap(value, name)
    if isinstance(data, nw.Series):
        label = "" if data.name is None else str(data.name)
        subject = f"{name}, column {label!r}," if label else name
        if len(wanted) == 1 and label not in ("", wanted[0]):
            raise ValueError(f"{name} has no column {wanted[0]!r}; it is a series named {label!r}")
        return Columns([_part(data, subject)], [label] if label else [], len(data), 1)
    if not isinstance(data, nw.DataFrame):
        return as_numbers(value, name)

    labels = data.columns
    by_name = {str(label): label for label in labels}
    if len(by_name) < len(labels):
        repeated = Counter(map(str, labels)).most_common(1)[0][0]
        raise ValueError(f"{name} has more than one column named {repeated!r}; rename them")
    names = list(wanted or by_name)
    if absent := [column for column in names if column not in by_name]:
        raise ValueError(f"{name} has no column {', '.join(map(repr, absent))}, which was fitted")
    if len(names) > max_columns:
        raise ValueError(
            f"{name} has {len(names)} columns, more than the limit of {max_columns}; "
            "if its observations are in columns, transpose it"
        )
    parts = [_part(data.get_column(by_name[n]), f"{name}, column {n!r},") for n in names]
    return Columns(parts, names, len(data), 2)


def _part(series: nw.Series[Any], subject: str) -> Any:
    """A numpy array or an Arrow stream."""
    native = series.to_native()
    is_pandas = series.implementation.is_pandas_like()
    if is_pandas and isinstance(native.dtype, np.dtype):
        return as_numbers(native.values, subject)
    dtype = series.dtype
    if dtype.is_temporal():
        raise not_numeric(subject, "dates", f" ({dtype})")
    if dtype == nw.String:
        raise not_numeric(subject, "text", first_text(series))
    if dtype in (nw.Categorical, nw.Enum):
        raise not_numeric(subject, "categories")
    if dtype.base_type() not in _IN_PLACE:
        if is_pandas and dtype == nw.Unknown:
            return as_numbers(native.to_numpy(), subject)
        if not (dtype.is_numeric() or dtype == nw.Boolean or series.null_count() == len(series)):
            raise not_numeric(subject, f"values of type {dtype}")
        native = series.cast(nw.Float64).to_native()
    if is_pandas and getattr(native.dtype, "storage", None) != "pyarrow":
        return native.to_numpy(np.float32 if dtype == nw.Float32 else np.float64, na_value=np.nan)
    return native.__arrow_c_stream__()


def is_number(text: Any) -> bool:
    try:
        float(text)
    except (TypeError, ValueError):
        return False
    return True


def first_text(series: nw.Series[Any]) -> str:
    """Names a value that keeps a column of text from being numbers."""
    values = series.drop_nulls().unique(maintain_order=True)
    return next((f" (such as {value!r})" for value in values if not is_number(value)), "")
