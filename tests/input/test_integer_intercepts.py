"""Large integers keep a small intercept, however their rows are cut and merged.

The intercept multiplies a slope's error by the size of the integers, so it shows the last digits of
every merge. Each problem is made of runs of four rows that have the same exact fit.
"""

import pickle
import struct
import zlib
from functools import reduce

import numpy as np
import pytest
from numpy.testing import assert_allclose

import gramfit as gf
from oracle import exact_fit

T = 1_700_000_000 * 10**9
ORIGINS = [(T, "i8"), (-T - 77, ">i8"), (2**64 - 10**10, "u8"), (T // 1000, "i8")]


def problem(n, origin=T, dtype="i8", step=1000, noise=20):
    k, e = np.arange(n), np.resize([1, -1, -1, 1], n)
    x = (step * k).astype(object) + origin
    return x.astype(dtype), (x + 5000 + noise * e).astype(dtype)


def parts(X, y, size):
    return [(X[i : i + size], y[i : i + size]) for i in range(0, len(y), size)]


def assert_exact(params, X, y):
    assert_allclose(params, exact_fit(X, y).params, 1e-11, 1e-11)


@pytest.mark.parametrize(("origin", "dtype"), ORIGINS)
@pytest.mark.parametrize("step", [1, 1000])
@pytest.mark.parametrize("size", [1, 2, 7, 9, 39])
def test_streams_in_any_chunks(origin, dtype, step, size):
    x, y = problem(40, origin, dtype, step)
    assert_exact(gf.fit_stream(parts(x, y, size)).params, x, y)


@pytest.mark.parametrize("noise", [0, 20])
def test_moments_that_are_stored_and_added_in_any_order(noise, rng):
    x, y = problem(2000, noise=noise)
    order = rng.permutation(2000)
    pieces = [gf.moments(*part) for part in parts(x[order], y[order], 151)]
    pieces.insert(0, gf.moments(np.empty(0), np.empty(0)))
    stored = [gf.Moments.from_bytes(piece.to_bytes()) for piece in pieces]
    assert sum(stored).to_bytes() == sum(pieces).to_bytes()
    for total in (
        sum(stored),
        sum(stored[:5]) + sum(stored[5:]),
        reduce(lambda total, piece: piece + pickle.loads(pickle.dumps(total)), pieces),
    ):
        assert_exact(total.fit().params, x, y)


def test_floats_and_other_targets_beside_the_integers(rng):
    x, y = problem(120)
    other = np.repeat(rng.integers(9, size=30), 4) / 4
    rows = np.array(list(zip(other.tolist(), x.tolist(), strict=True)), object)
    total = sum(gf.moments(*part) for part in parts(rows, np.c_[y, 2 * y - 7], 7))
    assert_allclose(total.fit().params.T, [[5000, 0, 1], [9993, 0, 2]], 1e-11, 1e-11)
    assert_allclose(total.fit(columns=[1]).params.T, [[5000, 1], [9993, 2]], 1e-11)


@pytest.mark.parametrize("noise", [20, 20_001])
@pytest.mark.parametrize("n", [2000, 100_000])
def test_a_long_fit(n, noise):
    x, y = (np.resize(values, n) for values in problem(40, noise=noise))
    for fit in (gf.fit(x, y), gf.moments(x, y).fit(), gf.fit_groups(x, y, np.zeros(n, int))):
        assert_exact(np.ravel(fit.params), x[:40], y[:40])


@pytest.mark.parametrize(("origin", "dtype"), ORIGINS)
@pytest.mark.parametrize("window", [8, 600, None])
def test_windows(origin, dtype, window):
    x, y = problem(3000, origin, dtype)
    params = gf.fit_rolling(x, y, window=window).params
    length = window or 3000
    for end in (length, 1204, 2000, 3000):
        rows = slice(max(end - length, 0), end)
        assert_exact(params[end - 1], x[rows], y[rows])
    assert_allclose(params[(window or 4) - 1 :: 4, 0], 5000, 1e-11)


def test_weights_whose_roots_are_exact():
    x, y = problem(40)
    weights = np.repeat(np.arange(10.0), 4) ** 2
    total = sum(
        gf.moments(x[i : i + 7], y[i : i + 7], weights=weights[i : i + 7]) for i in range(0, 40, 7)
    )
    assert_allclose(total.fit().params, [5000, 1], 1e-11)
    assert_allclose(gf.fit_rolling(x, y, weights=weights, window=8).params[7::4, 0], 5000, 1e-11)


def test_windows_far_from_each_other():
    bursts = [problem(40, origin) for origin in (0, T, -3 * T, T + 10**16)]
    x, y = np.concatenate(bursts, axis=1)
    for groups in (None, np.arange(160) // 40):
        intercepts = gf.fit_rolling(x, y, window=8, groups=groups).params[:, 0]
        assert_allclose(intercepts.reshape(4, 40)[:, 7::4], 5000, 1e-11)


def test_windows_of_wide_data(rng):
    x, y = problem(1000)
    X = np.c_[x, np.repeat(rng.integers(1000, size=(250, 199)), 4, axis=0)]
    assert_allclose(gf.fit_rolling(X, y, window=960).params[959::4, 0], 5000, 1e-11)


def test_a_stored_third_term_must_be_finite():
    body = gf.moments(*problem(7)).to_bytes()[:-16] + struct.pack("<d", np.nan)
    with pytest.raises(ValueError, match="corrupt"):
        gf.Moments.from_bytes(body + struct.pack("<Q", zlib.crc32(body)))


@pytest.mark.parametrize("step", [1, 7, 1000, 999_983])
@pytest.mark.parametrize("slope", [1, -2, 3])
@pytest.mark.parametrize("rows", [3, 8, 40, 500])
def test_integers_without_noise_keep_their_intercept(step, slope, rows):
    x = 1_700_000_000 * 10**9 + step * np.arange(rows)
    y = slope * x + 5000
    windows = gf.fit_rolling(x, y, window=min(rows, 8)).params[min(rows, 8) - 1 :]
    for params in gf.fit(x, y).params, *windows:
        np.testing.assert_allclose(params, [5000, slope], rtol=1e-11)
