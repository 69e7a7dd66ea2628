"""Decides how each term is coded, so that no two terms repeat a column, and makes its columns.

A category's indicators add up to 1. So a term spans one *block* for each way to keep or leave out
its categories, with those that are kept coded by contrasts. A term brings the blocks that no
earlier term has. Two blocks that differ by one category join into one, where it has every level.
"""

from __future__ import annotations

import itertools
import math
from collections.abc import Sequence
from functools import lru_cache, reduce
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse

from gramfit._formula import arithmetic, quoting
from gramfit._formula.coded import CodedColumn, CodedTerm, crossed, indicators
from gramfit._formula.grammar import Term
from gramfit._formula.libraries import formulaic_transforms
from gramfit._formula.values import Numbers
from gramfit._types import Array

_CONTRASTS = formulaic_transforms.contrasts
_LEAST_CODED = 8
"""Categories that make fewer columns are quicker written out."""


class Block(NamedTuple):
    factors: tuple[tuple[str, bool], ...]
    """The code of each, and whether it is *reduced*: coded without what adds up to 1."""
    scale: float
    term: int
    """Its position among the terms."""


class Coded(NamedTuple):
    """A category in a block. Rows keep their codes until a column is asked for."""

    codes: Array
    suffixes: list[str]
    levels: Sequence[int] | None
    """If each column marks one level, which."""
    matrix: Array | None
    """Otherwise each level's value in each column."""
    level_count: int

    def table(self) -> Any:
        """Sparse, with a row for each level."""
        if self.matrix is None:
            return indicators(self.level_count, self.levels or [])
        return scipy.sparse.csr_array(self.matrix)

    def column(self, j: int) -> Array:
        if self.matrix is None:
            return np.asarray(self.codes == self.levels[j])  # type: ignore[index]
        return np.asarray(self.matrix[:, j].take(self.codes, mode="clip"))


class Plain(NamedTuple):
    """Numbers in a block."""

    suffixes: list[str]
    columns: list[Any]

    def column(self, j: int) -> Any:
        return self.columns[j]


@lru_cache(maxsize=256)
def blocks_of(terms: tuple[Term, ...], spanning: frozenset[str]) -> tuple[Block, ...]:
    """`spanning` has the factors whose columns add up to 1. The intercept gives no block."""
    spanned: set[frozenset[tuple[str, bool]]] = set()
    blocks = []
    for place, term in enumerate(terms):
        fresh = [way for way in _ways(term, spanning) if frozenset(way) not in spanned]
        spanned.update(map(frozenset, fresh))
        blocks += [Block(way, term.scale, place) for way in _joined(fresh) if way]
    return tuple(blocks)


@lru_cache(maxsize=256)
def labelled_terms(
    terms: tuple[Term, ...], spanning: frozenset[str], widths: tuple[int, ...]
) -> tuple[tuple[Any, ...], ...]:
    """Those but the intercept, as `Labels` holds them. `widths` counts the columns of each."""
    owners: dict[frozenset[tuple[str, bool]], Term] = {}
    places = {term: place for place, term in enumerate(t for t in terms if t.factors)}
    result = []
    for term, width, end in zip(terms, widths, itertools.accumulate(widths), strict=True):
        shared = {owners.setdefault(frozenset(way), term) for way in _ways(term, spanning)} - {term}
        if not term.factors:
            continue
        own = set(term.factors)
        margins = (
            [
                p
                for t, p in places.items()
                if len(t.factors) < len(own) and own.issuperset(t.factors)
            ]
            if len(own) > 1
            else []
        )
        needs = sorted({*margins, *(places[other] for other in shared if other.factors)})
        name = ":".join(map(quoting.restore, term.factors))
        result.append((name, range(end - width, end), tuple(margins), tuple(needs)))
    return tuple(result)


def _ways(term: Term, spanning: frozenset[str]) -> list[Any]:
    choices = [[(c, True), None] if c in spanning else [(c, False)] for c in term.factors]
    return [tuple(filter(None, way)) for way in itertools.product(*choices)]


def _joined(ways: list[Any]) -> list[Any]:
    result: list[Any] = []
    for way in sorted(ways, key=len):
        for other in result:
            extra = set(way) - set(other)
            if len(way) == len(other) + 1 and len(extra) == 1 and (new := extra.pop())[1]:
                whole = tuple((code, reduced and code != new[0]) for code, reduced in way)
                result = _joined([*(w for w in result if w != other), whole])
                break
        else:
            result.append(way)
    return result


def plain(numbers: Numbers, reduced: bool) -> Plain:
    kept = [suffix for suffix in numbers.columns if not (reduced and suffix == numbers.redundant)]
    return Plain(kept, [numbers.columns[suffix] for suffix in kept])


def coded(codes: Array, levels: list[Any], contrasts: Any, reduced: bool) -> Coded:
    if contrasts is None or isinstance(contrasts, type):
        contrasts = (contrasts or _CONTRASTS.TreatmentContrasts)()
    if not isinstance(contrasts, _CONTRASTS.Contrasts):
        contrasts = _CONTRASTS.CustomContrasts(contrasts)
    if reduced and len(levels) == 1:
        return Coded(codes, [], [], None, 1)
    pattern = contrasts.get_factor_format(levels, reduced_rank=reduced)
    fields = contrasts.get_coding_column_names(levels, reduced_rank=reduced)
    suffixes = [pattern.format(name="", field=field) for field in fields]
    if isinstance(contrasts, _CONTRASTS.TreatmentContrasts):
        numbers = {level: code for code, level in enumerate(levels)}
        return Coded(codes, suffixes, [numbers[field] for field in fields], None, len(levels))
    matrix = np.asarray(contrasts.get_coding_matrix(levels, reduced_rank=reduced), np.float64)
    return Coded(codes, suffixes, None, matrix, len(levels))


def width(parts: Sequence[Coded | Plain]) -> int:
    return math.prod(len(part.suffixes) for part in parts)


def expand(
    names: Sequence[str], parts: Sequence[Coded | Plain], scale: float
) -> list[tuple[str, Any]]:
    """The name and values of each column of a block. The first factor varies fastest."""
    categories = [part for part in parts if isinstance(part, Coded)]
    if categories and width(categories) >= _LEAST_CODED and (found := _coded(parts, scale)):
        suffixes = itertools.product(*(part.suffixes for part in reversed(parts)))
        labels = (":".join(map(str.__add__, names, reversed(each))) for each in suffixes)
        return list(zip(labels, found, strict=True))
    own = [
        [(name + suffix, part.column(j)) for j, suffix in enumerate(part.suffixes)]
        for name, part in zip(names, parts, strict=True)
    ]
    columns = []
    for choice in itertools.product(*reversed(own)):
        pieces, values = zip(*reversed(choice), strict=True)
        columns.append((":".join(pieces), reduce(_times, values + (scale,) * (scale != 1))))
    return columns


def _coded(parts: Sequence[Coded | Plain], scale: float) -> list[CodedColumn] | None:
    """The same columns as codes. None if a number that multiplies them is not float64."""
    categories = [part for part in parts if isinstance(part, Coded)]
    codes, table = crossed([(part.codes, part.table()) for part in categories])
    terms = []
    for choice in itertools.product(*(p.columns for p in reversed(parts) if isinstance(p, Plain))):
        values: tuple[Any, ...] = (*reversed(choice), *(scale,) * (scale != 1))
        factors = np.asarray(reduce(_times, values)) if choice else None
        if factors is not None and factors.dtype not in (np.float64, bool):
            return None
        own = table if choice or scale == 1 else table * scale
        terms.append(
            CodedTerm(codes, own, None if factors is None else factors.astype(float, copy=False))
        )
    # A column's place among the categories' columns, and which numbers multiply it.
    places, numbers, seen = np.zeros(1, int), np.zeros(1, int), {Coded: 1, Plain: 1}
    for part in parts:
        steps = np.arange(len(part.suffixes))[:, None] * seen[type(part)]
        seen[type(part)] *= len(part.suffixes)
        is_coded = isinstance(part, Coded)
        places, numbers = (
            (places + steps * is_coded).ravel(),
            (numbers + steps * (not is_coded)).ravel(),
        )
    return [
        CodedColumn(terms[n], j) for n, j in zip(numbers.tolist(), places.tolist(), strict=True)
    ]


def _times(a: Array, b: Any) -> Any:
    if a.dtype.kind == np.asarray(b).dtype.kind == "b":
        return a & b
    return arithmetic.operate("Mult", a, b)
