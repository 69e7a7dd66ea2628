"""The keys that a result holds: finding them again from another type, and writing them out."""

from __future__ import annotations

import datetime
from typing import Any

import numpy as np

from gramfit._input.arrays import package_of
from gramfit._input.keys import Keys
from gramfit._types import Array

ATTOSECONDS = {unit: 1000**n for n, unit in enumerate(("as", "fs", "ps", "ns", "us", "ms", "s"))}
ATTOSECONDS |= {u: n * 10**18 for u, n in {"m": 60, "h": 3600, "D": 86400, "W": 604800}.items()}


def find(asked: Keys, known: Array, series: Any, unseen: str) -> Array:
    """Each row's place among the sorted keys `known`, which came as `series`; -1 if it has none."""
    if asked.missing is not None and asked.missing.all():
        return np.full(len(asked.codes), -1)
    if asked.distinct is None:
        codes, inverse = np.unique(asked.codes, return_inverse=True)
        values = asked.values(codes)
    else:
        values, inverse = asked.distinct, asked.codes
    if {_has_zone(known, series), _has_zone(values, asked.table)} == {True, False}:
        raise ValueError(
            f"{asked.name} and the keys that were fitted are times with and without a time zone; "
            "give both a zone, or neither"
        )
    if values.dtype == known.dtype != object:
        places = np.minimum(known.searchsorted(values), len(known) - 1)
        places[known[places] != values] = -1
    else:
        numbers = {key: place for place, key in enumerate(comparable(known, values))}
        places = np.array([numbers.get(key, -1) for key in comparable(values, known)], np.int64)
    found: Array = places[inverse]
    if unseen == "raise" and found.min(initial=0) < 0:
        new = values[inverse[found.argmin()]]
        raise ValueError(f"{asked.name} has the key {str(new)!r}, for which there is no fit")
    if asked.missing is not None:
        found[asked.missing] = -1
    return found


def key_column(keys: Array, series: Any, library: str) -> Any:
    """The keys as a column for a frame of that library."""
    if series is not None and package_of(series) == library:
        return series.array.copy() if library == "pandas" else series  # Without an index.
    if library == "polars" and keys.dtype == object and not _are_scalars_of_one_type(keys):
        import polars as pl

        return pl.Series(keys.tolist(), dtype=pl.Object)
    if keys.dtype == object and package_of(keys[0]) == "pandas" != library:
        import pandas  # Other libraries would cut the nanoseconds off its scalars.

        series = pandas.Series(keys.tolist())
        return _converted(series, library)
    if series is not None and keys.dtype != object and _has_zone(keys, series):
        return _converted(series, library)
    if keys.dtype.kind in "Mm":
        return _in_a_common_unit(keys)
    if keys.dtype != object or library == "pandas":
        return keys.copy()
    return _from_objects(keys.tolist(), library)


def _are_scalars_of_one_type(keys: Array) -> bool:
    kind, *others = set(map(type, keys))
    return not (others or issubclass(kind, tuple) or kind.__name__ in ("Period", "Interval"))


def _converted(series: Any, library: str) -> Any:
    import narwhals as nw

    from gramfit._input.series import decoded

    wrapped = nw.from_native(decoded(series), series_only=True)
    if library == "pyarrow":
        return wrapped.to_arrow()
    # By way of a frame: narwhals drops the zone of an Arrow series on its way to pandas.
    frame = wrapped.alias("keys").to_frame()
    return (frame.to_polars() if library == "polars" else frame.to_pandas())["keys"]


def _in_a_common_unit(times: Array) -> Array:
    """One that every library takes: days for dates, or else milliseconds or less."""
    unit, _ = np.datetime_data(times.dtype)
    if times.dtype.kind == "M" and unit in ("Y", "M", "W", "D"):
        return times.astype("M8[D]")
    if unit in ("ps", "fs", "as", "Y", "M"):
        raise ValueError(f"no data frame holds keys of type {times.dtype}; use `keys` instead")
    return times.astype(f"{times.dtype.kind}8[{unit if unit in ('us', 'ns') else 'ms'}]")


def _from_objects(items: list[Any], library: str) -> Any:
    if isinstance(items[0], np.datetime64 | np.timedelta64):
        return _in_a_common_unit(np.array(items))
    wide = (
        all(type(item) is int for item in items) and not -(2**63) <= items[0] <= items[-1] < 2**63
    )
    if library == "polars":
        import polars as pl

        return pl.Series(list(map(str, items))).cast(pl.Int128) if wide else pl.Series(items)
    import pyarrow as pa

    return pa.array(items, pa.decimal256(76) if wide else None)


def _has_zone(keys: Array, series: Any) -> bool | None:
    """None unless they are dates and times. numpy's go with either: they are UTC beside a zone."""
    if len(keys) and isinstance(keys[0], datetime.datetime):
        return keys[0].tzinfo is not None
    if series is None or keys.dtype.kind != "M":
        return None
    from gramfit._input.series import has_zone

    return has_zone(series)


def comparable(keys: Array, others: Array) -> list[Any]:
    """Objects that are equal just where the keys' values are. Python's numbers compare exactly."""
    if others.dtype.kind == "M" and len(keys) and isinstance(keys[0], str):
        return [_exact(np.datetime64(text)) for text in keys]
    if keys.dtype.kind in "Mm":
        return _exact_times(keys)
    return list(map(_exact, keys)) if keys.dtype == object else keys.tolist()


def _exact(key: Any) -> Any:
    if isinstance(key, str | int):
        return key
    if isinstance(key, datetime.time) and key.tzinfo is None:
        key = datetime.datetime.combine(datetime.date.min, key) - datetime.datetime.min
    if hasattr(key, "asm8"):  # pandas' Timestamp and Timedelta, which have nanoseconds.
        key = key.asm8
    elif isinstance(key, datetime.datetime):
        key = np.datetime64(key.replace(tzinfo=None)) - np.timedelta64(key.utcoffset() or 0, "us")
    elif isinstance(key, datetime.date):
        key = np.datetime64(key)
    elif isinstance(key, datetime.timedelta):
        key = np.timedelta64(key)
    if isinstance(key, np.datetime64 | np.timedelta64):
        return _exact_times(np.array([key]))[0]
    return key.item() if isinstance(key, np.generic) else key


def _exact_times(times: Array) -> list[Any]:
    """Whole numbers of numpy's finest unit, which unlike its own conversions cannot overflow."""
    kind = times.dtype.kind
    if kind == "M" and np.datetime_data(times.dtype)[0] in ("Y", "M"):
        times = times.astype("M8[D]")
    unit, step = np.datetime_data(times.dtype)
    measure = kind if unit in ATTOSECONDS else unit  # A span of months has no fixed length.
    scale = step * ATTOSECONDS.get(unit, 1)
    return [(measure, n * scale) for n in times.astype(np.int64).tolist()]
