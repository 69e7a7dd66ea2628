"""64-bit integers are exact: every call gives what it gives with the origin taken off."""

from fractions import Fraction

import numpy as np
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import gramfit as gf
from samples import pattern

T = 1_700_000_000 * 10**9
ORIGINS = [(T + 77, "i8"), (-T, ">i8"), (2**64 - 10**9, "u8"), (2**53 - 5000, "i8")]


def problem(n, origin, dtype, rng, step=1000):
    """X and y near 0, as floats, and the same as integers at the origin."""
    X = np.c_[step * np.arange(n) + rng.integers(step, size=n), rng.integers(9, size=n)]
    y = X @ [1, 7] + rng.integers(50, size=n)
    far = [(a.astype(object) + origin).astype(dtype) for a in (X, y)]
    return (X * 1.0, y * 1.0), far


def test_nanosecond_times():
    k, e = pattern(40)
    x = T + 1000 * k
    y = x + 5000 + 20 * e.astype(int)
    for fit in (gf.fit(x, y), gf.fit_stream([(x[:8], y[:8]), (x[8:], y[8:])])):
        assert_allclose([*fit.params, fit.sigma], [5000, 1, 20], 1e-12)
        assert_allclose(fit.residuals(x, y), 20 * e, 1e-12)


@pytest.mark.parametrize(("origin", "dtype"), ORIGINS)
@pytest.mark.parametrize(("n", "step"), [(41, 1), (41, 1000), (30_003, 1), (30_003, 1000)])
@pytest.mark.parametrize("weighted", [False, True])
def test_the_origin_changes_nothing(origin, dtype, n, step, weighted, rng):
    near, far = problem(n, origin, dtype, rng, step)
    options = {"weights": rng.random(n) * (np.arange(n) % 9 > 0)} if weighted else {}
    for call in (gf.fit, gf.fit_map, gf.fit_laplace, lambda *a, **o: gf.fit(*a, cov="HC3", **o)):
        fit, expected = call(*far, **options), call(*near, **options)
        assert_allclose(fit.coef, expected.coef, 1e-9)
        assert_allclose(fit.std_errors[1:], expected.std_errors[1:], 1e-9)
        assert_allclose(fit.residuals(*far), expected.residuals(*near), atol=1e-6)
    assert_allclose(
        fit.influence(*far, **options)[:3], expected.influence(*near, **options)[:3], 0, 1e-8
    )


@pytest.mark.parametrize(("origin", "dtype"), ORIGINS)
@pytest.mark.parametrize("options", [{}, {"window": 9}, {"window": 600}, {"half_life": 30}])
def test_windows_and_groups(origin, dtype, options, rng):
    near, far = problem(1500, origin, dtype, rng)
    keys = rng.integers(2, size=1500)
    for call in (
        lambda X, y: gf.fit_rolling(X, y, **options),
        lambda X, y: gf.fit_rolling(X, y, groups=keys, **options),
        lambda X, y: gf.fit_groups(X, y, keys + np.arange(1500) // 30),
    ):
        fits, expected = call(*far), call(*near)
        assert_allclose(fits.coef, expected.coef, 1e-9, 1e-9)
        assert_allclose(fits.sigma, expected.sigma, 1e-9)


def test_predictions_see_every_digit():
    k, e = pattern(40)
    fit, fits = gf.fit(T + k, k + e), gf.fit_groups(T + k, k + e, k // 20)
    assert_allclose(fit.predict(T + k), k, atol=1e-11)
    assert_allclose(fits.predict(T + k, groups=k // 20), k, atol=1e-11)
    assert_allclose(fit.interval(T + k), gf.fit(k, k + e).interval(k), atol=1e-11)
    expected = -20 * np.log(2 * np.pi) - 20
    y, params = T + k + 3 + e.astype(int), [3.0, 1.0]
    assert_allclose(gf.log_likelihood(T + k, y, params, 1.0), expected, 1e-14)
    assert_allclose(gf.moments(T + k, y).log_likelihood(params, 1.0), expected, 1e-12)


def test_integers_that_span_more_than_a_double_holds():
    k, e = pattern(40)
    x = T + (10**16 + 1) * (k - 20)
    fit = gf.fit(x, x + 5000 + 20 * e.astype(int))
    assert_allclose([*fit.params, fit.sigma], [5000, 1, 20], 1e-10)


def test_chunks_with_nulls(rng):
    near, (X, y) = problem(900, T, "i8", rng)
    gaps = rng.random(900) < 0.1
    column = pa.array(X[:, 0], mask=gaps)
    table = pa.table({"t": pa.chunked_array([column[:333], column[333:]]), "b": X[:, 1]})
    fit, expected = gf.fit(table, y, missing="drop"), gf.fit(*near, counts=~gaps)
    assert_allclose([*fit.coef, fit.rss], [*expected.coef, expected.rss], 1e-10)
    assert_array_equal(np.isnan(fit.predict(table)), gaps)


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("n", [40, 20_000])
def test_only_true_dependence_is_aliased(n, weighted, rng):
    a, weights = T + 77 + rng.integers(3, size=n), rng.random(n) if weighted else None
    X, y = np.c_[a, np.full(n, T + 7), 3 * a - 11], rng.normal(size=n)
    with pytest.warns(gf.RankWarning):
        fit = gf.fit(X, y, weights=weights)
    assert_array_equal(fit.aliased, [False, False, True, True])
    assert_array_equal(gf.fit_rolling(X, y, weights=weights).aliased[-1], fit.aliased)
    assert gf.fit(a, X[:, 1], weights=weights).rss == gf.fit(a, X[:, 2], weights=weights).rss == 0


def test_an_empty_part_of_floats_leaves_integers_exact():
    k, e = pattern(40)
    total = gf.moments(np.empty((0, 1)), np.empty(0)) + gf.moments(T + k, k + e)
    assert Fraction(gf.Moments.from_bytes(total.to_bytes()).fit().coef[0]) == 1
