import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

import gramfit as gf


@pytest.mark.filterwarnings("ignore::gramfit.RankWarning")
@settings(max_examples=120)
@given(
    st.integers(0, 2**32),
    st.sampled_from([None, 12, 63, 64, 65, 256, 257, 300, 511, 513, 771, 1031, 1500]),
    st.sampled_from([None, None, 25.0, 400.0]),
    st.sampled_from([1, 3, 9]),
    st.tuples(*[st.booleans()] * 5),
)
def test_each_window_equals_a_fresh_fit(seed, window, half_life, p, flags):
    weighted, grouped, gappy, intercept, two = flags
    rng, n = np.random.default_rng(seed), 4000
    X = rng.normal(size=(n, p)).cumsum(axis=0) + 1e6
    y = rng.normal(size=(n, 2) if two else n)
    weights = rng.uniform(0.5, 2, n) if weighted else np.ones(n)
    keys = rng.choice(3, n, p=[0.8, 0.19, 0.01]) if grouped else np.zeros(n, int)
    X[rng.random(n) < 0.03 * gappy, 0] = np.nan
    options = {"intercept": intercept, "missing": "drop"}
    fits = gf.fit_rolling(
        X,
        y,
        window=window,
        half_life=half_life,
        groups=keys if grouped else None,
        weights=weights if weighted else None,
        keep_cov=p == 1,
        **options,
    )
    assert fits.dropped == np.isnan(X).sum()
    for row in [*rng.integers(n, size=12), 0, n - 1]:
        series = np.flatnonzero(keys[: row + 1] == keys[row])
        rows = series[-(window or n) :]
        if len(series) < (window or 0) or np.isfinite(X[rows, 0]).sum() <= p + intercept:
            assert np.isnan(fits.params[row]).all()
            continue
        counts = 0.5 ** (np.arange(len(rows))[::-1] / (half_life or np.inf))
        fit = gf.fit(X[rows], y[rows], weights=weights[rows], counts=counts, **options)
        for name in (
            "params",
            "std_errors",
            "sigma",
            "r2",
            "log_likelihood",
            "nobs",
            *["cov"] * (p == 1),
        ):
            assert_allclose(getattr(fits, name)[row], getattr(fit, name), 1e-8, 1e-13, err_msg=name)


def test_output_starts_at_min_rows():
    x = np.arange(8.0)
    slopes = gf.fit_rolling(x, x**2, window=3, min_rows=2).coef[:, 0]
    assert_allclose(slopes, [np.nan, 1, 2, 4, 6, 8, 10, 12], 1e-15)


def test_an_outlier_leaves_with_its_window():
    x = np.arange(200.0) % 5
    y = 4 - x
    x[7] = 1e10
    assert_allclose(gf.fit_rolling(x, y, window=12).params[19:], [[4, -1]] * 181, 1e-15)


def test_decay_is_not_precision(rng):
    x = rng.normal(size=5000)
    assert_allclose(
        gf.fit_rolling(x, x + 0.1 * rng.normal(size=5000), half_life=100).sigma[-1], 0.1, 0.15
    )


def test_gaps_do_not_blank_the_output(rng):
    x, y = rng.normal(size=(2, 1000))
    x[::50] = np.nan
    fits = gf.fit_rolling(x, y, window=250, missing="drop")
    assert_array_equal(np.isnan(fits.sigma), np.arange(1000) < 249)
    assert_array_equal(np.isnan(fits.predict(x)), np.isnan(x) | (np.arange(1000) < 249))


@pytest.mark.parametrize("window", [9, 10**30])
def test_a_window_longer_than_the_data(window):
    fits = gf.fit_rolling(np.arange(5.0), np.arange(5.0) ** 2, window=window)
    assert np.isnan(fits.params).all()
    assert not fits.aliased.any()


def test_a_column_that_is_constant_for_a_while(rng):
    X, y = rng.normal(size=(100, 2)), rng.normal(size=100)
    X[30:60, 0] = 0.1
    fits = gf.fit_rolling(X, y, window=10)
    assert_array_equal(np.flatnonzero(fits.aliased[:, 1]), np.arange(39, 60))
    assert_allclose(fits.params[45, [0, 2]], gf.fit(X[36:46, 1], y[36:46]).params)


def test_every_thread_count_gives_the_same_bits(rng):
    X, y = rng.normal(size=(30_000, 2)), rng.normal(size=30_000)
    assert_array_equal(*(gf.fit_rolling(X, y, window=900, threads=t).params for t in (1, 3)))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"window": 0}, "window is 0"),
        ({"window": 5, "min_rows": 6}, "holds only 5"),
        ({"half_life": -1}, "half_life is -1"),
        ({"groups": [1, 2]}, "groups has 2"),
    ],
)
def test_bad_windows(data, options, message):
    with pytest.raises(ValueError, match=message):
        gf.fit_rolling(*data, **options)


@pytest.mark.parametrize(("n", "p"), [(30_000, 22), (900, 110), (460, 200)])
@pytest.mark.parametrize("options", [{}, {"window": 211}, {"window": 400, "half_life": 300}])
@pytest.mark.parametrize("grouped", [False, True])
def test_many_batches_and_wide_windows(n, p, options, grouped, rng):
    X, y, weights = rng.normal(size=(n, p)), rng.normal(size=n), rng.uniform(0.5, 2, n)
    y[7], keys = np.nan, (rng.random(n) < 0.04) * grouped
    fits = gf.fit_rolling(X, y, weights=weights, groups=keys, missing="drop", **options)
    assert fits.dropped == 1
    for row in np.flatnonzero(keys == 0)[410 :: n // 40]:
        rows = np.flatnonzero(keys[: row + 1] == 0)[-options.get("window", n) :]
        counts = 0.5 ** (np.arange(len(rows))[::-1] / options.get("half_life", np.inf))
        rows, counts = rows[rows != 7], counts[rows != 7]
        roots = np.sqrt(counts * weights[rows])
        A = np.c_[np.ones(len(rows)), X[rows]] * roots[:, None]
        assert_allclose(fits.params[row], np.linalg.lstsq(A, y[rows] * roots)[0], atol=1e-10)
        assert_allclose(fits.nobs[row], counts.sum())
