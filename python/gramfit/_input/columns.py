"""The columns of a frame or series, by name, read where they lie.

Narwhals takes some 40 µs for each column, as long as a fit of 10,000 rows. So numeric columns of
the three usual libraries are handed over as they are, and `_frames` does all else.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

from gramfit._gramfit import Columns
from gramfit._input.arrays import package_of
from gramfit._input.integers import as_exact


def as_columns(value: Any, name: str, wanted: tuple[str, ...] = ()) -> Any:
    """`wanted` names the columns to take, in order; by default, all."""
    library, kind = package_of(value), type(value).__name__
    if (library, kind) in _DIRECT:
        ndim = 2 if kind in _FRAMES else 1
        labels, parts = _DIRECT[library, kind](value)
        positions, names = _choose(labels, ndim, name, wanted)
        try:
            return Columns([parts[j] for j in positions], names, len(value), ndim)
        except TypeError:
            pass  # Some column is not plain numbers.

    from gramfit._input import frames

    found = frames.columns_of(value, name)
    if found is None:
        return as_exact(value, name)
    labels, series, rows, ndim = found
    positions, names = _choose(labels, ndim, name, wanted)
    subjects = [f"{name}, column {label!r}," for label in names] or [name]
    parts = [frames.numbers_of(series[j], s) for j, s in zip(positions, subjects, strict=False)]
    return Columns(parts, names, rows, ndim)


def is_read_directly(value: Any, ndim: int) -> bool:
    kind = type(value).__name__
    return (package_of(value), kind) in _DIRECT and (kind in _FRAMES) == (ndim == 2)


def from_series(columns: Mapping[str, Any], rows: int, ndim: int) -> Columns:
    """Raises TypeError unless each is a series of plain numbers."""
    parts = []
    for series in columns.values():
        if not is_read_directly(series, 1):
            raise TypeError("not a series")
        parts += _DIRECT[package_of(series), type(series).__name__](series)[1]
    return Columns(parts, list(columns), rows, ndim)


def _choose(
    labels: Sequence[Any], ndim: int, name: str, wanted: tuple[str, ...]
) -> tuple[Sequence[int], list[str]]:
    if ndim == 1 and labels[0] in (None, ""):
        return [0], []
    names = list(map(str, labels))
    positions = {label: j for j, label in enumerate(names)}
    if len(positions) < len(names):
        repeated = Counter(names).most_common(1)[0][0]
        raise ValueError(f"{name} has more than one column named {repeated!r}; rename them")
    if not wanted:
        return range(len(names)), names
    if absent := [label for label in wanted if label not in positions]:
        raise ValueError(f"{name} has no column {', '.join(map(repr, absent))}, which was fitted")
    return [positions[label] for label in wanted], list(wanted)


def _pandas_series(series: Any) -> Any:
    # `values` would strip what a time zone or a category means, and leave numbers.
    return series.values if series.dtype.kind in "fiub" else None


def _polars_series(series: Any) -> Any:
    # Some versions abort the process when asked for a stream of Python objects.
    return series if series.dtype.is_numeric() else None


def _pandas_frame(frame: Any) -> tuple[list[Any], list[Any]]:
    # The public ways make a series of each column, which takes five times as long as a small fit.
    arrays = frame._iter_column_arrays()
    return frame.columns.tolist(), [a if a.dtype.kind in "fiub" else None for a in arrays]


_FRAMES = ("DataFrame", "Table")
_DIRECT: dict[tuple[str, str], Any] = {
    ("pandas", "DataFrame"): _pandas_frame,
    ("pandas", "Series"): lambda series: ([series.name], [_pandas_series(series)]),
    ("polars", "DataFrame"): lambda frame: (
        frame.columns,
        [*map(_polars_series, frame.get_columns())],
    ),
    ("polars", "Series"): lambda series: ([series.name], [_polars_series(series)]),
    ("pyarrow", "Table"): lambda table: (table.column_names, table.columns),
    ("pyarrow", "ChunkedArray"): lambda array: ([None], [array]),
}
