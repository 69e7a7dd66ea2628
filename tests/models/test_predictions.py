"""Predictions are summed plainly only where that keeps 12 digits, by whichever path."""

from fractions import Fraction

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import gramfit as gf
from gramfit.sklearn import LinearRegression

ARRANGEMENTS = {
    "C": np.ascontiguousarray,
    "F": np.asfortranarray,
    "reversed rows": lambda X: np.ascontiguousarray(X[::-1])[::-1],
    "strided": lambda X: np.repeat(X, 2, axis=1)[:, ::2],
    "columns": lambda X: pd.DataFrame(dict(enumerate(X.T.copy())), copy=False),
}


def exact(X, params, y=None):
    values = [
        Fraction(params[0])
        + sum(map(Fraction.__mul__, map(Fraction, row), map(Fraction, params[1:])))
        for row in X.tolist()
    ]
    return np.array(
        values if y is None else [Fraction(a) - b for a, b in zip(y, values, strict=True)], float
    )


def model_with(params):
    model = LinearRegression()
    model.coef_, model.intercept_ = params[1:].T, params[0]
    return model


@pytest.mark.filterwarnings("ignore:X has feature names")
@pytest.mark.parametrize("dtype", ["f8", "f4"])
@pytest.mark.parametrize("p", [2, 3, 4, 5, 11, 13, 15, 16, 25, 31, 32, 33, 70])
def test_rows_whose_terms_cancel_keep_their_digits(p, dtype, rng):
    params = np.r_[0.3, 1, -1, rng.normal(size=p - 2)]
    for n in (7, 8, 31, 33, 65, 150):
        X = rng.normal(size=(n, p))
        X[rng.choice(n, 1 + n // 40, replace=False), :2] = 1e7 * rng.normal()
        X = X.astype(dtype)
        y = exact(X, params) + rng.normal(size=n)
        expected, terms = exact(X, params), exact(X, params, y) ** 2 / 2 + np.log(2 * np.pi) / 2
        for name, arrange in ARRANGEMENTS.items():
            given = arrange(X)
            assert_allclose(model_with(params).predict(given), expected, 1e-12, 0, err_msg=name)
            assert_allclose(gf.log_likelihood(given, y, params, 1.0), -terms.sum(), 1e-13)
            each = gf.log_likelihood(given, y, params, 1.0, pointwise=True)
            assert_allclose(each, -terms, 1e-12)


@pytest.mark.parametrize("k", [2, 3, 7, 12, 33, 70])
@pytest.mark.parametrize("offset", [0, 1e9])
def test_many_targets_in_any_units(k, offset, rng):
    X = rng.normal(size=(131, 9)) * 10.0 ** rng.integers(-3, 4, 9) + offset
    params = rng.normal(size=(10, k)) * 10.0 ** rng.integers(-6, 7, k)
    params[0] -= offset * params[1:].sum(axis=0)
    expected = np.column_stack([exact(X, column) for column in params.T])
    assert_allclose(model_with(params).predict(X), expected, 1e-12)


@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize(("n", "p"), [(70_001, 3), (9_000, 30), (4_100, 150), (130, 3_000)])
def test_long_arrays_on_any_number_of_threads(n, p, order, rng):
    X, params = np.asarray(rng.normal(size=(n, p)), order=order), rng.normal(size=p + 1)
    y = rng.normal(size=n)
    fitted = params[0] + X.astype(np.longdouble) @ params[1:]
    assert_allclose(model_with(params).predict(X), fitted.astype(float), 0, 1e-14 * p)
    totals = [gf.log_likelihood(X, y, params, 2.0, threads=threads) for threads in (1, 2, 5)]
    assert_array_equal(totals, totals[0])
    assert_allclose(
        totals[0], float(-np.sum((y - fitted) ** 2) / 8 - n * np.log(8 * np.pi) / 2), 1e-13
    )


@pytest.mark.parametrize("n", [5, 9, 27, 128, 129, 700, 2_100])
@pytest.mark.parametrize("p", [3, 15, 31, 32, 39, 101, 263])
def test_any_layout_gives_the_same_bits(n, p, rng):
    X, fit = rng.normal(size=(n, p)), gf.fit(rng.normal(size=(700, p)), rng.normal(size=700))
    for name, arrange in ARRANGEMENTS.items():
        assert_array_equal(fit.predict(arrange(X)), fit.predict(X), name)


@pytest.mark.parametrize("n", [300, 513, 1027])
@pytest.mark.parametrize("p", [3, 26, 47])
def test_layouts_agree_where_only_some_rows_cancel(n, p, rng):
    X = rng.normal(size=(n, p))
    X[:, :2] += 1e4 * rng.normal(size=(n, 1)) * (rng.random((n, 1)) < 0.5)
    model = model_with(np.r_[0.3, 1, -1, rng.normal(size=p - 2)])
    expected = model.predict(ARRANGEMENTS["strided"](X))
    for order in "CF":
        assert_allclose(model.predict(np.asarray(X, order=order)), expected, 5e-16)


@pytest.mark.parametrize("p", [5, 32, 75])
def test_a_row_of_many_targets_does_not_depend_on_the_others(p, rng):
    X = rng.integers(-99, 99, (200, p))
    fit = gf.fit(X, X @ rng.normal(size=(p, 3)) + 1e-3 * rng.normal(size=(200, 3)))
    expected = fit.predict(X)
    assert_array_equal(np.vstack([fit.predict(row[None]) for row in X]), expected)
    for wild in (np.nan, 2**60 + 1):
        assert_array_equal(fit.predict(np.r_[np.full((1, p), wild), X])[1:], expected)


@pytest.mark.parametrize("p", [3, 15, 45])
def test_a_row_does_not_depend_on_the_others(p, rng):
    X, y = rng.normal(size=(300, p)), rng.normal(size=300)
    fit, others = gf.fit(X, y), X.copy()
    others[::3] *= 1e9
    others[7] = np.nan
    kept = (np.arange(300) % 3 != 0) & (np.arange(300) != 7)
    assert_array_equal(fit.predict(others)[kept], fit.predict(X)[kept])
    assert_array_equal(fit.predict(X[1:2]), fit.predict(X)[1:2])


@pytest.mark.parametrize("dtype", ["i1", "u1", "i2", "u2", "i4", "u4", "i8", "u8", "?"])
@pytest.mark.parametrize(("n", "p"), [(9, 1), (47, 3), (5_003, 7), (700, 90), (83, 1_300)])
def test_integers_give_the_bits_of_their_floats(n, p, dtype, rng):
    X = rng.integers(-100 if dtype[0] == "i" else 0, 100, (n, p + 2)).astype(dtype)
    model = model_with(rng.normal(size=p + 1))
    expected = model.predict(X[:, :p].astype(float))
    assert_allclose(expected, model.intercept_ + X[:, :p] @ model.coef_, 0, 1e-10)
    strided = ARRANGEMENTS["strided"](X[:, :p])
    for given in (X[:, :p], X[:, :p].copy(), X[:, :p].copy("F"), X.copy("F")[:, :p], strided):
        assert_array_equal(model.predict(given), expected)


@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize("large", [2**51 - 1, 2**51, -(2**51) - 1, 2**52 + 1, 2**53 + 1, 2**63 - 1])
def test_one_long_integer_among_short_ones_is_exact(large, order):
    X = np.ones((100, 2), np.int64, order)
    X[57] = large, large - 3
    for given in [X] if large < 0 else [X, X.astype(np.uint64)]:
        predictions = model_with(np.array([0.0, 1, -1])).predict(given)
        assert_array_equal(predictions, 3 * (np.arange(100) == 57))
