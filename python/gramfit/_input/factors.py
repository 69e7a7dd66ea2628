"""Several columns of keys at once: the factors to absorb, or the ways to cluster."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from functools import reduce
from typing import Any, NamedTuple

import numpy as np

from gramfit._input.arrays import package_of
from gramfit._input.inputs import check_indexes, is_frame
from gramfit._input.key_values import find, key_column
from gramfit._input.keys import Keys
from gramfit._input.labels import distinct_names, make_frame
from gramfit._types import Array, Data

Levels = dict[str, Any]
"""What a fit keeps of a factor, as plain data: its "name", whether that was "given", and its
"parts". Each part is a column's label, its distinct keys, and those as a series if they were."""


class Factor(NamedTuple):
    """One column of keys, or several whose combinations are the levels."""

    name: str | None
    parts: Sequence[Keys]


class Factors:
    def __init__(self, factors: Sequence[Factor], name: str) -> None:
        if not factors:
            raise ValueError(f"{name} has no columns; pass a key for each row, or None")
        self.factors, self.name = factors, name

    @staticmethod
    def of(value: Data, name: str) -> Factors:
        """Of a column, or of a frame, a two-dimensional array, a dict or a list of columns."""
        if isinstance(value, Factors):
            return value
        named = _named_columns(value, name)
        check_indexes(**{f"{name} {j}": column for j, (_, column) in enumerate(named)})
        several = len(named) > 1
        factors = []
        for j, (label, column) in enumerate(named):
            subject = f"{name}, column {j if label is None else label!r}," if several else name
            keys = Keys(column, subject)
            factors.append(Factor(keys.given_label if label is None else label, [keys]))
        return Factors(factors, name)

    @property
    def keys(self) -> list[Keys]:
        return [keys for factor in self.factors for keys in factor.parts]

    @property
    def missing(self) -> Array | None:
        """The rows that lack any key."""
        gaps = [keys.missing for keys in self.keys if keys.missing is not None]
        return reduce(np.logical_or, gaps) if gaps else None

    def codes(self) -> tuple[Array, ...]:
        """For each factor, an int64 for each row."""
        return tuple(
            f.parts[0].codes if len(f.parts) == 1 else _combined([k.numbered for k in f.parts])
            for f in self.factors
        )

    def levels(self, fitted: Sequence[Array]) -> tuple[Levels, ...]:
        """`fitted` has the codes of each factor's levels that had rows."""
        names = [f"f{j}" if f.name is None else f.name for j, f in enumerate(self.factors)]
        result = []
        for name, factor, codes in zip(distinct_names(names), self.factors, fitted, strict=True):
            single = len(factor.parts) == 1
            distinct = [codes if single else keys.numbered[1] for keys in factor.parts]
            parts = [
                (name if single else keys.label, keys.values(own), keys.series(own))
                for keys, own in zip(factor.parts, distinct, strict=True)
            ]
            result.append({"name": name, "given": factor.name is not None, "parts": parts})
        return tuple(result)

    def matching(self, levels: Sequence[Levels]) -> Factors:
        """In the order of a fit's. Where both have names, those decide."""
        named = {factor.name: factor for factor in self.factors}
        wanted = [known["name"] for known in levels]
        if None not in named and all(known["given"] for known in levels):
            if absent := [name for name in wanted if name not in named]:
                raise ValueError(f"{self.name} has no column {absent[0]!r}, which was absorbed")
            return Factors([named[name] for name in wanted], self.name)
        if len(self.factors) != len(levels):
            raise ValueError(
                f"the fit absorbed {', '.join(map(repr, wanted))}, but {self.name} has "
                f"{len(self.factors)} column{'s' * (len(self.factors) > 1)}"
            )
        return self

    def codes_among(self, levels: Sequence[Levels], fitted: Sequence[Array]) -> tuple[Array, ...]:
        """As `codes`, in the numbering of a fit. A key that it lacks gets a code that it lacks."""
        return tuple(map(_codes_among, self.factors, levels, fitted))

    def refuse_unseen(self, codes: Sequence[Array], fitted: Sequence[Array]) -> None:
        missing = self.missing
        for factor, own, known in zip(self.factors, codes, fitted, strict=True):
            new = ~np.isin(own, known) & (True if missing is None else ~missing)
            if new.any():
                row = int(new.argmax())
                key = ":".join(str(k.values(k.codes[row : row + 1])[0]) for k in factor.parts)
                raise ValueError(
                    f"{factor.name or self.name!r} has the level {key!r} at row {row}, which is "
                    'not among those that were fitted; pass unseen="nan", or fit with such rows'
                )


def check_unseen(unseen: str) -> None:
    if unseen not in ("raise", "nan"):
        raise ValueError(f'unseen must be "raise" or "nan", not {unseen!r}')


def levels_frame(levels: Levels, fitted: Array, values: dict[str, Array], library: str) -> Any:
    """A row for each fitted level: its keys, and then some values."""
    from gramfit._input.series import take

    parts, columns = levels["parts"], []
    if len(parts) == 1:
        columns.append(key_column(parts[0][1], parts[0][2], library))
    else:
        each = np.unravel_index(fitted, [len(keys) for _, keys, _ in parts])
        for (_, keys, series), places in zip(parts, each, strict=True):
            own = None if series is None else take(series, places)
            columns.append(key_column(keys[places], own, library))
    names = distinct_names([*values, *(label for label, *_ in parts)])[len(values) :]
    return make_frame(dict(zip(names, columns, strict=True)) | values, library)


def _named_columns(value: Any, name: str) -> list[tuple[str | None, Any]]:
    if isinstance(value, Mapping):
        return [(str(label), column) for label, column in value.items()]
    if isinstance(value, list | tuple) and value and all(map(_is_column, value)):
        return [(None, column) for column in value]
    if isinstance(value, np.ndarray) and value.ndim == 2:
        return [(None, column) for column in value.T]
    if is_frame(value) and len(getattr(value, "shape", ())) == 2:
        from gramfit._input.frames import columns_of

        if (found := columns_of(value, name)) is not None:
            return list(zip(map(str, found[0]), found[1], strict=True))
    return [(None, value)]


def _is_column(value: Any) -> bool:
    from_library = package_of(value) in ("numpy", "pandas", "polars", "pyarrow")
    sized = hasattr(value, "to_numpy") and hasattr(value, "__len__") and hasattr(value, "unique")
    return from_library and (sized or getattr(value, "ndim", 0) == 1)


def _combined(parts: Sequence[tuple[Array, Array]]) -> Array:
    """Of each part's places among its distinct keys."""
    sizes = [len(distinct) for _, distinct in parts]
    if math.prod(sizes) >= 2**63:
        raise ValueError("these keys have too many combinations; join them into one column first")
    return np.asarray(
        np.ravel_multi_index([places for places, _ in parts], sizes, "clip"), np.int64
    )


def _codes_among(factor: Factor, levels: Levels, fitted: Array) -> Array:
    parts = levels["parts"]
    keys = factor.parts[0]
    if len(parts) == 1 and keys.are_their_codes(parts[0][1], fitted):
        return keys.codes
    if len(factor.parts) != len(parts):
        raise ValueError(f"{levels['name']!r} joins {len(parts)} columns; pass the whole frame")
    places = [find(k, part[1], part[2], "nan") for k, part in zip(factor.parts, parts, strict=True)]
    lost = reduce(np.logical_or, [found < 0 for found in places])
    if len(parts) > 1:
        codes = _combined([(found, part[1]) for found, part in zip(places, parts, strict=True)])
    else:
        codes = fitted[places[0]]
    if lost.any():
        codes[lost] = np.setdiff1d(np.arange(len(fitted) + 1), fitted)[0]
    return codes
