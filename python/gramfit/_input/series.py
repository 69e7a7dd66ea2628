"""The distinct values of a series, found by its own library, and exactly as it holds them."""

from __future__ import annotations

import datetime
from typing import Any

import numpy as np

from gramfit._input.arrays import package_of
from gramfit._input.frames import arrow_of, is_wide
from gramfit._types import Array


def holds_objects(series: Any) -> bool:
    """Whether its items are Python objects already."""
    library = package_of(series)
    if library == "pandas":  # pandas would compare such text only up to a NUL.
        return bool(series.dtype == object or getattr(series.dtype, "storage", "") == "python")
    return library == "polars" and str(series.dtype) == "Object"


def signed_integers(series: Any) -> Array | None:
    """The values, copied only if they lie in chunks, if all are signed integers."""
    if (arrow := arrow_of(series)) is not None:
        import pyarrow as pa

        plain = pa.types.is_signed_integer(arrow.type) and arrow.null_count == 0
        series = arrow
    elif package_of(series) == "polars":
        plain = str(series.dtype) in ("Int8", "Int16", "Int32", "Int64") and not series.has_nulls()
    else:
        plain = series.dtype.kind == "i" and (
            isinstance(series.dtype, np.dtype) or not series.hasnans
        )
    return series.to_numpy() if plain else None


def from_integers(values: Array, like: Any) -> Any:
    """The inverse of `signed_integers`."""
    library = package_of(like)
    if library == "pyarrow":
        import pyarrow as pa

        return pa.chunked_array([values], like.type)
    return (
        type(like)(values=values) if library == "polars" else type(like)(values, dtype=like.dtype)
    )


def factorize(series: Any, name: str) -> tuple[Array, Any]:
    """A table of values in the series' own type, and each row's place in it, or -1 for a null.

    The table has no nulls, but may have NaN, repeats and values that no row has.
    """
    library = package_of(series)
    if (arrow := arrow_of(series)) is not None:
        places, table = _factorize_arrow(arrow, name)
        if library == "pandas":
            import pandas

            table = pandas.Series(pandas.arrays.ArrowExtensionArray(table))
            if isinstance(series.dtype, pandas.StringDtype):
                table = table.astype(series.dtype)
        return places, table
    if library == "pandas" and series.dtype == "category":
        every = series.array.from_codes(np.arange(len(series.cat.categories)), dtype=series.dtype)
        return series.array.codes, type(series)(every)
    if library == "pandas":
        places, distinct = series.array.factorize()
        return places, type(series)(distinct)
    import polars as pl

    if series.dtype.is_nested():
        raise _nested(name, series.dtype)
    if series.null_count() == len(series):
        return np.full(len(series), -1), series.clear()
    # Some versions mismatch 128-bit values when they hash them, but all sort them.
    hashed = series.rank("dense") if is_wide(series.dtype) else series.to_physical()
    rows = hashed.arg_unique()
    rows = rows.filter(hashed.gather(rows).is_not_null())
    places = hashed.replace_strict(hashed.gather(rows), pl.Series(np.arange(len(rows))), default=-1)
    return places.to_numpy(), series.gather(rows)


def take(table: Any, places: Array) -> Any:
    library = package_of(table)
    if library == "pandas":
        return table.take(places).reset_index(drop=True)
    return table.gather(places) if library == "polars" else table.take(places)


def decoded(table: Any) -> Any:
    """The values themselves, in place of the categories of pandas or Arrow."""
    if (arrow := arrow_of(table)) is not None:
        return arrow.cast(arrow.type.value_type) if hasattr(arrow.type, "index_type") else arrow
    if package_of(table) == "pandas" and table.dtype == "category":
        return decoded(type(table)(table.cat.categories.take(table.cat.codes)))
    return table


def exact_values(table: Any) -> Array:
    """A table from `factorize` as an array. Times with a zone are in UTC."""
    table = decoded(table)
    if package_of(table) == "pyarrow":
        return _exact_arrow_values(table.combine_chunks())
    if package_of(table) == "pandas":
        return np.asarray(table.dt.tz_convert(None) if has_zone(table) else table.to_numpy())
    import polars as pl

    if table.dtype == pl.Time:
        return _times_of_day(table.to_physical().to_numpy())
    if is_wide(table.dtype) or len(table) == 0:
        return np.fromiter(table.to_list(), object)
    return np.asarray(table.to_numpy())


def has_zone(table: Any) -> bool:
    table = decoded(table)
    dtype = table.type if package_of(table) == "pyarrow" else table.dtype
    return getattr(dtype, "time_zone" if package_of(table) == "polars" else "tz", None) is not None


def _nested(name: str, dtype: Any) -> TypeError:
    return TypeError(f"{name} has type {dtype}; combine its fields into one text")


def _factorize_arrow(column: Any, name: str) -> tuple[Array, Any]:
    import pyarrow as pa
    import pyarrow.compute as pc

    if pa.types.is_run_end_encoded(column.type):
        column = pc.run_end_decode(column)
    kind = column.type
    if pa.types.is_nested(kind):
        raise _nested(name, kind)
    if column.null_count == len(column):
        return np.full(len(column), -1), pa.chunked_array([], pa.int64())
    if isinstance(kind, pa.BaseExtensionType):
        storage = pa.chunked_array([chunk.storage for chunk in column.chunks])
        places, table = _factorize_arrow(storage, name)
        return places, kind.wrap_array(table.cast(kind.storage_type))
    given_encoded = pa.types.is_dictionary(kind)
    encoded = column if given_encoded else _hashable(column).dictionary_encode()

    places = np.empty(len(column), np.int64)
    dictionaries: list[Any] = []
    row = size = 0
    for chunk in encoded.chunks:
        if not dictionaries or not _same_memory(chunk.dictionary, dictionaries[-1]):
            dictionaries.append(chunk.dictionary)
            valid = chunk.dictionary.is_valid().to_numpy(zero_copy_only=False)
            numbers = np.append(np.where(valid, size + valid.cumsum() - 1, -1), -1)
            size += valid.sum()
        indices = chunk.indices.cast(pa.int64()).fill_null(-1).to_numpy()
        numbers.take(indices, out=places[row : row + len(chunk)], mode="wrap")
        row += len(chunk)
    table = pa.concat_arrays([_hashable(values).drop_null() for values in dictionaries])
    if given_encoded:
        distinct = table.dictionary_encode()
        indices = distinct.indices.cast(kind.index_type)
        table = pa.DictionaryArray.from_arrays(indices, distinct.dictionary, ordered=kind.ordered)
    return places, pa.chunked_array([table])


def _same_memory(a: Any, b: Any) -> bool:
    """The chunks of a column often share one long dictionary."""
    first, second = (
        (values.offset, len(values), [buffer and buffer.address for buffer in values.buffers()])
        for values in (a, b)
    )
    return first == second


def _hashable(values: Any) -> Any:
    """In the nearest type that all of Arrow's functions take."""
    import pyarrow as pa

    kind = values.type
    if pa.types.is_decimal(kind) and kind.bit_width < 128:
        return values.cast(pa.decimal128(kind.precision, kind.scale))
    wider = {"string_view": "large_string", "binary_view": "large_binary", "halffloat": "float"}
    return values.cast(wider[str(kind)]) if str(kind) in wider else values


def _exact_arrow_values(values: Any) -> Array:
    import pyarrow as pa

    if pa.types.is_time(values.type):
        return _times_of_day(values.cast(pa.time64("ns")).cast(pa.int64()).to_numpy())
    if isinstance(values.type, pa.BaseExtensionType):
        of_pandas = values.type.extension_name.startswith("pandas.")
        return np.fromiter(values.to_pandas() if of_pandas else values.to_pylist(), object)
    return np.asarray(values.to_numpy(zero_copy_only=False))


def _times_of_day(nanoseconds: Array) -> Array:
    """As `datetime.time` if that holds them, and otherwise as the time since midnight."""
    spans = nanoseconds.astype("m8[ns]")
    if (nanoseconds % 1000).any():
        return spans
    times = ((datetime.datetime.min + span).time() for span in spans.astype("m8[us]").tolist())
    return np.fromiter(times, object)
