"""One fit out of `Fits`, and fits by target."""

import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import gramfit as gf

pytestmark = pytest.mark.filterwarnings("ignore::gramfit.RankWarning")


def assert_stands_alone(found, X, y):
    expected = gf.fit(X, y, missing="drop")
    found = pickle.loads(pickle.dumps(found))
    for name in ("params", "cov", "aliased", "aic", "dropped"):
        assert_allclose(getattr(found, name), getattr(expected, name), 1e-9, 1e-14, err_msg=name)
    assert_allclose(found.interval(X), expected.interval(X), 1e-9)
    assert_allclose(found.influence(X, y).leverage, expected.influence(X, y).leverage, 1e-9)
    assert_allclose(found.vif(), expected.vif(), 1e-9)


@pytest.mark.parametrize(("rows", "p"), [(40, 3), (400, 3), (9000, 3), (600, 70)])
@pytest.mark.parametrize("offset", [0, 1_700_000_000_000_000_000])
def test_a_group_stands_alone(rows, p, offset, rng):
    X, y = rng.integers(1000, size=(3 * rows, p)) + offset, rng.normal(size=3 * rows)
    keys, y[5] = np.array(["u", "v", "w"])[np.arange(3 * rows) % 3], np.nan
    X[:, 1] = X[:, 0]
    fits = pickle.loads(pickle.dumps(gf.fit_groups(X, y, keys, missing="drop")))
    assert_stands_alone(fits.at("w"), X[2::3], y[2::3])
    assert_array_equal(fits[-1].params, fits.at("w").params)
    assert [fit.nobs for fit in fits] == [rows, rows, rows - 1]


def test_a_group_with_fewer_rows_than_columns_has_its_estimates(rng):
    X, y = np.c_[rng.normal(size=40), np.eye(30)[np.arange(40) // 5]], rng.normal(size=40)
    found = gf.fit_groups(X, y, np.arange(40) // 20)[1]
    assert found.summary() == gf.fit(X[20:], y[20:]).summary()
    with pytest.raises(ValueError, match="fewer rows than columns"):
        found.interval(X)


@pytest.mark.parametrize("p", [3, 130])
def test_a_window_stands_alone_if_its_covariance_was_kept(p, rng):
    X, y = rng.normal(size=(420, p)), rng.normal(size=420)
    y[200] = np.nan
    fits = gf.fit_rolling(X, y, window=400, keep_cov=True, missing="drop")
    assert_stands_alone(fits[409], X[10:410], y[10:410])


def test_otherwise_it_has_its_estimates_and_says_what_it_lacks(data):
    X, y = pd.DataFrame(data[0], pd.date_range("2020", periods=200)), data[1]
    fits, expected = gf.fit_rolling(X, y, window=50), gf.fit(X[50:100], y[50:100])
    found = pickle.loads(pickle.dumps(fits.at("2020-04-09")))
    assert found.summary() == expected.summary()
    assert_allclose(found.predict(X), expected.predict(X), 1e-12)
    for question in (
        lambda: found.cov,
        lambda: found.interval(X),
        lambda: found.test([[0, 1, 0, 0]]),
        lambda: found.influence(X[50:100], y[50:100]),
        lambda: found.check_noise(X[50:100], y[50:100]),
        lambda: gf.compare(gf.fit(X[50:100][[0]], y[50:100]), found),
        found.vif,
        found.anova,
    ):
        with pytest.raises(ValueError, match="keep_cov=True"):
            question()
    with pytest.raises(ValueError, match="fit 3 was not made"):
        fits[3]
    with pytest.raises(IndexError):
        fits[200]
    with pytest.raises(KeyError):
        fits.at("2020-02")


def test_an_unknown_key(data):
    with pytest.raises(KeyError, match="no fit for the key 7"):
        gf.fit_groups(*data, np.arange(200) % 3).at(7)


@pytest.mark.parametrize("wrap", [np.array, np.asfortranarray, pd.DataFrame, pl.DataFrame])
@pytest.mark.parametrize("rows", [30, 700, 40_000])
def test_each_target_has_its_own_gaps(wrap, rows, rng):
    X, Y = rng.normal(size=(rows, 2)), rng.normal(size=(rows, 70))
    Y[rng.random(Y.shape) < 0.1], Y[:, 9] = np.nan, np.nan
    fits = gf.fit_targets(X, wrap(Y))
    assert_array_equal(fits.nobs, np.isfinite(Y).sum(axis=0))
    predictions = fits.predict(X[:5])
    assert np.isnan([*fits.params[9], *predictions[:, 9]]).all()
    for t in (0, 31, 32, 69):
        assert_stands_alone(fits.at(fits.keys[t]), X, Y[:, t])
        assert_allclose(predictions[:, t], fits[t].predict(X[:5]), 1e-12)
    assert list(fits.to_frame()["target"]) == list(fits.keys)


def test_gaps_in_x_follow_missing(data, rng):
    X, Y = data[0], rng.normal(size=(200, 3))
    X[4, 1] = np.nan
    with pytest.raises(ValueError, match="row 4"):
        gf.fit_targets(X, Y)
    assert_array_equal(gf.fit_targets(X, Y, missing="drop").nobs, 199)
    Y[7, 2] = np.inf
    with pytest.raises(ValueError, match=r"for target 2, .*row 7"):
        gf.fit_targets(X, Y, missing="drop")


@pytest.mark.parametrize("terms", ["x", "x + g + I(x**2)"])
def test_a_formula_keeps_each_targets_gaps(terms, rng):
    frame = pd.DataFrame(rng.uniform(1, 2, size=(90, 3)), columns=["x", "u", "v"])
    frame["g"], frame.loc[:9, "u"], frame.loc[70:, "v"] = list("abc") * 30, np.nan, np.nan
    fits = gf.fit_formula(f"u + log(v) ~ {terms}", frame, gf.fit_targets)
    assert_array_equal(fits.nobs, [80, 70])
    found, expected = fits.at("log(v)"), gf.fit_formula(f"log(v) ~ {terms}", frame, missing="drop")
    assert_allclose(
        found.interval(frame, scale="response"), expected.interval(frame, scale="response")
    )
    assert_allclose(found.residuals(frame), expected.residuals(frame))
    assert_allclose(fits.predict(frame)[:, 1], expected.predict(frame))


def test_decayed_moments_scale_the_counts(data):
    X, y = data
    old = gf.moments(X[:100], y[:100])
    found = (old.decayed(0.25) + gf.moments(X[100:], y[100:])).fit()
    assert_allclose(found.cov, gf.fit(X, y, counts=np.repeat([0.25, 1], 100)).cov, 1e-13)
    assert old.nobs == 100
    with pytest.raises(ValueError, match="from 0 to 1"):
        old.decayed(2)
