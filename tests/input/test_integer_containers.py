"""64-bit integers reach the extension whole, whatever holds them."""

from decimal import Decimal

import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose

import gramfit as gf
import gramfit.dask
from samples import pattern

K, E = (part.astype(int).tolist() for part in pattern(40))
ORIGINS = {"int64": 1_700_000_000 * 10**9, "uint64": 2**63 + 10**18}


def masked(values, dtype):
    return np.ma.array([v or 0 for v in values], dtype, mask=[v is None for v in values])


def decimals(values):
    return [v and Decimal(v) for v in values]


def texts(values):
    return pl.Series([v and str(v) for v in values])


def nullable(values, dtype):
    return pd.array(values, {"int64": "Int64", "uint64": "UInt64"}[dtype])


COLUMNS = {
    "list": lambda v, _: v,
    "list of numpy's": lambda v, dtype: [
        np.nan if i is None else np.dtype(dtype).type(i) for i in v
    ],
    "objects": lambda v, _: np.array(v, object),
    "masked": masked,
    "masked objects": lambda v, _: masked(v, object),
    "pandas objects": lambda v, _: pd.Series(v, dtype=object),
    "pandas decimals": lambda v, _: pd.Series(decimals(v)),
    "pandas nullable": lambda v, dtype: pd.Series(nullable(v, dtype)),
    "pandas array": nullable,
    "pandas on Arrow": lambda v, dtype: pd.Series(
        pd.arrays.ArrowExtensionArray(pa.array(v, dtype))
    ),
    "polars": lambda v, dtype: pl.from_arrow(pa.array(v, dtype)),
    "polars Int128": lambda v, _: texts(v).cast(pl.Int128),
    "polars decimals": lambda v, _: texts(v).cast(pl.Decimal(30, 0)),
    "arrow": lambda v, dtype: pa.array(v, dtype),
    "arrow decimals": lambda v, _: pa.array(decimals(v), pa.decimal128(30, 0)),
    "arrow wide decimals": lambda v, _: pa.array(decimals(v), pa.decimal256(50, 0)),
}


def problem(dtype, gap):
    """y = x + 5000 + 20e, with x in steps that float64 cannot tell apart."""
    x = [ORIGINS[dtype] + 10 * k for k in K]
    y = [value + 5000 + 20 * e for value, e in zip(x, E, strict=True)]
    return ([*x, None, x[0]], [*y, y[0], None]) if gap else (x, y)


def assert_exact(fit, slopes=(1,)):
    assert_allclose(np.ravel(fit.coef), slopes, 1e-11, 1e-11)
    assert_allclose(fit.sigma, 20, 1e-11)
    assert fit.nobs == 40


@pytest.mark.parametrize("container", COLUMNS)
@pytest.mark.parametrize("dtype", ORIGINS)
@pytest.mark.parametrize("gap", [False, True])
def test_a_column_in_any_container(container, dtype, gap):
    x, y = (COLUMNS[container](values, dtype) for values in problem(dtype, gap))
    assert_exact(gf.fit(x, y, missing="drop"))


@pytest.mark.parametrize("dtype", ORIGINS)
@pytest.mark.parametrize("gap", [False, True])
def test_integers_beside_floats(dtype, gap):
    x, y = problem(dtype, gap)
    other = [k // 4 % 2 + 0.5 for k in range(len(x))]
    rows = list(zip(x, other, strict=True))
    frame = pd.DataFrame({"x": nullable(x, dtype), "other": other})
    masked_rows = list(np.ma.masked_equal(np.array(rows, object), None))
    for X in (
        rows,
        np.array(rows, object),
        masked_rows,
        frame,
        pa.table(frame),
        pl.from_pandas(frame),
    ):
        assert_exact(gf.fit(X, y, missing="drop"), (1, 0))
    lazy = dd.from_pandas(frame.assign(y=nullable(y, dtype)), npartitions=3)
    assert_exact(gramfit.dask.fit(lazy[["x", "other"]], lazy.y, missing="drop"), (1, 0))


@pytest.mark.parametrize("dtype", ORIGINS)
def test_dask_keeps_integers_beside_absent_labels(dtype):
    x, y = (np.array(values, dtype) for values in problem(dtype, gap=False))
    assert_exact(gramfit.dask.fit(da.from_array(x, 7), da.from_array(y, 9)))
    longer = dd.from_pandas(pd.Series(np.r_[x, x[:3]]), npartitions=2)
    assert_exact(gramfit.dask.fit(longer, dd.from_pandas(pd.Series(y), 3), missing="drop"))


@pytest.mark.parametrize("dtype", ORIGINS)
def test_stacks_are_exact_or_refused(dtype):
    x, y = problem(dtype, gap=False)
    assert_exact(gf.fit_many(np.array([x], object), [y]))
    x, y = problem(dtype, gap=True)
    with pytest.raises(ValueError, match="X has missing values beside the integer"):
        gf.fit_many([x], [y], missing="drop")


@pytest.mark.parametrize(
    ("X", "subject"),
    [
        ([2**64 + 1, 1, 2], "X"),
        ([2**63 + 1, -1, 2], "X"),
        ([[0, 2**53 + 1], [1, 0.5], [3, 2]], "X, column 1,"),
        (pd.DataFrame({"id": [2**64 + 1, 1, 2]}), "X, column 'id',"),
        (pl.DataFrame({"id": texts([2**64 + 1, 1, 2]).cast(pl.Int128)}), "X, column 'id',"),
        (pa.table({"id": decimals([2**64 + 1, 1, 2])}), "X, column 'id',"),
    ],
)
def test_integers_that_would_be_rounded_are_refused(X, subject):
    with pytest.raises(ValueError, match=rf"{subject} has the integer \d+, which float64 would"):
        gf.fit(X, [1, 2, 4])


def test_large_integers_that_floats_hold_are_fitted():
    assert_allclose(gf.fit([2**70, 2**71, 2**72], [1, 2, 4]).coef, 2.0**-70)
    with pytest.raises(ValueError, match="X has a number too large for float64"):
        gf.fit([10**400, 1, 2], [1, 2, 4])
