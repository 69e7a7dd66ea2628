"""The columns of a term with many levels, which stay a code for each row."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cached_property, reduce
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse

from gramfit._gramfit import Sparse
from gramfit._input.sparse import sparse_table
from gramfit._types import Array


class CodedTerm:
    """Row i is row `codes[i]` of a table, or zeros if that is negative, times `factors[i]`."""

    def __init__(self, codes: Array, table: Any, factors: Array | None) -> None:
        self.codes, self.table, self.factors = codes, table, factors

    @cached_property
    def sparse(self) -> Sparse:
        # The response has the gaps, so the core need not look for them here.
        factors = self.factors
        if factors is not None and (gaps := np.isnan(factors)).any():
            factors = np.where(gaps, 0, factors)
        return sparse_table(self.table, "a term", self.codes, factors)

    @cached_property
    def by_column(self) -> Any:
        return self.table.tocsc()


class CodedColumn(NamedTuple):
    term: CodedTerm
    place: int

    def values(self) -> Array:
        term = self.term
        of_levels = np.append(term.by_column[:, [self.place]].toarray(), 0.0)
        values: Array = of_levels[term.codes]
        return values if term.factors is None else values * term.factors


def indicators(levels: int, marked: Sequence[int]) -> Any:
    """A table with a column for each marked level."""
    starts = np.zeros(levels + 1, np.int32)
    starts[1:][list(marked)] = 1
    columns = np.argsort(marked).astype(np.int32)
    entries = np.ones(len(marked), bool), columns, starts.cumsum(dtype=np.int32)
    return scipy.sparse.csr_array(entries, (levels, len(marked)))


def crossed(parts: Sequence[tuple[Array, Any]]) -> tuple[Array, Any]:
    """The codes and the table of several categories together. The first varies fastest."""

    def cross(first: tuple[Array, Any], second: tuple[Array, Any]) -> tuple[Array, Any]:
        codes = second[0] * first[1].shape[0] + first[0]
        codes[(first[0] < 0) | (second[0] < 0)] = -1
        return codes, scipy.sparse.kron(second[1], first[1], "csr")

    return reduce(cross, [(codes.astype(np.int32, copy=False), table) for codes, table in parts])
