"""Data frames and series of any type. Converts what must be, and names what cannot."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

import narwhals as nw
import numpy as np

from gramfit._input.arrays import NotNumericError, not_numeric, package_of
from gramfit._input.integers import exact_column, with_gaps


def wrap(value: Any, name: str) -> Any:
    """A narwhals frame or series, or else the value as it came."""
    library = package_of(value)
    if library == "pandas":
        import pandas

        if isinstance(value, pandas.MultiIndex):
            value = value.to_flat_index()
        if isinstance(value, pandas.Index | pandas.api.extensions.ExtensionArray):
            value = pandas.Series(value, copy=False).rename(None)
    elif library == "pyarrow":
        import pyarrow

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


def columns_of(value: Any, name: str) -> tuple[list[Any], list[Any], int, int] | None:
    """The labels, the columns, and the number of rows and of dimensions; None for what is no frame.

    Each column is a series of pandas or Polars, or a chunked array of Arrow.
    """
    data = wrap(value, name)
    if not isinstance(data, nw.Series | nw.DataFrame):
        return None
    series = [data] if isinstance(data, nw.Series) else list(data.iter_columns())
    usual = package_of(data.to_native()) in ("pandas", "polars", "pyarrow")
    columns = [column.to_native() if usual else column.to_pandas() for column in series]
    return [column.name for column in series], columns, len(data), len(data.shape)


def arrow_of(column: Any) -> Any:
    """The chunked array that is, or lies under, a column from `columns_of`; else None."""
    library = package_of(column)
    if library == "pandas" and getattr(column.dtype, "storage", "").startswith("pyarrow"):
        return column.array.__arrow_array__()
    return column if library == "pyarrow" else None


def is_wide(dtype: Any) -> bool:
    """Whether a type of Polars takes 128 bits."""
    return bool(dtype.is_decimal() or str(dtype).endswith("Int128"))


def numbers_of(column: Any, subject: str) -> Any:
    """A column from `columns_of` as a part of `Columns`."""
    if (arrow := arrow_of(column)) is not None:
        return _arrow_numbers(arrow, subject)
    return (_pandas_numbers if package_of(column) == "pandas" else _polars_numbers)(column, subject)


def _pandas_numbers(series: Any, subject: str) -> Any:
    import pandas

    dtype = series.dtype
    if isinstance(dtype, pandas.StringDtype) or (
        dtype == np.dtype(object) and pandas.api.types.infer_dtype(series) == "string"
    ):
        raise not_numeric(subject, "text", first_text(series.dropna().unique()))
    if isinstance(dtype, np.dtype):
        return exact_column(series.to_numpy(), subject)
    if dtype.kind in "Mm" or isinstance(dtype, pandas.PeriodDtype):
        raise not_numeric(subject, "dates", f" ({dtype})")
    if isinstance(dtype, pandas.CategoricalDtype):
        raise not_numeric(subject, "categories")
    if dtype.kind == "f" and hasattr(dtype, "numpy_dtype"):
        return series.to_numpy(dtype.numpy_dtype, na_value=np.nan)
    if dtype.kind in "iub" and hasattr(dtype, "numpy_dtype"):
        return with_gaps(series.to_numpy(dtype.numpy_dtype, na_value=0), series.isna().to_numpy())
    return exact_column(series.to_numpy(object if dtype.kind in "iu" else None), subject)


def _polars_numbers(series: Any, subject: str) -> Any:
    import polars as pl

    dtype = series.dtype
    if dtype.is_temporal():
        raise not_numeric(subject, "dates", f" ({dtype})")
    if dtype == pl.String:
        raise not_numeric(subject, "text", first_text(series.drop_nulls()))
    if dtype in (pl.Categorical, pl.Enum):
        raise not_numeric(subject, "categories")
    if is_wide(dtype) and getattr(dtype, "scale", 0) == 0:
        narrow = series.cast(pl.Int64, strict=False)
        if narrow.null_count() == series.null_count():
            return narrow
        return exact_column(np.fromiter(series.to_list(), object), subject)
    if dtype.is_integer() or dtype in (pl.Float32, pl.Float64):
        return series
    if dtype.is_numeric() or dtype in (pl.Boolean, pl.Null):
        return series.cast(pl.UInt8 if dtype == pl.Boolean else pl.Float64)
    raise not_numeric(subject, f"values of type {dtype}")


def _arrow_numbers(column: Any, subject: str) -> Any:
    import pyarrow as pa

    kind, types = column.type, pa.types
    extension = getattr(kind, "extension_name", "")
    if types.is_temporal(kind) or extension == "pandas.period":
        raise not_numeric(subject, "dates", f" ({kind})")
    if str(kind) in ("string", "large_string", "string_view"):
        texts = (text.as_py() for text in column if text.is_valid)
        raise not_numeric(subject, "text", first_text(texts))
    if types.is_dictionary(kind):
        raise not_numeric(subject, "categories")
    if types.is_integer(kind) or types.is_float32(kind) or types.is_float64(kind):
        return column
    if types.is_boolean(kind) or extension == "arrow.bool8":
        return (column.cast(pa.int8()).cast(pa.bool_()) if extension else column).cast(pa.uint8())
    if types.is_decimal(kind):
        column = column.cast(pa.decimal128(38, kind.scale)) if kind.bit_width < 128 else column
        if kind.scale == 0:
            try:
                return column.cast(pa.int64())
            except pa.ArrowInvalid:
                return exact_column(np.fromiter(column.to_pylist(), object), subject)
    if types.is_decimal(kind) or types.is_floating(kind) or types.is_null(kind):
        return column.cast(pa.float64())
    raise not_numeric(subject, f"values of type {kind}")


def is_number(text: Any) -> bool:
    try:
        float(text)
    except (TypeError, ValueError):
        return False
    return True


def first_text(values: Iterable[str]) -> str:
    """Names a value that keeps a column of text from being numbers."""
    return next((f" (such as {value!r})" for value in values if not is_number(value)), "")
