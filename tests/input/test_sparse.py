"""Sparse input gives the results of the dense matrix, at the cost of its entries."""

import pickle
import tracemalloc

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn import linear_model

import gramfit as gf
from gramfit.sklearn import LinearRegression, Ridge
from oracle import exact_fit
from panels import dummies
from samples import assert_same_fit


def scattered(rng, n=900, p=70, share=0.03):
    X = rng.normal(size=(n, p)) * (rng.random((n, p)) < share)
    return X, X @ rng.normal(size=p) + rng.normal(size=n)


def hard(kind, rng):
    X, y = scattered(rng)
    weights = rng.uniform(0.5, 2, len(y))
    if kind == "a dense offset":
        X[:, 5] = 1e11 + rng.normal(size=len(y))
    elif kind == "an offset in the heavy rows":
        X[:20, 5], weights[:20] = 1e7 + rng.normal(size=20), 1e14
        X[20:, 5] = 0
    elif kind == "nearly dependent":
        X[:, 9] = X[:, 3] + X[:, 4] + 1e-7 * X[:, 9]
    elif kind == "aliased":
        X[:, :20], X[:, 40], X[:, 41] = 0.1 * dummies(rng.integers(20, size=(900, 1))), 0, X[:, 30]
    elif kind == "little noise":
        y = X @ rng.normal(size=70) + 1e-12 * rng.normal(size=len(y))
    elif kind == "odd units":
        X *= 10.0 ** rng.integers(-50, 50, 70)
    elif kind == "out of range":
        X[:, 3] *= 1e-160
    elif kind == "long integers":
        X = (100 * X).astype(np.int64)
        X[:, 5], X[:, 6] = 2**60 + rng.integers(999, size=900), (2**55 + X[:, 6]) * (X[:, 6] != 0)
    return X, y, weights


HARD = ["easy", "a dense offset", "an offset in the heavy rows", "nearly dependent", "aliased"]
HARD += ["little noise", "odd units", "out of range", "long integers"]


@pytest.mark.filterwarnings("ignore::gramfit.RankWarning")
@pytest.mark.parametrize("intercept", [True, False])
@pytest.mark.parametrize("kind", HARD)
def test_the_promise_and_the_aliasing_rule_hold(kind, intercept, rng):
    X, y, weights = hard(kind, rng)
    given = sparse.csr_array(X)
    fit = gf.fit(given, y, weights=weights, intercept=intercept)
    exact = exact_fit(X, y, weights, intercept=intercept)
    assert exact.error_of(fit, rows_at_hand=True) < exact.allowed_error
    assert_allclose(fit.residuals(given, y), fit.residuals(X, y), 1e-11, 1e-11 * fit.sigma)


def test_long_sums_of_equal_terms_do_not_hide_an_aliased_column():
    n = 3_000_000
    levels = np.where(np.arange(n) < 600, np.arange(n) // 2, np.arange(n) % 2)
    X = sparse.csr_array((np.full(n, 0.1), levels, np.arange(n + 1)))
    with pytest.warns(gf.RankWarning, match="'x299'"):
        gf.fit(X, np.arange(n) % 7, weights=np.full(n, 0.3))


@pytest.mark.parametrize("dtype", ["f8", "f4", "i8", "i1", "u2", "?", "g"])
@pytest.mark.parametrize("form", ["csr", "csc", "coo", "lil", "dok", "bsr"])
def test_every_format_and_type(form, dtype, rng):
    X, y = scattered(rng, 400, 50, 0.05)
    X = np.abs(20 * X).astype(dtype)
    for kind in (sparse.csr_array, sparse.csr_matrix):
        given = kind(X).asformat(form)
        fit = gf.fit(given, y)
        assert_same_fit(fit, gf.fit(X, y))
        assert_allclose(fit.predict(given), fit.predict(X), 1e-11, 1e-11)


@pytest.mark.parametrize("index", ["i4", "i8"])
@pytest.mark.parametrize("kind", [sparse.csr_array, sparse.csc_array, sparse.coo_array])
def test_unsorted_and_repeated_indices(kind, index, rng):
    shape, count = (300, 60), 2000
    major = shape[kind is sparse.csc_array]
    starts = np.linspace(0, count, major + 1).astype(index)
    minor = rng.integers(sum(shape) - major, size=count).astype(index)
    values, y = rng.normal(size=count), rng.normal(size=300)
    if kind is sparse.coo_array:
        X = kind((values, (rng.integers(300, size=count), minor)), shape)
    else:
        X = kind((values, minor, starts), shape)
    before = X.data.copy()
    assert_same_fit(gf.fit(X, y), gf.fit(X.toarray(), y))
    assert_array_equal(X.data, before)


@pytest.mark.parametrize("form", ["csr", "csc", "coo", "bsr"])
@pytest.mark.parametrize(("part", "place"), [("indices", -1), ("indptr", 2), ("indptr", -1)])
@pytest.mark.parametrize("value", [-1, 10**9])
def test_a_corrupt_index_is_refused(form, part, place, value, rng):
    X, y = scattered(rng)
    X = sparse.csr_array(X).asformat(form)
    (X.coords[part == "indices"] if form == "coo" else getattr(X, part))[place] = value
    for call in (gf.fit, LinearRegression().fit):
        with pytest.raises(ValueError, match="X is not a valid sparse matrix"):
            call(X, y)


def test_gaps_and_infinity(rng):
    X, y = scattered(rng)
    X[[3, 500], [7, 60]], y[9] = np.nan, np.nan
    given = sparse.csr_array(X)
    with pytest.raises(ValueError, match=r"X has NaN .* row 3, column 7"):
        gf.fit(given, y)
    fit = gf.fit(given, y, missing="drop")
    assert_same_fit(fit, gf.fit(X, y, missing="drop"))
    assert fit.dropped == 3
    assert np.isnan(fit.predict(given)).nonzero()[0].tolist() == [3, 500]
    X[20, 30] = np.inf
    for call in (lambda X: gf.fit(X, y, missing="drop"), fit.predict):
        with pytest.raises(ValueError, match="X has infinity at row 20, column 30"):
            call(sparse.csr_array(X))
    weights = np.isfinite(X.sum(axis=1) + y)
    assert gf.fit(sparse.csr_array(X), y, weights=weights).nobs == weights.sum()


def test_any_number_of_threads_gives_the_same_bits(rng):
    X = sparse.random(200_000, 90, 0.03, "csr", random_state=1)
    y, weights = rng.normal(size=(2, 200_000))
    found = {gf.moments(X, y, weights=weights**2, threads=n).to_bytes() for n in (1, 2, 5)}
    assert len(found) == 1


def one_hot(rng, n=2500, sizes=(5, 400, 12)):
    """With a category nested in the large one, an empty column, and a dense one with an offset."""
    keys = rng.integers(sizes, size=(n, 3))
    keys[:, 0] = keys[:, 1] % 5
    X = np.c_[dummies(keys), np.zeros(n), 1e3 + rng.normal(size=n)]
    return X, X @ rng.normal(size=(X.shape[1], 2)) + rng.normal(size=(n, 2))


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("intercept", [True, False])
@pytest.mark.parametrize("alpha", [None, 0.0, 1e-3, [5.0, 0.5]])
def test_one_hot_estimators_give_the_shortest_exact_answer(alpha, intercept, weighted, rng):
    (X, Y), weights = one_hot(rng), rng.integers(4, size=2500) if weighted else None
    if alpha is None:
        ours = LinearRegression(fit_intercept=intercept)
    else:
        ours = Ridge(alpha, fit_intercept=intercept)
    ours.fit(sparse.csr_array(X), Y, weights)
    assert hasattr(ours, "_rows")  # No moments of all columns were made.
    if alpha:
        theirs = linear_model.Ridge(alpha, fit_intercept=intercept, solver="svd")
    else:
        theirs = linear_model.LinearRegression(fit_intercept=intercept, tol=1e-11)
    theirs.fit(X, Y, weights)
    assert_allclose(ours.coef_, theirs.coef_, 0, 1e-7)
    assert_allclose(ours.predict(sparse.csr_array(X)), theirs.predict(X), 0, 1e-7)
    assert alpha is not None or ours.rank_ == theirs.rank_


def test_a_one_hot_fit_pickles_and_goes_on(rng):
    X, Y = one_hot(rng)
    first = pickle.loads(pickle.dumps(Ridge().fit(sparse.csr_array(X[:2000]), Y[:2000])))
    first.partial_fit(sparse.csr_array(X[2000:]), Y[2000:])
    assert_allclose(first.coef_, Ridge().fit(sparse.csr_array(X), Y).coef_, 0, 1e-11)


def test_one_large_category_has_no_limit_and_is_never_made_dense(rng):
    n, levels = 200_000, 50_000
    indices = np.c_[rng.integers(10, size=n), 10 + np.arange(n) % levels].ravel()
    X = sparse.csr_array((np.ones(2 * n), indices, np.arange(0, 2 * n + 1, 2)))
    y = X @ rng.normal(size=10 + levels) + rng.normal(size=n)
    tracemalloc.start()
    fit = Ridge(2.0).fit(X, y)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert_allclose((y - fit.predict(X)) @ X, 2 * fit.coef_, 0, 1e-9)
    assert peak < 100 * X.nnz
