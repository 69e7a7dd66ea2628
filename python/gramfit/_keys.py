"""Keys of groups and clusters, of any type, as the integers that the extension sorts by."""

from __future__ import annotations

from typing import Any

import numpy as np

from gramfit._arrays import as_numbers, is_missing
from gramfit._inputs import check_indexes, is_frame, prepare
from gramfit._types import Array, Data, Rows


class Keys:
    """`codes` has an integer for each row, in the order of the keys' values."""

    def __init__(self, value: Data, name: str) -> None:
        self.name = name
        self._given = value
        self.label = "group"
        self.missing: Array | None = None
        self._values: Array | None = None
        self._series: Any = None
        self._dtype: np.dtype[Any] = np.dtype(np.int64)
        if isinstance(value, str) or value is None:
            raise TypeError(f"{name} is {value!r}; pass the column itself, with a key for each row")
        if is_frame(value):
            value = self._unwrap(value)
        if value is not None:
            self._encode(value)

    def values(self, codes: Array) -> Array:
        return codes.astype(self._dtype) if self._values is None else self._values[codes]

    def series(self, codes: Array) -> Any:
        """The keys with these codes in the type that they came in, if that was a series."""
        if self._series is None:
            return None
        if self._values is not None:
            return self._series[codes].to_native()
        import narwhals as nw

        like = self._series
        fresh = nw.new_series(self.label, self.values(codes), backend=like.implementation)
        return fresh.cast(like.dtype).to_native()

    def prepare(
        self, X: Data, y: Data, weights: Data, counts: Data, missing: str, threads: int | None
    ) -> Rows:
        """The rows that these keys belong to. A row whose key is missing is itself missing."""
        check_indexes(X=X, y=y, weights=weights, counts=counts, **{self.name: self._given})
        rows = prepare(X, y, weights, counts, missing, threads)
        if len(self.codes) != len(rows[0]):
            raise ValueError(f"X has {len(rows[0])} rows but {self.name} has {len(self.codes)}")
        if self.missing is None:
            return rows
        if missing != "drop":
            raise ValueError(
                f"{self.name} has a missing value at row {self.missing.argmax()}; "
                'pass missing="drop" to skip such rows'
            )
        if self.missing.all():
            raise ValueError(f"no row is left to fit: every value of {self.name} is missing")
        kept = 1.0 if counts is None else as_numbers(counts, "counts").ravel()
        return (*rows[:3], np.where(self.missing, np.nan, kept), *rows[4:])

    def _unwrap(self, value: Any) -> Any:
        """Encodes a series by its own library, or returns what is left to numpy."""
        import narwhals as nw

        from gramfit._frames import wrap

        series = wrap(value, self.name)
        if isinstance(series, nw.DataFrame) and len(series.columns) == 1:
            series = series.get_column(series.columns[0])
        if not isinstance(series, nw.Series):
            return value
        self.label = str(series.name or self.label)
        dtype, nulls = series.dtype, series.null_count()
        if dtype.is_nested():
            raise TypeError(f"{self.name} has type {dtype}; combine its fields into one text")
        if dtype in (nw.Object, nw.Unknown):
            return np.asarray(series.to_native(), dtype=object)
        if dtype.is_signed_integer() and nulls == 0:
            self._series = series.head(0)
            return series.to_numpy()
        if dtype.is_float():
            series = series.fill_nan(None)
        self._encode_series(series)
        return None

    def _encode_series(self, series: Any) -> None:
        import narwhals as nw

        distinct = series.drop_nulls().unique()
        values = distinct.to_numpy()
        order = np.argsort(values, kind="stable")
        self._series, self._values = distinct[order], values[order]
        if series.implementation.is_pandas_like():
            import pandas

            codes = pandas.Index(self._series.to_native()).get_indexer(series.to_native())
        else:
            if series.dtype in (nw.Categorical, nw.Enum):
                series = series.cast(nw.String)
            old, new = self._series.to_list(), list(range(len(order)))
            codes = series.replace_strict(old, new, default=-1, return_dtype=nw.Int64)
            codes = codes.fill_null(-1).to_numpy()
        self._set_codes(codes, codes < 0)

    def _encode(self, value: Any) -> None:
        plain_list = isinstance(value, list | tuple) and not set(map(type, value)) <= {int}
        array = np.fromiter(value, object) if plain_list else np.asarray(value)
        if array.ndim != 1:
            raise ValueError(
                f"{self.name} must have one key for each row, not shape {array.shape}; "
                "combine several columns into one, such as a text or a list of tuples"
            )
        masked = (
            np.ma.getmaskarray(value) if hasattr(value, "mask") and not is_frame(value) else False
        )
        kind = array.dtype.kind
        if kind in "ibMm" or (kind == "u" and array.max(initial=0) < 2**63):
            self._dtype = array.dtype.newbyteorder("=")
            self._set_codes(array, masked | (np.isnat(array) if kind in "Mm" else False))
        elif kind in "fu":
            self._values, codes = np.unique(array, return_inverse=True)
            self._set_codes(codes, masked | np.isnan(array))
        else:
            codes = self._encode_objects(array)
            self._set_codes(codes, masked | (codes < 0))

    def _encode_objects(self, array: Array) -> Array:
        items = array.tolist()
        numbers: dict[Any, int] = dict.fromkeys(items, -1)
        try:
            distinct = sorted(item for item in numbers if not is_missing(item))
        except TypeError as error:
            raise TypeError(f"{self.name} mixes keys that cannot be sorted: {error}") from None
        numbers.update((item, code) for code, item in enumerate(distinct))
        self._values = np.fromiter(distinct, object)
        if array.dtype != object:
            self._values = self._values.astype(array.dtype)
        return np.fromiter(map(numbers.__getitem__, items), np.int64, len(items))

    def _set_codes(self, codes: Array, missing: Any) -> None:
        self.codes: Array = np.ascontiguousarray(codes, dtype=np.int64)
        if np.any(missing):
            self.missing = missing
            # They lodge with a real key, so as not to form a group of their own.
            self.codes = np.where(missing, self.codes[missing.argmin()], self.codes)
