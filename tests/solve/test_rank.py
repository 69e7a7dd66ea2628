"""Aliasing, exact fits and the warnings."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import gramfit as gf
from oracle import exact_fit
from samples import D, pattern


def fit_aliased(X, y, match=None, **options):
    with pytest.warns(gf.RankWarning, match=match) as caught:
        fit = gf.fit(X, y, **options)
    assert [warning.filename for warning in caught] == [__file__]
    return fit


def test_a_constant_is_not_a_predictor():
    _, e = pattern(50_000)
    fit = fit_aliased(np.full(50_000, 0.1), 5 + e, "intercept=False")
    assert_array_equal(fit.aliased, [False, True])
    assert (fit.intercept, fit.df_resid) == (5, 49_999)


@pytest.mark.parametrize("n", [30, 3_000_000])
@pytest.mark.parametrize("scale", [1e-8, 1, 1e8])
def test_the_verdict_depends_on_neither_rows_nor_units(n, scale):
    d = np.arange(n) % 3 == 0
    fit = fit_aliased(np.c_[0.7 * d, 0.3 * ~d] * scale, np.arange(n) % 7)
    assert_array_equal(fit.aliased, [False, False, True])


def test_float32_is_judged_by_its_own_rounding(rng):
    a, b = rng.normal(size=(2, 1000)).astype(np.float32)
    X, y = np.c_[a, b, a + b], rng.normal(size=1000)
    assert_array_equal(fit_aliased(X, y).aliased, [False, False, False, True])
    assert gf.fit(X.astype(float), y).rank == 4


def test_constant_and_zero_columns():
    fit = fit_aliased(np.c_[D[0], np.zeros(4), np.full(4, 9)], D[1], "'x1', 'x2'")
    assert_allclose(fit.params, [1, 2, 0, 0], 1e-15)
    assert_allclose(fit.std_errors, [1.183216, 0.632456, np.nan, np.nan], 1e-6)
    assert_array_equal(np.isnan(fit.cov), fit.aliased[:, None] | fit.aliased)


@pytest.mark.parametrize("weights", [None, np.ones(4)])
def test_a_repeated_column(weights):
    assert_allclose(fit_aliased(np.c_[D[0], D[0]], D[1], weights=weights).params, [1, 2, 0], 1e-15)


@pytest.mark.parametrize("seed", range(30))
def test_exact_aliasing_is_never_missed_on_spiky_columns(seed):
    rng = np.random.default_rng(seed)
    X = np.round(rng.normal(size=(2000, 3)) * 10 ** (7 * (rng.random((2000, 3)) < 0.002)) * 2**20)
    weights = np.exp(5 * rng.normal(size=2000)) if seed % 2 else None
    fit = fit_aliased(np.c_[X, X @ [1, -3, 2]] / 3, rng.normal(size=2000), weights=weights)
    assert_array_equal(np.flatnonzero(fit.aliased), [4])


def test_exact_aliasing_is_not_missed_on_a_spike_among_repeated_values(rng):
    a, b = np.repeat(rng.normal(size=(2, 20_000, 1)), 256, axis=2)
    a[:, 184] *= 10 ** rng.uniform(7, 9, len(a))
    b[:, 5] += 1
    fits = gf.fit_many(np.stack([a, b, a + b], axis=2), b, intercept=False)
    assert_array_equal(fits.rank, 2)


@pytest.mark.parametrize("p", [10, 130, 450])
def test_aliased_columns_leave_the_rest_as_if_they_were_absent(p, rng):
    X, y = rng.normal(size=(2 * p + 9, p)), rng.normal(size=2 * p + 9)
    gone = [3, p // 2, p - 1]
    X[:, gone] = X[:, :3] @ rng.normal(size=(3, 3))
    fit, expected = fit_aliased(X, y), gf.fit(np.delete(X, gone, 1), y)
    assert_array_equal(np.flatnonzero(fit.aliased[1:]), gone)
    assert_allclose(fit.params[~fit.aliased], expected.params, 1e-9, 1e-12)
    assert_allclose(fit.std_errors[~fit.aliased], expected.std_errors, 1e-9)


def test_more_columns_than_rows_suggests_a_prior(rng):
    X, y = rng.normal(size=(60, 300)), rng.normal(size=60)
    fit = fit_aliased(X, y, "prior")
    assert (fit.rank, fit.rss) == (60, 0)
    assert_allclose(fit.predict(X), y, atol=1e-10)


def test_no_residual_freedom():
    fit = gf.fit([1, 4], [2, 11])
    assert_allclose(fit.params, [-1, 3], 1e-15)
    assert np.isnan([*fit.std_errors, fit.residual_std]).all()


@pytest.mark.parametrize("n", [40, 40_000])
def test_a_constant_response(n):
    fit = gf.fit(np.arange(n), np.full(n, 1e13 / 3))
    assert (fit.intercept, fit.coef[0], fit.rss) == (1e13 / 3, 0, 0)
    assert np.isnan(fit.r2)


def test_an_exact_fit(data):
    fit = gf.fit(data[0], 0.1 + data[0] @ [0.3, 1 / 3, 7])
    assert (fit.rss, fit.sigma, fit.r2, fit.log_likelihood) == (0, 0, 1, np.inf)


def test_the_accuracy_warning_gives_digits_that_hold(rng):
    x, z, y = rng.normal(size=(3, 500))
    X = np.c_[x, x + 1e-12 * z]
    with pytest.warns(gf.AccuracyWarning, match="about 4 digits"):
        fit = gf.fit(X, y)
    exact = exact_fit(X, y)
    assert_allclose(fit.params, exact.params, 1e-4)
    assert_allclose(fit.condition, 1 / exact.margin, 1e-3)


def test_an_interval_for_what_the_data_never_saw():
    g, h = np.array([0, 0, 0, 0, 1, 1]), np.array([0, 0, 1, 1, 0, 0])
    fit = fit_aliased(np.c_[g, h, g * h], [1, 3, 11, 13, 5, 7])
    for kind in ("mean", "observation"):
        bounds = fit.interval([[1, 1, 1], [1, 0, 0], [np.nan, 1, 1]], kind=kind)
        assert_array_equal(bounds[0], [-np.inf, np.inf])
        assert np.isfinite(bounds[1]).all()
        assert np.isnan(bounds[2]).all()


@pytest.mark.parametrize(("dtype", "step"), [("f8", 1e-7), ("f4", 0.1), ("i8", 1)])
@pytest.mark.parametrize("unit", [1, 1e-150])
@pytest.mark.parametrize("intercept", [True, False])
@pytest.mark.parametrize("cov", ["classical", "HC1"])
def test_only_rows_that_break_the_relation_are_unbounded(dtype, step, unit, intercept, cov, rng):
    a, b, c = (1000 + 30 * rng.normal(size=(3, 2000))).astype(dtype)
    X = np.c_[a, b, a + 3 * b, c]
    X, step = (X * unit, step * unit) if dtype == "f8" else (X, step)
    options = {"intercept": intercept, "cov": cov, "weights": rng.random(1000) * 1e6}
    fit = fit_aliased(X[:1000], rng.normal(size=1000), **options)
    assert np.isfinite(fit.interval(np.r_[X, 64 * X])).all()
    X[::2, 2] += step
    assert_array_equal(np.isinf(fit.interval(X)[:, 0]), np.arange(2000) % 2 == 0)
