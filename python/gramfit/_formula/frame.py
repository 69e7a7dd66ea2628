"""The columns of any frame, in the forms that a formula reads. Each is converted at most once."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import cached_property
from typing import Any

import narwhals as nw
import numpy as np

from gramfit._formula.arithmetic import widened
from gramfit._formula.libraries import pandas
from gramfit._input.arrays import package_of
from gramfit._input.columns import is_read_directly
from gramfit._input.factors import Factor, Factors
from gramfit._input.frames import arrow_of, wrap
from gramfit._input.integers import EXACT
from gramfit._input.keys import Keys
from gramfit._input.texts import Texts, numbered_texts
from gramfit._types import Array, Data

ROW = "_gramfit_row"
"""The name of the index of every column, by which a result that was reordered is known."""


class Frame:
    def __init__(self, data: Data) -> None:
        if isinstance(data, Mapping):
            data = pandas.DataFrame([data] if all(map(np.isscalar, data.values())) else data)
        self.data = data
        if not isinstance(data, pandas.DataFrame) and not is_read_directly(data, 2):
            wrapped = wrap(data, "the frame")
            if not isinstance(wrapped, nw.DataFrame):
                raise TypeError(f"a formula needs a data frame, not a {type(data).__name__}")
            usual = package_of(data) in ("polars", "pyarrow")
            data = wrapped.to_native() if usual else wrapped.to_pandas()
        self._native = data
        labels = data.column_names if package_of(data) == "pyarrow" else list(data.columns)
        self._labels = {str(label): label for label in labels}
        if len(self._labels) < len(labels):
            repeated = Counter(map(str, labels)).most_common(1)[0][0]
            raise ValueError(f"the frame has more than one column named {repeated!r}; rename them")
        self.rows = len(data)
        self._cache: dict[tuple[str, str], Any] = {}

    @property
    def names(self) -> tuple[str, ...]:
        return tuple(self._labels)

    def __contains__(self, name: object) -> bool:
        return name in self._labels

    @cached_property
    def index(self) -> Any:
        return pandas.RangeIndex(self.rows, name=ROW)

    def native(self, name: str) -> Any:
        """In the frame's own library."""
        if name not in self._labels:
            raise ValueError(f"the frame has no column {name!r}, which the formula uses")
        return self._once("native", name, lambda: self._native[self._labels[name]])

    def holds_numbers(self, name: str) -> bool:
        """By its type alone."""
        column = self.native(name)
        if package_of(column) == "polars":
            return bool(column.dtype.is_numeric() or str(column.dtype) == "Boolean")
        dtype = pandas.ArrowDtype(column.type) if package_of(column) == "pyarrow" else column.dtype
        return dtype.kind in "fiub"

    def keys(self, name: str) -> Any:
        """A pandas series of exactly the column's values."""
        return self._once("keys", name, lambda: _as_pandas(self.native(name)))

    def values(self, name: str) -> Any:
        """A series for code to work on: numbers are widened, and text is Python's."""
        return self._once("values", name, lambda: self._values(self.keys(name)))

    def in_storage(self, name: str, integers: bool) -> Any:
        """As fits of format version 1 read it: float32, booleans and any `integers` unwidened."""
        column = self.keys(name)
        if package_of(native := self.native(name)) != "pandas":
            column = nw.from_native(native, series_only=True).to_numpy()
            kept = column.dtype.kind == "M"  # Such a time has lost its zone.
        else:
            kept = column.dtype == object and not self.holds_numbers(name)
        narrow = column.dtype in (np.float32, bool) or (integers and column.dtype.kind in "iu")
        if isinstance(column.dtype, np.dtype) and (kept or narrow):
            return pandas.Series(np.asarray(column), self.index, column.dtype)
        return self.values(name)

    def gaps(self, name: str) -> Array:
        texts = self.texts(name)
        found: Array = self._once(
            "gaps", name, lambda: texts.codes < 0 if texts else gaps_in(self.keys(name))
        )
        return found

    def texts(self, name: str) -> Texts | None:
        """None unless the column is text."""
        found: Texts | None = self._once("texts", name, lambda: numbered_texts(self.native(name)))
        return found

    def factors(self, columns: Iterable[Sequence[str]], option: str) -> Factors:
        """Each has the combinations of some columns for its levels."""

        def keys(name: str) -> Keys:
            found: Keys = self._once(
                "numbered", name, lambda: Keys(self.native(name), f"column {name!r}")
            )
            found.given_label = name
            return found

        return Factors([Factor(":".join(names), [*map(keys, names)]) for names in columns], option)

    def part(self, rows: slice) -> Frame:
        """Some rows of the columns that have been read."""
        read = [name for form, name in self._cache if form == "keys"]
        return Frame({name: self.keys(name).iloc[rows].reset_index(drop=True) for name in read})

    def _once(self, form: str, name: str, make: Callable[[], Any]) -> Any:
        if (form, name) not in self._cache:
            self._cache[form, name] = make()
        return self._cache[form, name]

    def _values(self, series: Any) -> Any:
        if isinstance(series.dtype, np.dtype):
            values = series.to_numpy().view()
            values.flags.writeable = False
        elif isinstance(series.dtype, pandas.StringDtype):
            values = series.to_numpy(object, na_value=np.nan)
        else:
            values = series.array
        if values.dtype == object and pandas.api.types.infer_dtype(values) in ("date", "datetime"):
            values = pandas.to_datetime(values).array
        return widened(pandas.Series(values, self.index, values.dtype, copy=False), booleans=False)


def gaps_in(series: Any) -> Array:
    values = series.values if isinstance(series.dtype, np.dtype) else series.array
    gaps = np.asarray(pandas.isna(values))
    if series.dtype.kind == "f" and not isinstance(series.dtype, np.dtype):  # NaN beside null.
        return np.asarray(np.isnan(series.to_numpy(np.float64, na_value=np.nan)))
    return gaps


def _as_pandas(column: Any) -> Any:
    if package_of(column) == "polars":
        return _from_polars(column)
    if package_of(column) == "pyarrow" or isinstance(column.dtype, pandas.ArrowDtype):
        return _from_arrow(arrow_of(column))
    return column


def _from_arrow(column: Any) -> Any:
    import pyarrow as pa

    if pa.types.is_dictionary(column.type):
        pieces = column.chunks or [pa.array([], column.type)]
        parts = [_from_dictionary(piece) for piece in pieces]
        series = pandas.Series(pandas.api.types.union_categoricals(parts))
        if column.type.ordered:
            return series.cat.as_ordered()
        return series.cat.reorder_categories(series.cat.categories.sort_values())
    if str(column.type) == "string_view":
        column = column.cast(pa.large_string())
    return column.to_pandas(integer_object_nulls=_rounds(column), date_as_object=False)


def _from_dictionary(piece: Any) -> Any:
    import pyarrow as pa

    # A dictionary may hold null, or one value twice.
    places, levels = pandas.factorize(_from_arrow(pa.chunked_array([piece.dictionary])))
    codes = np.append(places, -1)[piece.indices.cast(pa.int64()).fill_null(-1).to_numpy()]
    return pandas.Categorical.from_codes(codes, levels)


def _rounds(column: Any) -> bool:
    """Whether an Arrow column has integers that float64 may not hold."""
    import pyarrow as pa
    from pyarrow import compute

    if column.null_count in (0, len(column)) or not pa.types.is_integer(column.type):
        return False
    return bool(max(map(abs, compute.min_max(column).as_py().values())) >= EXACT)


def _from_polars(series: Any) -> Any:
    import polars as pl

    dtype = series.dtype
    if dtype == pl.Enum:
        codes = series.to_physical().cast(pl.Int64).fill_null(-1).to_numpy()
        levels = dtype.categories.to_list()
        return pandas.Series(pandas.Categorical.from_codes(codes, levels, ordered=True))
    if dtype == pl.Datetime and dtype.time_zone:
        return pandas.Series(series.to_numpy()).dt.tz_localize("UTC").dt.tz_convert(dtype.time_zone)
    if dtype.is_integer() or dtype.is_decimal():
        floats = series.cast(pl.Float64)
        if (floats.abs().max() or 0) >= EXACT:
            return pandas.Series(series.to_list(), dtype=object)
        series = floats
    values = series.to_numpy()
    if values.ndim > 1:
        values = np.fromiter(values, object)
    return pandas.Series(values, dtype=object if values.dtype == object else None, copy=False)
