"""A sparse matrix with more columns than rows is centred without being filled in."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from test_wide import assert_same_posterior, by_moments, options_of

import gramfit as gf
from gramfit.sklearn import LinearRegression, Ridge

KINDS = ["scarce", "crowded", "an offset", "a wild row", "repeated rows", "empty rows"]
KINDS += ["mixed units", "crowded, in mixed units"]


def problem(kind, rng, n=40, p=300):
    """Scarce entries are multiplied in pairs, and the others as blocks."""
    X = rng.uniform(1, 3, (n, p)) * (rng.random((n, p)) < (0.09 if "crowded" in kind else 0.015))
    if kind == "an offset":
        X[:, 7] = 1e8 + rng.normal(size=n)
    elif kind == "a wild row":
        X[2] *= 1e7
    elif kind == "repeated rows":
        X[5:9] = X[:4]
    elif "mixed units" in kind:
        X *= 10 ** rng.uniform(-5, 5, p)
    elif kind == "empty rows":
        X[::3] = 0
    return X, 3 + rng.normal(size=n)


@pytest.mark.parametrize("option", ["none", "no intercept", "weights", "counts"])
@pytest.mark.parametrize("kind", KINDS)
def test_the_posterior_is_that_of_the_dense_moments(kind, option, rng):
    X, y = problem(kind, rng)
    options = options_of(option, len(y), rng)
    fit = pickle.loads(pickle.dumps(gf.fit_map(sparse.csr_array(X), y, alpha=0.1, **options)))
    assert_same_posterior(fit, by_moments(X, y, 0.1, **options), np.r_[X[1:3], X[:3] + 1])


@pytest.mark.filterwarnings("ignore::gramfit.RankWarning")
@pytest.mark.parametrize("intercept", [True, False])
@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("model", [LinearRegression, Ridge])
def test_the_estimators_equal_their_dense_fits(model, kind, intercept, rng):
    X, y = problem(kind, rng, 60, 900)
    Y, weights = np.c_[y, rng.normal(size=60)], rng.uniform(0.5, 2, 60)
    fit = model(fit_intercept=intercept).fit(sparse.csc_array(X), Y, weights)
    expected = model(fit_intercept=intercept).fit(X, Y, weights)
    assert_allclose(fit.coef_, expected.coef_, 0, 1e-10 * np.abs(expected.coef_).max())
    assert_allclose(fit.predict(X), expected.predict(X), 0, 1e-8)


def test_repeated_indices_gaps_and_threads(rng):
    X, y = problem("scarce", rng)
    X[0, 5] = np.nan
    expected = gf.fit_map(X, y, alpha=1, missing="drop")
    whole = sparse.csr_array(X)
    halves = (whole.data.repeat(2) / 2, whole.indices.repeat(2), 2 * whole.indptr)
    split = sparse.csr_array(halves, shape=X.shape)
    fits = [gf.fit_map(split, y, alpha=1, missing="drop", threads=count) for count in (1, 3)]
    assert_same_posterior(fits[0], expected, X[1:4])
    assert_array_equal(fits[0].params, fits[1].params)
    with pytest.raises(ValueError, match=r"NaN.* row 0, column 5"):
        gf.fit_map(split, y, alpha=1)
