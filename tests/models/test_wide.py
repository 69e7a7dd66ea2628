"""With more columns than rows, penalised fits work on the rows' products, at any width."""

import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import linear_model

import gramfit as gf
from gramfit.sklearn import BayesianRidge, LinearRegression, Ridge
from samples import LAYOUTS

KINDS = (
    "plain",
    "offsets",
    "dominant",
    "repeated",
    "low rank",
    "integers",
    "nearly square",
    "wild",
)


def problem(kind, rng, n=30, p=90):
    X = rng.normal(size=(p - 2 if kind == "nearly square" else n, p))
    if kind == "offsets":
        X += 10 ** rng.uniform(0, 9, p)
    elif kind == "dominant":
        X[:, [3, 40]] *= [1e7, 1e4]
    elif kind == "wild":
        X[2] *= 1e8
        return X, rng.normal(size=n)
    elif kind == "repeated":
        X[5:9] = X[:4]
    elif kind == "low rank":
        X = X[:, :6] @ rng.normal(size=(6, p))
    elif kind == "integers":
        X = (100 * X).astype(np.int64) + np.where(np.arange(p) < 2, 2**61, 0)
    return X, (X - X[0])[:, 4:9].sum(axis=1) + 3 + rng.normal(size=len(X))


def options_of(name, n, rng):
    return {
        "none": {},
        "no intercept": {"intercept": False},
        "weights": {"weights": np.exp(3 * rng.normal(size=n)) * (np.arange(n) % 7 != 0)},
        "counts": {"counts": rng.integers(0, 4, n), "weights": 1 + rng.random(n)},
    }[name]


def by_moments(X, y, alpha, intercept=True, **options):
    """The same model from the columns' products, in double-double."""
    return gf.moments(X, y, **options).fit_map(alpha=alpha, intercept=intercept)


def assert_same_posterior(fit, expected, new, tolerance=1e-9):
    scale = np.maximum(np.abs(expected.params), expected.std_errors)
    assert_allclose((fit.params - expected.params) / scale, 0, atol=tolerance)
    for name in ("std_errors", "sigma", "log_evidence", "effective_params", "nobs", "dropped"):
        assert_allclose(getattr(fit, name), getattr(expected, name), tolerance, err_msg=name)
    assert_allclose(fit.rss, expected.rss, 1e-7, 1e-13 * np.max(expected.sigma) ** 2)
    errors = expected.std_errors
    assert_allclose((fit.cov - expected.cov) / (errors * errors[:, None]), 0, atol=100 * tolerance)
    bounds = expected.interval(new, kind="mean")
    width = bounds[:, 1:] - bounds[:, :1]
    assert_allclose((fit.interval(new, kind="mean") - bounds) / width, 0, atol=1e-6)


@pytest.mark.parametrize("option", ["none", "no intercept", "weights", "counts"])
@pytest.mark.parametrize("alpha", [0.01, 300])
@pytest.mark.parametrize("kind", KINDS)
def test_the_posterior_is_that_of_the_moments(kind, alpha, option, rng):
    if option == "no intercept" and kind in ("offsets", "integers"):
        kind = "plain"
    X, y = problem(kind, rng)
    options = options_of(option, len(y), rng)
    fit = gf.fit_map(X, y, alpha=alpha, **options)
    assert_same_posterior(fit, by_moments(X, y, alpha, **options), np.r_[X[:3], X[:3] + 1])


@pytest.mark.parametrize("kind", KINDS)
def test_the_evidence_has_the_same_peak(kind, rng):
    X, y = problem(kind, rng, 60, 70)
    fit, expected = gf.fit_map(X, y), by_moments(X, y, "evidence")
    assert_allclose(fit.log_evidence, expected.log_evidence, 1e-8)
    assert_allclose(fit.predict(X), expected.predict(X), 1e-6, 1e-6)


@pytest.mark.parametrize("rows", [1, 2, 3, 257, 300])
def test_any_number_of_rows_and_targets(rows, rng):
    X, Y = rng.normal(size=(rows, 301)), rng.normal(size=(rows, 3))
    fit, expected = gf.fit_map(X, Y, alpha=2.0), by_moments(X, Y, 2.0)
    for name in ("params", "std_errors", "cov"):
        assert_allclose(getattr(fit, name), getattr(expected, name), 1e-9, 1e-12)
    assert_allclose(fit.interval(X[:2] + 1), expected.interval(X[:2] + 1), 1e-9)


@pytest.mark.parametrize("layout", [*LAYOUTS.values(), pd.DataFrame, pl.DataFrame])
def test_any_layout_and_gaps(layout, rng):
    X, y = problem("plain", rng)
    clean = gf.fit_map(X[2:], y[2:], alpha=1.0)
    X[0, 77], y[1] = np.nan, np.nan
    fit = gf.fit_map(layout(X), y, alpha=1.0, missing="drop")
    assert (fit.nobs, fit.dropped) == (28, 2)
    assert_allclose(fit.params, clean.params, 1e-11)
    assert_array_equal(np.isnan(fit.interval(layout(X))[:, 0]), np.arange(30) == 0)


@pytest.mark.parametrize(
    ("value", "missing", "message"),
    [
        (np.nan, "raise", "NaN.* row 7, column 80"),
        (np.inf, "drop", "infinity.* row 7, column 80"),
        (1e200, "raise", "column 80.*too large"),
    ],
)
def test_a_bad_value_is_named(value, missing, message, rng):
    X, y = problem("plain", rng)
    X[7, 80] = value
    with pytest.raises(ValueError, match=message):
        gf.fit_map(X, y, missing=missing)
    with pytest.raises(ValueError, match="no row is left"):
        gf.fit_map(np.ones((3, 90)), y[:3], weights=np.zeros(3))


def test_the_limit_is_on_the_smaller_side(rng):
    X, y = rng.normal(size=(12, 40_000)), rng.normal(size=12)
    fit = gf.fit_map(X, y, alpha=5.0)
    centred = X - X.mean(axis=0)
    slopes = centred.T @ np.linalg.solve(centred @ centred.T + 5 * np.eye(12), y - y.mean())
    for found in (fit.coef, Ridge(5.0).fit(X, y).coef_):
        assert_allclose(found, slopes, 0, 1e-13)
    stored = pickle.loads(pickle.dumps(fit))
    assert_array_equal(stored.interval(X[:2]), fit.interval(X[:2]))
    assert np.isfinite(gf.log_likelihood(X, y, fit.params, 1.0))
    for refused in (lambda: fit.cov, lambda: gf.fit(X, y), lambda: gf.moments(X, y)):
        with pytest.raises(ValueError, match="limit of 16384"):
            refused()


def test_targets_have_no_limit(rng):
    X, Y = rng.normal(size=(9, 2)), rng.normal(size=(9, 17_000))
    expected = np.linalg.lstsq(np.c_[np.ones(9), X], Y)[0]
    for fit in (gf.fit(X, Y), gf.Moments.from_bytes(gf.moments(X, Y).to_bytes()).fit()):
        assert_allclose(pickle.loads(pickle.dumps(fit)).params, expected, 0, 1e-12)


@pytest.mark.parametrize("intercept", [True, False])
@pytest.mark.parametrize("weighted", [True, False])
@pytest.mark.parametrize("kind", ["plain", "repeated", "low rank", "nearly square"])
def test_the_estimators_match_scikit_learn(kind, weighted, intercept, rng):
    X, y = problem(kind, rng)
    Y, weights = np.c_[y, y**2], rng.integers(0, 3, len(y)) if weighted else None
    for ours, options in [(LinearRegression, {}), (Ridge, {"alpha": np.array([0.5, 20])})]:
        fit, expected = (
            model(fit_intercept=intercept, **options).fit(X, Y, weights)
            for model in (ours, getattr(linear_model, ours.__name__))
        )
        assert_allclose(fit.coef_, expected.coef_, 0, 1e-9)
        assert_allclose(fit.intercept_, expected.intercept_, 0, 1e-9)
        if ours is LinearRegression:
            assert fit.rank_ == expected.rank_
            assert_allclose(fit.singular_[: fit.rank_], expected.singular_[: fit.rank_], 1e-9)


def test_bayesian_ridge_matches_scikit_learn(rng):
    X, y = problem("plain", rng)
    fit, expected = BayesianRidge().fit(X, y), linear_model.BayesianRidge().fit(X, y)
    assert_allclose(fit.predict(X + 1, True), expected.predict(X + 1, True), 1e-6)


def test_the_rank_does_not_hang_on_units(rng):
    X, y = problem("plain", rng)
    X[:, 0] = 1.7e18 + 1e15 * X[:, 0]
    fit = LinearRegression().fit(X, y)
    assert fit.rank_ == 29
    assert_allclose(fit.predict(X), y, 0, 1e-7)


@pytest.mark.parametrize("wrap", [np.asarray, pd.DataFrame, pl.DataFrame])
@pytest.mark.parametrize("model", [LinearRegression, Ridge])
def test_partial_fit_follows_a_wide_fit(model, wrap, rng):
    X, y = rng.normal(size=(200, 80)), rng.normal(size=200)
    first, target = X[:20].copy(), y[:20].copy()
    fit = model().fit(wrap(first), target)
    first[:], target[:] = 0, 0
    fit = pickle.loads(pickle.dumps(fit)).partial_fit(wrap(X[20:]), y[20:])
    assert_allclose(fit.coef_, model().fit(X, y).coef_, 1e-9)


def test_a_failed_fit_says_why_as_scikit_learn_does(rng):
    X, y = problem("plain", rng)
    X[3, 3] = np.nan
    with pytest.raises(ValueError, match="Input X contains NaN"):
        Ridge().fit(X, y)


@pytest.mark.parametrize("intercept", [True, False])
def test_many_targets_with_penalties_of_their_own(intercept, rng):
    X, y = 50 + rng.normal(size=(20, 700)), rng.normal(size=(20, 75))
    options = {"alpha": np.repeat([0.5, 2.0, 0.5, 7.0], [40, 1, 2, 32]), "fit_intercept": intercept}
    ours = Ridge(**options).fit(X, y)
    theirs = linear_model.Ridge(**options, solver="svd").fit(X, y)
    assert_allclose(ours.coef_, theirs.coef_, 0, 1e-12)
    assert_allclose(ours.intercept_, theirs.intercept_, 0, 1e-10)
