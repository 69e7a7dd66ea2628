"""Hands rows to the core: where they lie if it can read them there, or else in converted blocks."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import numpy as np

from gramfit import _gramfit
from gramfit._input.arrays import READABLE, is_sparse
from gramfit._input.inputs import is_frame, readable
from gramfit._types import Array, Data, Inputs

_BLOCK_VALUES = 1 << 21
"""Input that needs converting is converted this many values at a time: 16 MB."""
_LEAST_BLOCK_ROWS = 4096
"""Adding a block's moments costs p^2, so a block has this many rows, or p if that is fewer."""


def in_place(value: Data, *ndims: int) -> Any:
    """An array or frame as the core reads it, or None if it needs scikit-learn's validation.

    That would copy a frame into one array of one type, which rounds 64-bit integers.
    """
    if type(value) is np.ndarray:
        return (
            value if value.dtype.char in READABLE and value.ndim in ndims and value.size else None
        )
    # pandas offers `sparse` only if every column is, and validation then keeps them so.
    if not is_frame(value) or hasattr(value, "sparse") or 0 in getattr(value, "shape", (0,)):
        return None
    try:
        columns = readable(value, "the input")
    except (TypeError, ValueError):
        return None
    return columns if columns.ndim in ndims else None


class Learned:
    """What an estimator has read: moments, rows, or both."""

    def __init__(
        self,
        moments: _gramfit.Moments | None,
        fit: _gramfit.Fit | None = None,
        rows: Inputs | None = None,
    ) -> None:
        self.known_moments = moments
        """None for rows that take less room than their moments, until those are needed."""
        self.fit = fit
        """That of least squares, if it is already known."""
        self.rows = rows
        """Those of the moments, if they are all at hand."""

    @property
    def moments(self) -> _gramfit.Moments:
        if self.known_moments is None:
            assert self.rows is not None
            self.known_moments = _gramfit.unnamed_moments(self.rows, None)[1]
        return self.known_moments

    @property
    def wide_rows(self) -> Inputs | None:
        return self.rows if self.known_moments is None else None

    def is_empty(self) -> bool:
        if (rows := self.wide_rows) is None:
            return self.moments.nobs() == 0
        return rows.counts is not None and not rows.counts.any()

    def targets(self) -> tuple[int, bool]:
        """How many there are, and whether y is a vector."""
        if (rows := self.wide_rows) is None:
            return self.moments.targets(), self.moments.y_is_vector()
        return _gramfit.targets(rows), rows.y.ndim == 1

    def shortest(self, alphas: Array, intercept: bool) -> tuple[Array, int] | None:
        """The coefficients and the rank, if they can be had without moments."""
        rows = self.wide_rows
        return None if rows is None else _gramfit.shortest_fit(rows, alphas.tolist(), intercept)

    def posterior(self, alpha: float, intercept: bool) -> _gramfit.MapFit:
        if self.rows is None:
            return self.moments.fit_map(alpha, intercept, 0)
        return _gramfit.fit_map(self.moments, self.rows, intercept, alpha)


def read_rows(X: Any, y: Any, counts: Any, intercept: bool | None, threads: int) -> Learned:
    """The moments, and the fit too if `intercept` is given and one pass can make both.

    Rows that take less room than their moments would are then left unread.
    """
    if not needs_blocks(X):
        rows, columns = X.shape
        wide = (2 * (X.nnz + rows) if is_sparse(X) else rows * columns) < columns**2
        whole = Inputs(readable(X, "X"), _dense(y), counts=counts, threads=threads)
        if intercept is not None and wide:
            return Learned(None, None, whole)
        fit, moments = _gramfit.unnamed_moments(whole, intercept)
        return Learned(moments, fit, whole)
    total = None
    for block in _blocks(X):
        part = None if counts is None else counts[block]
        target = readable(_dense(getattr(y, "iloc", y)[block]), "y")
        moments = _gramfit.moments(Inputs(_dense(X[block]), target, counts=part, threads=threads))
        total = moments if total is None else total.plus(moments)
    assert total is not None
    return Learned(total)


def predict_rows(X: Any, coefficients: Array, threads: int) -> Array:
    """A column for each target."""

    def predict(part: Any) -> Array:
        return _gramfit.predict_from(Inputs(readable(part, "X"), threads=threads), coefficients)

    if not needs_blocks(X):
        return predict(X)
    return np.concatenate([predict(X[rows]) for rows in _blocks(X)])


def needs_blocks(X: Any) -> bool:
    return type(X) is np.ndarray and X.dtype.char not in READABLE


def _dense(part: Any) -> Any:
    if not needs_blocks(part) and not is_sparse(part):
        return part
    return readable(part.toarray() if is_sparse(part) else part, "the input")


def _blocks(X: Any) -> Iterator[slice]:
    step = max(_BLOCK_VALUES // X.shape[1], min(X.shape[1], _LEAST_BLOCK_ROWS))
    return (slice(start, start + step) for start in range(0, X.shape[0], step))
