"""The columns of a frame or series, by name, read where they lie.

Narwhals takes some 40 µs for each column, as long as a fit of 10,000 rows. So numeric columns of
the three usual libraries are handed over as they are, and `_frames` does all else.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

from gramfit._gramfit import Columns
from gramfit._input.arrays import package_of
from gramfit._input.integers import as_exact


def as_columns(value: Any, name: str, wanted: tuple[str, ...] = ()) -> Any:
    """`wanted` names the columns to take, in order; by default, all."""
    library, kind = package_of(value), type(value).__name__
    if (library, kind) in _DIRECT:
        ndim = 2 if kind in _FRAMES else 1
        labels, split, join, has_names = _DIRECT[library, kind]
        positions, names = _choose(labels(value), ndim, name, wanted, has_names(value))
        if type(positions) is not range or (parts := join(value)) is None:
            parts = list(map(split(value).__getitem__, positions))
        try:
            return Columns(parts, names, len(value), ndim)
        except TypeError:
            pass  # Some column is not plain numbers.

    from gramfit._input import frames

    found = frames.columns_of(value, name)
    if found is None:
        return as_exact(value, name)
    given, series, rows, ndim = found
    positions, names = _choose(given, ndim, name, wanted)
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
        parts += _DIRECT[package_of(series), type(series).__name__].split(series)
    return Columns(parts, list(columns), rows, ndim)


def _choose(
    labels: Sequence[Any], ndim: int, name: str, wanted: tuple[str, ...], are_names: bool = False
) -> tuple[Sequence[int], Sequence[str]]:
    """The positions are a range if all columns are wanted, in their order."""
    if ndim == 1 and labels[0] in (None, ""):
        return [0], []
    names = tuple(labels if are_names else map(str, labels))
    if wanted and names == wanted:
        return range(len(names)), wanted
    if not are_names and len(set(names)) < len(names):
        repeated = Counter(names).most_common(1)[0][0]
        raise ValueError(f"{name} has more than one column named {repeated!r}; rename them")
    if not wanted:
        return range(len(names)), names
    positions = {label: j for j, label in enumerate(names)}
    if absent := [label for label in wanted if label not in positions]:
        raise ValueError(f"{name} has no column {', '.join(map(repr, absent))}, which was fitted")
    return [positions[label] for label in wanted], wanted


def _pandas_series(series: Any) -> Any:
    # `values` would strip what a time zone or a category means, and leave numbers.
    return series.values if series.dtype.kind in "fiub" else None


def _polars_series(series: Any) -> Any:
    # Some versions abort the process when asked for a stream of Python objects.
    return series if series.dtype.is_numeric() else None


def _pandas_columns(frame: Any) -> list[Any]:
    # The public ways make a series of each column, which takes five times as long as a small fit.
    return [array if array.dtype.kind in "fiub" else None for array in frame._iter_column_arrays()]


def _pandas_block(frame: Any) -> list[Any] | None:
    one_array = frame._can_fast_transpose
    return [values] if one_array and (values := frame.values).dtype.kind in "fiub" else None


def _pandas_has_names(frame: Any) -> bool:
    labels = frame.columns  # An index remembers these answers.
    return type(labels.dtype).__name__ == "StringDtype" and labels.is_unique and not labels.hasnans


def _polars_table(frame: Any) -> list[Any] | None:
    # Its stream aligns the columns' chunks, which may copy them.
    if frame.height > _MOST_ALIGNED_ROWS:
        return None
    kinds: set[Any] = set(map(type, frame.dtypes))
    if (
        frame.height <= _MOST_COPIED_ROWS
        and frame.width >= _LEAST_COPIED_COLUMNS
        and len(kinds) == 1
    ):
        kind = _COPIED_KINDS.get(next(iter(kinds)).__name__)
        # A null would turn integers into floats, and round them.
        if kind and (values := frame.to_numpy()).dtype.kind == kind:
            return [values]
    exports = all(kind.is_numeric() for kind in kinds) and "\0" not in "".join(frame.columns)
    return [frame] if exports else None


class _Reader(NamedTuple):
    labels: Callable[[Any], Sequence[Any]]
    split: Callable[[Any], list[Any]]
    """A part of `Columns` for each column."""
    join: Callable[[Any], list[Any] | None] = lambda _: None
    """One part for all, which is far quicker, if there is one."""
    has_names: Callable[[Any], bool] = lambda _: False
    """Whether the labels are known to be distinct texts, without a look at each."""


_MOST_ALIGNED_ROWS = 1 << 13
_MOST_COPIED_ROWS = 512
"""Polars copies a column this short in less time than it takes to describe it to Arrow."""
_LEAST_COPIED_COLUMNS = 48
"""But it wakes its threads to do so, which fewer do not repay."""
_COPIED_KINDS = {"Float64": "f", "Float32": "f"} | {f"Int{bits}": "i" for bits in (8, 16, 32, 64)}
_FRAMES = ("DataFrame", "Table")
_DIRECT = {
    ("pandas", "DataFrame"): _Reader(
        lambda f: f.columns.tolist(), _pandas_columns, _pandas_block, _pandas_has_names
    ),
    ("pandas", "Series"): _Reader(lambda s: [s.name], lambda s: [_pandas_series(s)]),
    ("polars", "DataFrame"): _Reader(
        lambda f: f.columns,
        lambda f: [*map(_polars_series, f.get_columns())],
        _polars_table,
        lambda _: True,
    ),
    ("polars", "Series"): _Reader(lambda s: [s.name], lambda s: [_polars_series(s)]),
    ("pyarrow", "Table"): _Reader(lambda t: t.column_names, lambda t: t.columns, lambda t: [t]),
    ("pyarrow", "ChunkedArray"): _Reader(lambda _: [None], lambda array: [array]),
}
