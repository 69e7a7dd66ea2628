import datetime
import pickle

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import gramfit as gf

STEPS = {
    "even": lambda rng, n: np.ones(n, int),
    "random": lambda rng, n: rng.integers(4, size=n),
    "tied": lambda rng, n: 20 * (rng.random(n) < 0.05),
    "bursts": lambda rng, n: np.where(np.arange(n) // 700 % 2, 0, rng.integers(9, size=n)),
    "pauses": lambda rng, n: np.where(rng.random(n) < 0.002, rng.integers(3000, size=n), 1),
}


@pytest.mark.parametrize("steps", STEPS)
@pytest.mark.parametrize(
    ("window", "half_life"), [(9, None), (240, 90), (700, None), (2500, 900), (None, 300)]
)
@pytest.mark.parametrize(("n", "p", "groups"), [(6000, 2, 1), (6000, 3, 3), (3000, 30, 1)])
def test_each_window_is_the_fit_of_its_rows(steps, window, half_life, n, p, groups, rng):
    check_windows(steps, window, half_life, n, p, groups, rng)


@pytest.mark.parametrize("steps", ["random", "pauses"])
def test_wide_windows_of_time(steps, rng):
    check_windows(steps, 400, 500, 600, 130, 1, rng)


def check_windows(steps, window, half_life, n, p, groups, rng):
    X, y, keys = rng.normal(size=(n, p)), rng.normal(size=n), rng.integers(groups, size=n)
    times, weights = STEPS[steps](rng, n).cumsum(), rng.uniform(0.5, 2, n)
    y[::97] = np.nan
    options = {"window": window, "half_life": half_life, "min_rows": 1, "missing": "drop"}
    fits = gf.fit_rolling(X, y, times=times, groups=keys, weights=weights, **options)
    floats = gf.fit_rolling(X, y, times=1.0 * times, groups=keys, weights=weights, **options)
    assert_array_equal(fits.params, floats.params)
    for i in range(1, n, 7):
        ages = times[i] - times[: i + 1]
        rows = np.flatnonzero(
            (ages < (window or np.inf)) & (keys[: i + 1] == keys[i]) & ~np.isnan(y[: i + 1])
        )
        counts = 0.5 ** (ages[rows] / (half_life or np.inf))
        assert_allclose(fits.nobs[i], counts.sum(), 1e-11)
        if i % 5 == 0 and (counts > 1e-3).sum() > p + 5:
            roots = np.sqrt(counts * weights[rows])
            A = np.c_[np.ones(len(rows)), X[rows]] * roots[:, None]
            assert_allclose(fits.params[i], np.linalg.lstsq(A, y[rows] * roots)[0], atol=1e-10)


@pytest.mark.parametrize("step", [1, 86_400 * 10**9, 0.25])
def test_even_times_give_the_windows_of_rows(step, data):
    times = step * np.arange(200)
    found = gf.fit_rolling(*data, times=times, window=30 * step, half_life=50 * step)
    assert_allclose(found.params, gf.fit_rolling(*data, window=30, half_life=50).params, 1e-11)


def test_a_wild_row_leaves_with_its_time(rng):
    x, times = np.arange(900.0) % 5, rng.integers(3, size=900).cumsum()
    y = 4 - x + 1e-3 * rng.normal(size=900)
    x[300] = y[300] = 1e13
    fits = gf.fit_rolling(x, y, times=times, window=60, half_life=40)
    for i in range(290, 400):
        rows = np.flatnonzero(times[: i + 1] > times[i] - 60)
        alone = gf.fit(x[rows], y[rows], counts=0.5 ** ((times[i] - times[rows]) / 40))
        assert_allclose([*fits.params[i], fits.rss[i]], [*alone.params, alone.rss], 1e-9)


DAYS = np.datetime64("2024-03-01") + np.random.default_rng(0).integers(3, size=200).cumsum()
ZONED = pd.DatetimeIndex(DAYS).tz_localize("UTC").tz_convert("Europe/Paris")


@pytest.mark.parametrize(
    "times",
    [
        DAYS,
        DAYS.astype("M8[ns]"),
        DAYS.astype(">M8[s]"),
        DAYS.tolist(),
        DAYS - DAYS[0],
        ZONED,
        list(ZONED),
        pd.Series(ZONED),
        pd.Series(DAYS.tolist()),
        pd.Series(DAYS).astype("category"),
        pd.Series(ZONED).astype("timestamp[us, tz=Europe/Paris][pyarrow]"),
        pl.Series(DAYS),
        pl.from_pandas(pd.Series(ZONED)),
        pa.array(DAYS),
        pa.chunked_array([ZONED[:7], ZONED[7:]]),
    ],
    ids=lambda times: type(times).__name__,
)
@pytest.mark.parametrize(
    "window",
    [
        "30D",
        "720 h",
        "29.5d",
        datetime.timedelta(30),
        np.timedelta64(30, "D"),
        pd.Timedelta(days=30),
    ],
    ids=str,
)
def test_times_and_spans_in_any_form(times, window, data):
    expected = gf.fit_rolling(*data, times=DAYS.astype(int), window=30, half_life=14)
    found = gf.fit_rolling(*data, times=times, window=window, half_life="2W")
    assert_allclose(found.params[40:], expected.params[40:], 1e-11)


def test_nanoseconds_decide_at_any_date(data):
    times = np.datetime64("2200-01-01", "ns") + np.arange(200)
    assert gf.fit_rolling(*data, times=times, window="7ns").nobs[-1] == 7
    ends = np.r_[np.full(100, -(2**63)), np.full(100, 2**63 - 1)]
    assert gf.fit_rolling(*data, times=ends, window=10**30).nobs[-1] == 100


def test_a_missing_time_is_a_missing_row(data):
    X, y = data
    times, kept = DAYS.copy(), np.arange(200) % 9 > 0
    times[~kept] = np.datetime64("NaT")
    with pytest.raises(ValueError, match="times has a missing value at row 0"):
        gf.fit_rolling(X, y, times=times, window="30D")
    found = gf.fit_rolling(X, y, times=times, window="30D", missing="drop")
    expected = gf.fit_rolling(X[kept], y[kept], times=DAYS[kept], window="30D")
    assert_array_equal(found.params[kept], expected.params)
    assert np.isnan(found.params[~kept]).all()
    assert_array_equal(found.predict(X, lag=1)[kept], expected.predict(X[kept], lag=1))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"times": np.r_[:50, 3, 51:200]}, "goes back at row 50"),
        ({"times": np.r_[:50, 3, 51:200], "groups": np.arange(200) % 2}, "row 50.*row 48 of its"),
        ({"times": np.r_[:199, np.inf]}, "inf at row 199"),
        ({"times": np.arange(5)}, "times has 5"),
        ({"times": DAYS, "window": 30}, "give a timedelta"),
        ({"times": DAYS, "window": "1M"}, "no fixed length"),
        ({"times": DAYS, "window": np.timedelta64(1, "M")}, "no fixed length"),
        ({"times": DAYS, "half_life": "0D"}, "must be positive"),
        ({"times": np.arange(200), "window": "30D"}, "in their unit"),
        ({"times": np.arange(200), "window": np.nan}, "must be positive"),
        ({"times": DAYS.astype(str)}, "parse any text"),
        ({"window": "30D"}, "pass times="),
    ],
)
def test_bad_times(data, options, message):
    with pytest.raises((TypeError, ValueError), match=message):
        gf.fit_rolling(*data, **options)


@pytest.mark.parametrize("lag", [1, 3, 10**30])
def test_a_lag_predicts_from_earlier_rows_of_the_same_group(lag, data, rng):
    X, y = data
    keys = rng.integers(3, size=200)
    fits = gf.fit_rolling(X, y, window=20, groups=keys)
    params = pd.DataFrame(fits.params).groupby(keys).shift(min(lag, 200)).to_numpy()
    keys[:] = 0  # The result must not hold this array.
    found = pickle.loads(pickle.dumps(fits)).predict(X, lag=lag)
    assert_allclose(found, params[:, 0] + (params[:, 1:] * X).sum(axis=1), 1e-12)


def test_a_lag_is_only_for_windows(data):
    with pytest.raises(ValueError, match="lag is -1"):
        gf.fit_rolling(*data).predict(data[0], lag=-1)
    with pytest.raises(ValueError, match="only for the result of fit_rolling"):
        gf.fit_groups(*data, np.zeros(200)).predict(data[0], groups=np.zeros(200), lag=1)


def test_a_formula_names_its_times(data):
    frame = pl.DataFrame({"x": data[0][:, 0], "y": data[1], "day": DAYS})
    fits = gf.fit_formula("y ~ .", frame, gf.fit_rolling, times="day", window="30D")
    expected = gf.fit_rolling(frame["x"], frame["y"], times=DAYS, window="30D")
    assert_array_equal(fits.predict(frame, lag=1), expected.predict(frame["x"], lag=1))
