"""One wild row costs the others no digits, and a fit is exact only if each row is."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import gramfit as gf
from gramfit.sklearn import LinearRegression, Ridge
from oracle import exact_fit
from samples import pattern

WILD = [1e11, 1e16, -3e22, 9.97e36, 1e100]


def assert_exact_answer(params, std_errors, rss, X, y, **options):
    exact = exact_fit(X, y, **options)
    assert np.all(
        np.abs(params - exact.params) <= 1e-10 * np.maximum(np.abs(exact.params), exact.std_errors)
    )
    assert_allclose([*std_errors, rss], [*exact.std_errors, exact.rss], 1e-10)


def with_wild_rows(n, p, wild, rng, rows=1, noise=1.0):
    X, slopes = rng.normal(size=(n, p)) + 2, rng.normal(size=p)
    X[rng.choice(n, rows, replace=False), np.arange(rows)] = wild
    return X, 3 + X @ slopes + noise * rng.normal(size=n)


@pytest.mark.parametrize("wild", [*WILD, 1e150])
def test_the_wild_row_on_the_line(wild):
    k, e = pattern(40)
    X, y = np.c_[[*k, wild], [*(k // 4 % 2), 1]], np.r_[k + 2 * (k // 4 % 2) + e, wild]
    fit = gf.fit(X, y)
    assert_allclose([*fit.params, fit.rss], [0, 1, 2, 40], 1e-9, 1e-9)
    assert_allclose(fit.residuals(X, y)[:40], e, 1e-9)


@pytest.mark.parametrize("wild", WILD)
@pytest.mark.parametrize(("n", "p", "rows"), [(30, 1, 1), (50, 4, 2), (9000, 3, 1), (90, 12, 3)])
@pytest.mark.parametrize("intercept", [True, False])
@pytest.mark.parametrize("weighted", [False, True])
def test_wild_rows_cost_no_digits(wild, n, p, rows, intercept, weighted, rng):
    X, y = with_wild_rows(n, p, wild, rng, rows)
    options = {"intercept": intercept} | ({"weights": rng.random(n)} if weighted else {})
    fit = gf.fit(X, np.c_[rng.normal(size=n), y], **options)
    assert_exact_answer(fit.params[:, 1], fit.std_errors[:, 1], fit.rss[1], X, y, **options)
    fits = gf.fit_groups(X, y, np.zeros(n, int), **options)
    assert_exact_answer(fits.params[0], fits.std_errors[0], fits.rss[0], X, y, **options)


@pytest.mark.parametrize("noise", [1e-10, 1e-12, 3e-13])
def test_tiny_noise_is_measured(noise, rng):
    X = rng.normal(size=(3000, 6))
    y = X @ rng.normal(size=6) + noise * rng.normal(size=3000)
    fit = gf.fit(X, y)
    assert_exact_answer(fit.params, fit.std_errors, fit.rss, X, y)


@pytest.mark.parametrize("wild", [5, *WILD])
@pytest.mark.parametrize("params", [(0, 1 / 3, 0), (0.1, 1 / 3, 2), (0, 1, 2)])
def test_rows_within_their_rounding_are_exact(wild, params):
    k = np.arange(40)
    X = np.c_[[*k, wild], [*(k // 4 % 2), 1]]
    y = params[0] + X @ params[1:]
    for fit in (gf.fit(X, y), gf.fit_many(X[None], y[None])):
        assert fit.rss == 0
        assert_allclose(np.ravel(fit.params), params, 1e-13, 1e-13)


def test_whole_numbers_on_a_line_are_exact():
    x = 3 * np.array([0, 1, 5, 10**6, 10**15, 10**18])
    assert gf.fit(x, x // 3 + 1).rss == 0
    assert gf.fit(x, x // 3 + (x == 3)).rss > 0.5


@pytest.mark.parametrize("wild", [1e22, 1e60])
def test_a_wild_row_with_no_row_to_spare(wild):
    fit = gf.fit([[1, 0], [2, 1], [wild, 1]], [4, 7, wild])
    assert_allclose([*fit.params, fit.rss], [3, 1, 2, 0], 1e-13)


@pytest.mark.parametrize("wild", [1e16, 1e60])
def test_robust_errors_beside_a_wild_row(wild, rng):
    X, y = with_wild_rows(200, 3, wild, rng)
    tame = X[:, 0] != wild
    fit = gf.fit(X, y, cov="HC0")
    expected = gf.fit(X[tame, 1:], y[tame] - fit.coef[0] * X[tame, 0], cov="HC0")
    assert_allclose(fit.std_errors[[0, 2, 3]], expected.std_errors, 1e-9)


@pytest.mark.parametrize("wild", [1e16, 9.97e36])
@pytest.mark.parametrize("p", [2, 100])
@pytest.mark.parametrize("options", [{"window": 130}, {}, {"half_life": 90}])
def test_windows_beside_a_wild_row(wild, p, options, rng):
    n = 700
    X, y = with_wild_rows(n, p, wild, rng, rows=2)
    keys = rng.integers(2, size=n)
    fits = gf.fit_rolling(X, np.c_[X[:, -1] ** 0 * rng.normal(size=n), y], groups=keys, **options)
    for row in range(320, n, 23):
        rows = np.flatnonzero(keys[: row + 1] == keys[row])[-options.get("window", n) :]
        counts = 0.5 ** (np.arange(len(rows))[::-1] / options.get("half_life", np.inf))
        expected = gf.fit(X[rows], y[rows], counts=counts)
        assert_allclose(fits.params[row, :, 1], expected.params, 1e-9, 1e-10)
        assert_allclose(fits.std_errors[row, :, 1], expected.std_errors, 1e-9)
        assert_allclose(fits.rss[row, 1], expected.rss, 1e-9)


def test_windows_are_exact_just_where_their_rows_are(rng):
    X, y = with_wild_rows(50_000, 2, 1e20, rng, noise=0)
    y[30_000] += 1e-3
    rss = gf.fit_rolling(X, y, window=100).rss[99:]
    assert not np.signbit(rss).any()
    assert_array_equal(np.flatnonzero(rss) + 99, np.arange(30_000, 30_100))


@pytest.mark.parametrize("wild", WILD)
@pytest.mark.parametrize("dtype", [int, float])
def test_a_wild_response_with_its_own_dummy(wild, dtype):
    k, e = pattern(40)
    fit = gf.fit(np.c_[[*k, 7], np.arange(41) == 40].astype(dtype), np.r_[3 + k + e, wild])
    assert_allclose([*fit.params, fit.rss], [3, 1, wild - 10, 40], 1e-12)


@pytest.mark.parametrize("wild", [1e16, 9.97e36, 1e100])
@pytest.mark.parametrize("intercept", [True, False])
def test_a_prior_beside_a_wild_row(wild, intercept, rng):
    X, y = with_wild_rows(200, 3, wild, rng)
    A = np.c_[np.ones(200), X] if intercept else X
    penalty = np.eye(A.shape[1])[-3:] * 4
    exact = exact_fit(np.r_[A, penalty], np.r_[y, 0, 0, 0], intercept=False)
    fit = gf.fit_map(X, y, alpha=16, intercept=intercept)
    assert_allclose(
        [*fit.params, fit.rss + 16 * fit.coef @ fit.coef], [*exact.params, exact.rss], 1e-10
    )
    assert_allclose(Ridge(16, fit_intercept=intercept).fit(X, y).coef_, exact.params[-3:], 1e-10)
    best = gf.fit_map(X, y, intercept=intercept)
    for factor in (1e-3, 0.9, 1.1, 1e3):
        other = gf.fit_map(X, y, alpha=best.alpha * factor, intercept=intercept)
        assert other.log_evidence < best.log_evidence


@pytest.mark.parametrize("wild", [1e16, 9.97e36, 1e100])
def test_positive_slopes_beside_the_wild_row_on_the_line(wild):
    k, e = pattern(40)
    X, y = np.c_[[*k, wild], [*(k // 4 % 2), 1]], np.r_[k + 2 * (k // 4 % 2) + e, wild]
    model = LinearRegression(positive=True).fit(X, y)
    assert_allclose([model.intercept_, *model.coef_], [0, 1, 2], 1e-9, 1e-9)


@pytest.mark.parametrize("wild", [1e11, 1e16, 9.97e36, 1e100])
@pytest.mark.parametrize("intercept", [True, False])
@pytest.mark.parametrize("alpha", [0, 16])
def test_positive_slopes_beside_a_wild_row(wild, intercept, alpha, rng):
    X, counts = rng.normal(size=(200, 6)), rng.integers(1, 4, 200)
    X[7, 1] = wild
    slopes = np.array([2, 0.7, -1, 3, -2, 1])
    y = X @ slopes + rng.normal(size=200)
    model = Ridge(alpha) if alpha else LinearRegression()
    model.set_params(positive=True, fit_intercept=intercept).fit(X, np.c_[X[:, 0], y], counts)
    A = np.c_[np.ones((200, int(intercept))), X[:, slopes > 0]].repeat(counts, axis=0)
    penalty = np.eye(A.shape[1])[-4:] * np.sqrt(alpha)
    exact = exact_fit(np.r_[A, penalty], np.r_[y.repeat(counts), 0, 0, 0, 0], intercept=False)
    assert_allclose(model.coef_[1, slopes > 0], exact.params[-4:], 1e-10)
    assert_array_equal(model.coef_[1, slopes < 0], 0)
