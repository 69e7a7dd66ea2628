"""Keys of groups and clusters, of any type, as the integers that the extension sorts by."""

from __future__ import annotations

import itertools
from collections import defaultdict
from collections.abc import Sequence
from functools import cached_property, reduce
from typing import Any

import numpy as np

from gramfit._input.arrays import as_numbers, is_missing
from gramfit._input.inputs import check_indexes, is_frame, prepare, readable
from gramfit._input.integers import narrowest
from gramfit._input.texts import Texts, numbered_texts
from gramfit._types import Array, Data, Inputs

_BLOCK = 1 << 14
"""How many items of an array are Python objects at once: about a megabyte of short texts."""


class Keys:
    """`codes` has an integer for each row, in the order of the keys' values.

    Integers and numpy's times are their own codes. Other keys are numbered from 0.
    """

    def __init__(self, value: Data, name: str) -> None:
        self.name = name
        self.given = value
        self.given_label: str | None = None
        self.missing: Array | None = None
        self.distinct: Array | None = None
        """The value of each code, if the keys were numbered."""
        self.table: Any = None
        """Keys in the type that they came in, if that was a series."""
        self._places: Array | None = None
        """Where each of `distinct` is in `table`."""
        self._dtype: np.dtype[Any] = np.dtype(np.int64)
        if isinstance(value, str) or value is None:
            raise TypeError(f"{name} is {value!r}; pass the column itself, with a key for each row")
        series = self._series_in(value) if is_frame(value) else None
        if series is None:
            self._encode(value)
        else:
            self._encode_series(series)

    def values(self, codes: Array) -> Array:
        return codes.astype(self._dtype) if self.distinct is None else self.distinct[codes]

    def series(self, codes: Array) -> Any:
        """The keys with these codes in the type that they came in, if that was a series."""
        if self.table is None:
            return None
        from gramfit._input import series as libraries

        if self._places is None:
            return libraries.from_integers(self.values(codes), self.table)
        return libraries.take(self.table, self._places[codes])

    @property
    def label(self) -> str:
        return self.given_label or "group"

    @cached_property
    def numbered(self) -> tuple[Array, Array]:
        """Each row's place among some rising codes that include all of its own, and those codes."""
        if self.distinct is not None:
            return self.codes, np.arange(len(self.distinct))
        least, most = (int(end) for end in (self.codes.min(), self.codes.max()))
        if most - least <= len(self.codes):
            return self.codes - least, least + np.arange(most - least + 1)
        codes, places = np.unique(self.codes, return_inverse=True)
        return places, codes

    def are_their_codes(self, values: Array, codes: Array) -> bool:
        """Whether these keys, like some others with these values and codes, are plain integers."""
        kinds = self._dtype.kind + values.dtype.kind
        return self.distinct is None and kinds == "ii" and np.array_equal(values, codes)

    def _series_in(self, value: Any) -> Any:
        from gramfit._input.frames import columns_of

        found = columns_of(value, self.name)
        if found is None:
            return None
        labels, columns, rows, _ = found
        if len(columns) != 1:
            raise self._wrong_shape((rows, len(columns)))
        self.given_label = None if labels[0] in (None, "") else str(labels[0])
        return columns[0]

    def _encode_series(self, series: Any) -> None:
        from gramfit._input import series as libraries

        if texts := numbered_texts(series):
            self._take_texts(texts)
            self.table, self._places = series, texts.rows
        elif libraries.holds_objects(series):
            self._encode(np.asarray(series.to_numpy(), object))
            if self.distinct is not None:
                self.table, self._places = series, self._a_row_of_each(len(self.distinct))
        elif (integers := libraries.signed_integers(series)) is not None:
            self.table = series
            self._encode(integers)
        else:
            places, self.table = libraries.factorize(series, self.name)
            self._places = self._number(places, libraries.exact_values(self.table))

    def _a_row_of_each(self, count: int) -> Array:
        rows = np.empty(count, np.int64)
        present = np.arange(len(self.codes))
        present = present if self.missing is None else present[~self.missing]
        rows[self.codes[present]] = present
        return rows

    def _encode(self, value: Any) -> None:
        if not isinstance(value, list | tuple):
            array = np.asarray(value)
        elif value and set(map(type, value)) == {int}:
            array = np.array(value, narrowest(min(value), max(value)) or object)
        else:
            array = np.fromiter(value, object)
        if array.ndim != 1:
            raise self._wrong_shape(array.shape)
        kind = array.dtype.kind
        masked = hasattr(value, "mask") and not is_frame(value) and np.ma.is_masked(value)
        if not masked and _are_codes(array):
            self._dtype = array.dtype.newbyteorder("=")
            in_place = array.dtype.isnative and array.itemsize == 8
            self.codes: Array = np.require(
                array.view(np.int64) if in_place else array.astype(np.int64),
                requirements=["C", "A"],
            )
            return
        if not masked and (texts := numbered_texts(array)):
            self._take_texts(texts)
            return
        if kind in "biufMm":
            table, places = np.unique(array, return_inverse=True)
        else:
            places, table = self._factorize_objects(array)
        if masked:
            places[np.ma.getmaskarray(value)] = -1
        self._number(places, table)

    def _factorize_objects(self, array: Array) -> tuple[Array, Array]:
        numbers: dict[Any, int] = defaultdict(itertools.count().__next__)
        blocks = (array[i : i + _BLOCK].tolist() for i in range(0, len(array), _BLOCK))
        items = itertools.chain.from_iterable(blocks)
        try:
            places = np.fromiter(map(numbers.__getitem__, items), np.int64, len(array))
        except TypeError as error:
            raise TypeError(f"{self.name} has a value that cannot be a key: {error}") from None
        table = np.fromiter(numbers, object)
        return places, table if array.dtype.kind in "OT" else table.astype(array.dtype)

    def _number(self, places: Array, table: Array) -> Array:
        """Row i has the key `table[places[i]]`, or none for -1. Returns each code's place."""
        mixed = table.dtype == object and not set(map(type, table)) <= {str, bytes, int}
        gaps = list(map(is_missing, table)) if mixed else table != table
        present = np.flatnonzero(np.logical_not(gaps))
        order = present[self._sorting(table[present])]
        values = table[order]
        fresh = np.ones(len(values), bool)
        fresh[1:] = values[1:] != values[:-1]
        self.distinct = values[fresh]
        codes = np.full(len(table) + 1, -1)
        codes[order] = fresh.cumsum() - 1
        self._take_codes(codes[places])
        return np.asarray(order[fresh])

    def _take_texts(self, texts: Texts) -> None:
        self.distinct = np.fromiter(texts.distinct, object)
        self._take_codes(texts.codes.astype(np.int64))

    def _take_codes(self, codes: Array) -> None:
        self.codes = codes
        if codes.min(initial=0) < 0:
            self.missing = codes < 0
            # They lodge with a real key, so as not to form a group of their own.
            codes[self.missing] = codes.max()

    def _sorting(self, values: Array) -> Array:
        if values.dtype != object:
            return values.argsort()
        items = values.tolist()  # Python sorts its objects faster than numpy does.
        try:
            return np.array(sorted(range(len(items)), key=items.__getitem__), np.int64)
        except TypeError as error:
            raise TypeError(f"{self.name} mixes keys that cannot be sorted: {error}") from None

    def _wrong_shape(self, shape: tuple[int, ...]) -> ValueError:
        return ValueError(
            f"{self.name} must have one key for each row, not shape {shape}; "
            "combine several columns into one, such as a text or a list of tuples"
        )


def prepare_with_keys(
    all_keys: Sequence[Keys],
    X: Data,
    y: Data,
    weights: Data,
    counts: Data,
    missing: str,
    threads: int | None,
) -> Inputs:
    """The rows that some keys belong to. A row whose key is missing is itself missing."""
    given = {keys.name.rstrip(","): keys.given for keys in all_keys}
    check_indexes(X=X, y=y, weights=weights, counts=counts, **given)
    rows = prepare(X, y, weights, counts, missing, threads)
    require_rows(all_keys, len(rows.X))
    lacking = [(keys.name, keys.missing) for keys in all_keys if keys.missing is not None]
    for name, gaps in lacking:
        if missing != "drop":
            raise ValueError(
                f"{name} has a missing value at row {gaps.argmax()}; "
                'pass missing="drop" to skip such rows'
            )
        if gaps.all():
            name = name.rstrip(",")
            raise ValueError(f"no row is left to fit: every value of {name} is missing")
    if not lacking:
        return rows
    gaps = reduce(np.logical_or, [gaps for _, gaps in lacking])
    return rows._replace(weights=readable(marked_missing(weights, gaps), "weights"))


def require_rows(all_keys: Sequence[Keys], rows: int) -> None:
    for keys in all_keys:
        if len(keys.codes) != rows:
            raise ValueError(f"X has {rows} rows but {keys.name} has {len(keys.codes)}")


def marked_missing(weights: Data, gaps: Array | None) -> Data:
    """The weights, with NaN in the rows that lack a key."""
    if gaps is None:
        return weights
    kept = np.float32(1) if weights is None else as_numbers(weights, "weights").ravel()
    if weights is not None and kept.size != len(gaps):
        return weights  # The extension names the fault.
    return np.where(gaps, np.float32("nan"), kept)


def _are_codes(array: Array) -> bool:
    """Whether none is missing and all keep their order as int64."""
    kind = array.dtype.kind
    if kind in "Mm":
        return len(array) == 0 or not np.isnat(array.min())
    return kind in "ib" or (kind == "u" and int(array.max(initial=0)) < 2**63)
