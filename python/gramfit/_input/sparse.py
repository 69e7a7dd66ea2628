"""scipy's sparse matrices and arrays as columns that the extension reads by their entries."""

from __future__ import annotations

from typing import Any

import numpy as np

from gramfit._gramfit import Columns, Sparse
from gramfit._input.arrays import as_numbers
from gramfit._types import Array


def sparse_columns(matrix: Any, name: str) -> Columns:
    """The matrix is never changed. One in canonical CSR form is read where it lies."""
    ndim = matrix.ndim
    if ndim > 2:
        raise ValueError(f"{name} has {ndim} dimensions but must have 1 or 2")
    if ndim == 1:
        matrix = matrix.tocoo().reshape(-1, 1)
    try:
        rows = _canonical_rows(matrix)
    except ValueError as error:
        raise ValueError(f"{name} is not a valid sparse matrix: {error}") from None
    return Columns([sparse_table(rows, name)], [], rows.shape[0], ndim)


def sparse_table(
    rows: Any, name: str, codes: Array | None = None, factors: Array | None = None
) -> Sparse:
    """Of a CSR matrix. With `codes`, row i is its row `codes[i]`, times `factors[i]` if given."""
    if rows.shape[1] >= 2**31:
        raise ValueError(f"{name} has {rows.shape[1]} columns, which is too many")
    indices = rows.indices.astype(np.int32, copy=False)
    if rows.indices.itemsize > 4 and not np.array_equal(indices, rows.indices):
        raise ValueError(f"{name} is not a valid sparse matrix: an index is out of range")
    return Sparse(rows.shape[1], rows.indptr, indices, as_numbers(rows.data, name), codes, factors)


def _canonical_rows(matrix: Any) -> Any:
    """Repeated entries add up in the matrix's own type, as they do in its `toarray`."""
    # scipy's own loops trust the indices, and its checks may change a matrix's attributes.
    if matrix.format == "coo":
        return type(matrix)((matrix.data, matrix.coords), matrix.shape).tocsr()
    if matrix.format not in ("csr", "csc"):
        return matrix.tocsr()
    view = type(matrix)((matrix.data, matrix.indices, matrix.indptr), matrix.shape)
    if matrix.format == "csc":
        view.check_format()
        view = view.tocsr()
    elif np.any(view.indptr[1:] < view.indptr[:-1]):
        raise ValueError("indptr must not fall")
    if not view.has_canonical_format:
        view.check_format()
        view = view.copy()
        view.sum_duplicates()
    return view
