"""A few weak columns among many are repaired from the rows, to the promise and without a second
pass over all products."""

import warnings

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import gramfit as gf
from hard_problems import FLAWS, flawed_problem
from oracle import exact_fit


def quiet_fit(X, y, **options):
    with warnings.catch_warnings(action="ignore"):
        return gf.fit(X, y, **options)


@pytest.mark.parametrize("flaw", FLAWS)
def test_the_promise_and_the_aliasing_rule_hold(flaw):
    plain = 0
    for seed in range(8):
        X, y, options = flawed_problem(seed, flaw, 64 + seed)
        exact, fit = exact_fit(X, y, **options), quiet_fit(X, y, **options)
        plain += not fit.extended
        if not exact.doubtful:
            assert exact.error_of(fit, rows_at_hand=True) <= exact.allowed_error, seed
            assert_allclose(fit.condition, 1 / exact.margin, 1e-4)
    assert plain >= 3


@pytest.fixture
def wide(rng):
    X = rng.normal(size=(3000, 240))
    return X, X @ rng.normal(size=240) + rng.normal(size=3000)


@pytest.mark.parametrize("intercept", [True, False])
def test_everything_else_agrees_with_the_extended_pass(intercept, wide, rng):
    X, y = wide
    X[:, 7], X[:, 100], X[:, 200] = X[:, 3] + 1e-7 * X[:, 7], X[:, 1] - X[:, 2], 5
    Y = np.c_[y, X[:, :9].sum(axis=1) + 1e-6 * rng.normal(size=len(y))]
    fit = quiet_fit(X, Y, intercept=intercept)
    with warnings.catch_warnings(action="ignore"):
        other = gf.moments(X, Y).fit(intercept=intercept)
    assert (fit.extended, other.extended) == (False, True)
    assert_array_equal(fit.aliased, other.aliased)
    for name in ("rss", "r2", "f_statistic", "log_likelihood", "std_errors", "df_model"):
        assert_allclose(getattr(fit, name), getattr(other, name), 1e-9, err_msg=name)
    assert_allclose(fit.residuals(X, Y) / fit.sigma, other.residuals(X, Y) / fit.sigma, 0, 1e-9)
    new = np.r_[X[:5], rng.normal(size=(2, 240))]
    assert_allclose(fit.interval(new, kind="mean"), other.interval(new, kind="mean"), 1e-7)
    for threads in (1, 5):
        again = quiet_fit(X, Y, intercept=intercept, threads=threads)
        assert_array_equal(again.params, fit.params)


@pytest.mark.parametrize("offset", [1e4, 1e8])
def test_a_constant_column_explains_an_offset(offset, wide):
    X, y = wide[0], wide[1] + offset
    fit, expected = gf.fit(np.c_[np.ones(len(y)), X], y, intercept=False), gf.fit(X, y)
    assert_allclose([fit.r2, fit.f_statistic], [expected.r2, expected.f_statistic], 1e-10)


def test_weak_columns_with_offsets_and_no_intercept(rng):
    for _ in range(4):
        X = rng.standard_cauchy((200, 64))
        X[:, [10, 30, 50]] = X[:, :3] + 3e-7 * (1 + rng.normal(size=(200, 3)) / 3)
        y = X @ rng.normal(size=64) + rng.normal(size=200)
        fit = gf.fit(X, y, intercept=False)
        assert not fit.extended
        assert exact_fit(X, y, intercept=False).error_of(fit) < 1e-11


def test_an_exact_fit_is_called_exact(wide):
    X = np.round(100 * wide[0])
    fit = gf.fit(X, 3 + X @ np.arange(240))
    assert (fit.extended, fit.rss) == (False, 0)
    assert_allclose(fit.params, np.r_[3, np.arange(240)], 1e-14, 1e-10)
    y = 3 + X @ np.arange(240)
    y[5] += 1e-6
    assert_allclose(gf.fit(X, y).rss, 1e-12 * (1 - 241 / 3000), 0.05)


@pytest.mark.parametrize("spare", [2, 5, 10, 300])
@pytest.mark.parametrize("p", [64, 130])
def test_many_exact_targets_of_integers_with_few_rows_to_spare(p, spare, rng):
    X, slopes = rng.integers(-1000, 1000, (p + spare, p)), rng.integers(-3, 4, (p, 200))
    fit = gf.fit(X, X @ slopes)
    assert_array_equal(fit.rss, 0)
    assert_array_equal(fit.coef, slopes)


def test_many_close_targets_are_repaired_to_the_promise(rng):
    X = rng.normal(size=(400, 64))
    Y = X @ rng.normal(size=(64, 40)) + 1e-9 * rng.normal(size=(400, 40))
    fit = gf.fit(X, Y)
    assert not fit.extended
    for t in (0, 17, 39):
        exact = exact_fit(X, Y[:, t])
        alone = gf.fit(X, Y[:, t])
        assert exact.error_of(alone, rows_at_hand=True) <= exact.allowed_error
        assert_allclose(fit.params[:, t], alone.params, 1e-12, 1e-19)
        assert_allclose(fit.std_errors[:, t], alone.std_errors, 1e-11)


def test_a_column_too_small_to_square_is_not_taken_for_zeros(wide):
    X, y = wide
    X[:, 9] = np.tile([1, -1], 1500)
    expected = gf.fit(X, y).params
    X[:, 9] *= 2.0**-600
    expected = expected * np.where(np.arange(241) == 10, 2.0**600, 1)
    assert_allclose(gf.fit(X, y).params, expected, 1e-9)
