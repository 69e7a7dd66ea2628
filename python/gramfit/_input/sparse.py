"""scipy's sparse matrices and arrays as columns that the extension reads by their entries."""

from __future__ import annotations

from typing import Any

import numpy as np

from gramfit._gramfit import Columns, Sparse
from gramfit._input.arrays import as_numbers
from gramfit._types import Array


def sparse_columns(matrix: Any, name: str) -> Columns:
    """The matrix is never changed. One in canonical CSR form is read where it lies."""
    rows = checked_rows(matrix, name)
    return Columns([sparse_table(rows, name)], [], rows.shape[0], matrix.ndim)


def checked_rows(matrix: Any, name: str) -> Any:
    """In canonical CSR form, with two dimensions."""
    if matrix.ndim > 2:
        raise ValueError(f"{name} has {matrix.ndim} dimensions but must have 1 or 2")
    try:
        return _canonical_rows(matrix.tocoo().reshape(-1, 1) if matrix.ndim == 1 else matrix)
    except ValueError as error:
        raise ValueError(f"{name} is not a valid sparse matrix: {error}") from None


def sparse_table(
    rows: Any, name: str, codes: Array | None = None, factors: Array | None = None
) -> Sparse:
    """Of a CSR matrix. With `codes`, row i is its row `codes[i]`, times `factors[i]` if given."""
    if rows.shape[1] >= 2**31:
        raise ValueError(f"{name} has {rows.shape[1]} columns, which is too many")
    indices = rows.indices.astype(np.int32, copy=False)
    return Sparse(rows.shape[1], rows.indptr, indices, as_numbers(rows.data, name), codes, factors)


def _canonical_rows(matrix: Any) -> Any:
    """Repeated entries add up in the matrix's own type, as they do in its `toarray`."""
    # scipy's own loops trust the indices, and its checks may change a matrix's attributes.
    if matrix.format == "coo":
        return type(matrix)((matrix.data, matrix.coords), matrix.shape).tocsr()
    if matrix.format not in ("csr", "csc", "bsr"):
        return matrix.tocsr()
    if np.any(matrix.indptr[1:] < matrix.indptr[:-1]):
        raise ValueError("indptr must not fall")
    view = type(matrix)((matrix.data, matrix.indices, matrix.indptr), matrix.shape)
    view.check_format()
    rows = view.tocsr()
    if not rows.has_canonical_format:
        rows = rows.copy()
        rows.sum_duplicates()
    return rows
