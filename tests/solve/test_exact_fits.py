"""Data without noise is fitted exactly, whatever the sizes of its rows, and no other data is."""

import numpy as np
import pytest
from numpy.lib.stride_tricks import sliding_window_view
from numpy.testing import assert_allclose, assert_array_equal

import gramfit as gf
from oracle import exact_fit

DESIGNS = {
    "gaussian": lambda rng, shape: rng.normal(size=shape),
    "lognormal": lambda rng, shape: np.exp(4 * rng.normal(size=shape)),
    "twelve decades": lambda rng, shape: 10 ** rng.uniform(-6, 6, shape),
    "half zero": lambda rng, shape: rng.normal(size=shape) * rng.integers(2, size=shape),
    "sparse lognormal": lambda rng, shape: rng.lognormal(0, 4, shape) * rng.integers(2, size=shape),
    "integers": lambda rng, shape: rng.integers(5, size=shape),
    "whole floats": lambda rng, shape: rng.integers(-2, 3, shape).astype(float),
}


def test_whole_columns_whose_terms_cancel():
    k = np.arange(40)
    X = np.c_[k % 5, k // 5]
    assert gf.fit(X, X @ [0.1, -0.3]).rss == 0


@pytest.mark.parametrize("x", [10.0 ** np.arange(8), 1.5 ** np.arange(40), 10.0 ** np.arange(90)])
def test_a_line_over_many_decades(x):
    y = 0.1 * x + 0.3
    assert gf.fit(x, y).rss == 0
    y[1] += 1e-11
    assert gf.fit(x, y).rss > 0


def test_an_exact_fit_has_the_parameters_of_least_squares():
    x = 10.0 ** np.arange(8)
    y = 0.1 * x + 0.3
    assert_allclose(gf.fit(x, y).params, exact_fit(x[:, None], y).params, 1e-14)


@pytest.mark.parametrize("design", DESIGNS)
@pytest.mark.parametrize("constant", [None, 0, 0.3])
def test_fits_and_groups_without_noise(design, constant, rng):
    options = {"intercept": constant is not None}
    for n, p in [(8, 1), (8, 3), (40, 2), (40, 6), (2500, 3)] * 4:
        X = DESIGNS[design](rng, (n, p))
        Y = X @ (rng.normal(size=(p, 2)) * (rng.random((p, 2)) < 0.8)) + (constant or 0)
        assert_array_equal(gf.fit(X, Y, **options).rss, 0)
        assert_array_equal(gf.fit(X, Y, weights=rng.integers(3, size=n) + 0.5, **options).rss, 0)
        keys = rng.permutation(n) % max(n // 20, 1)
        assert_array_equal(gf.fit_groups(X, Y, keys, **options).rss, 0)


@pytest.mark.parametrize("design", DESIGNS)
@pytest.mark.parametrize("constant", [0, 0.3])
@pytest.mark.parametrize("options", [{"window": 8}, {"window": 60}, {}, {"half_life": 20}])
def test_windows_without_noise(design, constant, options, rng):
    for p in (1, 2, 3):
        X = DESIGNS[design](rng, (1500, p))
        y = X @ rng.normal(size=p) + constant
        # Where y is all but constant, its rounding is over 1e-14 of its spread: a margin too wide.
        varies = sliding_window_view(y, 8)[53:].std(axis=1) > constant / 50
        assert_array_equal(gf.fit_rolling(X, y, **options).rss[60:][varies], 0)


def test_windows_are_exact_again_once_a_slight_error_has_left(rng):
    x = np.exp(4 * rng.normal(size=3000))
    wrong = np.arange(100, 3000, 100)
    x[wrong] = 1
    y = 0.1 * x + 0.3
    y[wrong] += 1e-9
    rss = gf.fit_rolling(x, y, window=30).rss[29:]
    assert_array_equal(np.flatnonzero(rss) + 29, np.ravel(wrong[:, None] + np.arange(30)))


@pytest.mark.parametrize("wrong", [0, 2000, 4999])
def test_one_small_row_off_the_model_is_seen(wrong, rng):
    X = np.exp(4 * rng.normal(size=(5000, 2)))
    X[wrong] = 1
    y = X @ [0.1, 0.7] + 0.3
    y[wrong] += 1e-12
    assert gf.fit(X, y).rss > 0


def test_absent_rows_have_no_say(rng):
    x = np.exp(4 * rng.normal(size=5000))
    y, weights = 0.1 * x + 0.3, np.ones(5000)
    y[:1500], y[3000], weights[3000] = np.nan, 7, 0
    assert gf.fit(x, y, weights=weights, missing="drop").rss == 0


@pytest.mark.filterwarnings("ignore::gramfit.RankWarning", "ignore::gramfit.AccuracyWarning")
def test_rows_and_weights_over_forty_decades(rng):
    for _ in range(3000):
        X = 10 ** rng.uniform(-20, 20, (8, 2))
        y = X @ rng.normal(size=2)
        for fit in gf.fit(X, y), gf.moments(X, y, weights=y**-2).fit():
            assert fit.rss == 0 or fit.rank < 3
