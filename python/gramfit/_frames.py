"""Data frames and series, by way of narwhals. Converts what must be, and names what cannot."""

from __future__ import annotations

from typing import Any

import narwhals as nw
import numpy as np

from gramfit._arrays import NotNumericError, as_numbers, not_numeric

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


def columns_of(value: Any, name: str) -> tuple[list[nw.Series[Any]], int, int] | None:
    """The columns, the number of rows and of dimensions; None if it is no frame or series."""
    data = wrap(value, name)
    if isinstance(data, nw.Series):
        return [data], len(data), 1
    return (list(data.iter_columns()), len(data), 2) if isinstance(data, nw.DataFrame) else None


def numbers_of(series: nw.Series[Any], subject: str) -> Any:
    """A numpy array, or something with an Arrow stream of numbers."""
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
    return native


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
