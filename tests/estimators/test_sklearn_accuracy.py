"""The estimators keep the digits that the core does, and copy and change no more than they must."""

import pickle
import tracemalloc
from fractions import Fraction
from itertools import combinations

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

import gramfit as gf
import gramfit.sklearn as ours
from oracle import exact_fit
from samples import non_negative, pattern

MODELS = ["LinearRegression", "Ridge", "BayesianRidge"]
T = 1_700_000_000 * 10**9


@pytest.mark.parametrize("intercept", [True, False])
@pytest.mark.parametrize("model", [ours.LinearRegression(), ours.Ridge(alpha=0)], ids=str)
def test_positive_slopes_keep_their_digits_on_close_columns(model, intercept):
    k, e = pattern(40)
    X = np.c_[k, k + 1e-7 * e]
    y = X @ [1, 2]
    model.set_params(positive=True, fit_intercept=intercept).fit(X, y)
    assert_allclose(model.coef_, [1, 2], 1e-6)
    assert_allclose(model.coef_, exact_fit(X, y, intercept=intercept).params[-2:], 1e-10)


@pytest.mark.parametrize("seed", range(6))
def test_positive_slopes_are_the_best_of_all_subsets(seed):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(30, 1)) + 1e-7 * rng.normal(size=(30, 5)) + 1e3
    y = X @ rng.uniform(-1, 3, 5) + 1e-7 * rng.normal(size=30)
    subsets = [list(s) for size in range(1, 6) for s in combinations(range(5), size)]
    fits = [(exact_fit(X[:, s], y), s) for s in subsets]
    best, used = min((f for f in fits if f[0].params[1:].min() > 0), key=lambda f: f[0].rss)
    model = ours.LinearRegression(positive=True).fit(X, y)
    assert np.flatnonzero(model.coef_).tolist() == used
    assert_allclose(np.r_[model.intercept_, model.coef_[used]], best.params, 1e-9)


@pytest.mark.parametrize("shape", [(200, 40), (30, 60), (90, 100)])
@pytest.mark.parametrize("kind", ["plain", "walks", "aliased", "units"])
@pytest.mark.parametrize("intercept", [True, False])
def test_positive_slopes_fit_as_well_as_scipys(shape, kind, intercept, rng):
    X, alphas = rng.normal(size=shape), np.array([0, 0, 1e-3, 20])
    if kind == "walks":
        X = X.cumsum(axis=1)
    if kind == "aliased":
        X[:, 1], X[:, 4], X[:, 5], X[:, 6] = X[:, 0], X[:, 2] - X[:, 3], 0, 2
    Y = X @ (rng.normal(size=(shape[1], 4)) + np.array([0, 1, 1, 0])) + rng.normal(
        size=(shape[0], 4)
    )
    if kind == "units":
        X *= 10 ** rng.uniform(-6, 6, shape[1])
    model = ours.Ridge(alphas, positive=True, fit_intercept=intercept).fit(X, Y)
    assert model.coef_.min() >= 0
    losses = np.sum((Y - model.predict(X)) ** 2, axis=0) + alphas * np.sum(model.coef_**2, axis=1)
    for y, alpha, loss in zip(Y.T, alphas, losses, strict=True):
        A = np.r_[X - intercept * X.mean(axis=0), np.sqrt(alpha) * np.eye(shape[1])]
        b, norms = np.r_[y - intercept * y.mean(), np.zeros(shape[1])], np.linalg.norm(A, axis=0)
        A /= np.where(norms > 0, norms, 1)
        expected = np.sum((A @ non_negative(A, b) - b) ** 2)
        assert_allclose(loss, expected, 1e-9, 1e-18 * (b @ b))


@pytest.mark.parametrize("intercept", [True, False])
def test_no_positive_slope_may_help(intercept):
    x = np.arange(1.0, 9)[:, None]
    model = ours.LinearRegression(positive=True, fit_intercept=intercept).fit(x, -x[:, 0])
    assert (model.coef_[0], model.intercept_) == (0, -4.5 * intercept)


@pytest.mark.parametrize("shape", [(50, 12), (12, 20), (12, 90)])
@pytest.mark.parametrize("intercept", [True, False])
def test_dependent_columns_get_the_least_norm(shape, intercept, rng):
    X, Y = rng.normal(size=shape) + 5, rng.normal(size=(shape[0], 3))
    X[:, 3], X[:, 7] = X[:, 0] - 2 * X[:, 1], 0
    A, B = X - intercept * X.mean(axis=0), Y - intercept * Y.mean(axis=0)
    model = ours.LinearRegression(fit_intercept=intercept).fit(X, Y)
    assert_allclose(model.coef_.T, np.linalg.lstsq(A, B, rcond=1e-12)[0], 1e-9, 1e-12)


@pytest.mark.filterwarnings("ignore::gramfit.RankWarning", "ignore::gramfit.AccuracyWarning")
@pytest.mark.parametrize("rows", [30, 100])
def test_the_least_norm_never_spoils_the_fit(rows, rng):
    t = rng.uniform(size=(rows, 1))
    y = np.sin(6 * t[:, 0]) + rng.normal(size=rows)
    for X in (t ** np.arange(1, 41), np.exp(-30 * (t - np.linspace(0, 1, 70)) ** 2)):
        expected = gf.moments(X, y).fit().predict(X)
        assert_allclose(ours.LinearRegression().fit(X, y).predict(X), expected, atol=1e-2)


@pytest.mark.parametrize("gap", [2.0**-10, 2.0**-23, 2.0**-30])
def test_small_singular_values_keep_their_digits(gap):
    k, e = pattern(40)
    X = np.c_[k, k + gap * e] + 1024
    values = ours.LinearRegression().fit(X, e).singular_
    own, extra = Fraction(5330), 40 * Fraction(gap) ** 2  # Of k centred, and of gap * e.
    assert_allclose(
        [values @ values, values.prod() ** 2],
        [float(2 * own + extra), float(own * extra)],
        max(1e-10, 1e-24 / gap**2),
    )


def test_singular_values_keep_their_digits_in_any_units(rng):
    basis = np.linalg.qr(np.c_[np.ones(60), rng.normal(size=(60, 9))])[0][:, 1:]
    sizes = 10 ** rng.uniform(-30, 30, 9)
    model = ours.LinearRegression().fit(basis * sizes, rng.normal(size=60))
    assert_allclose(model.singular_, np.sort(sizes)[::-1], 1e-12)


CONTAINERS = {
    "array": lambda t, b: np.c_[t, b],
    "lists": lambda t, b: np.c_[t, b].tolist(),
    "big-endian": lambda t, b: np.c_[t, b].astype(">i8"),
    "sparse": lambda t, b: sparse.csc_array(np.c_[t, b]),
    "pandas": lambda t, b: pd.DataFrame({"t": t, "b": b.astype(float)}),
    "polars": lambda t, b: pl.DataFrame({"t": t, "b": b.astype(np.float32)}),
}


@pytest.mark.parametrize("name", MODELS)
@pytest.mark.parametrize("container", CONTAINERS)
@pytest.mark.parametrize("method", ["fit", "partial_fit"])
def test_an_integer_origin_changes_no_slope_or_prediction(name, container, method):
    k, e = pattern(40)
    b, make = (k // 4 % 4 == 1).astype(int), CONTAINERS[container]
    y = 1000 * k + 300 * b + 20 * e.astype(int)
    near, far, late = (getattr(ours, name)() for _ in range(3))
    near.fit(make(1000 * k, b), y)
    getattr(far, method)(make(T + 1000 * k, b), y, [1] * 40)
    getattr(late, method)(make(T + 1000 * k, b), pd.Series(T + y))
    assert_allclose([far.coef_, late.coef_], [near.coef_] * 2, 1e-10)
    options = {"return_std": True} if name == "BayesianRidge" else {}
    assert_allclose(
        pickle.loads(pickle.dumps(far)).predict(make(T + 1000 * k + 7, b), **options),
        near.predict(make(1000 * k + 7, b), **options),
        1e-10,
    )


@pytest.mark.parametrize("positive", [True, False])
def test_predictions_keep_their_digits_until_the_coefficients_are_assigned(positive):
    k, e = pattern(40)
    X = 1.7e12 + np.c_[k, k]
    model = ours.LinearRegression(positive=positive).fit(X, k / 3 + e)
    assert_allclose(model.predict(X), k / 3, 1e-12, 1e-12)
    model.coef_[:], model.intercept_ = [1, 0], -1.7e12
    assert_array_equal(model.predict(X), k)


@pytest.mark.parametrize("method", ["fit", "partial_fit"])
@pytest.mark.parametrize("fitted", [True, False])
def test_a_failed_fit_changes_nothing(method, fitted, data):
    X, y = data
    frame = pd.DataFrame(X, columns=list("abc"))
    model = ours.Ridge(alpha=np.array([1.0, 2]))
    if fitted:
        model.fit(frame, np.c_[y, y])
    before = pickle.dumps(model)
    for bad in [
        (frame[["b", "a"]] * np.nan, np.c_[y, y]),
        (frame[["b", "a"]], np.c_[y, y, y]),
        (frame, np.c_[y, y, y]),
        (frame, np.c_[y, y], -np.ones(200)),
    ]:
        with pytest.raises(ValueError, match=r"NaN|names|targets|[Nn]egative"):
            getattr(model, method)(*bad)
        assert pickle.dumps(model) == before


def test_parts_need_not_share_the_names_that_scikit_learn_ignores(data):
    X, y = data
    model = ours.LinearRegression().fit(pd.DataFrame(X[:90]), pd.Series(y[:90], name="old"))
    model.partial_fit(X[90:99], y[90:99]).partial_fit(X[99:], pd.Series(y[99:], name="new"))
    assert_allclose(model.coef_, gf.fit(X, y).coef)


@pytest.mark.parametrize("kind", ["frame", "int8", "float16", "sparse"])
def test_fit_makes_no_dense_copy(kind, rng):
    X = (rng.integers(0, 50, (200_000, 80), np.int8) == 0).view(np.int8)
    y = rng.normal(size=len(X))
    given = {
        "frame": lambda: pd.DataFrame(X).astype({0: float}),
        "int8": lambda: X,
        "float16": lambda: X.astype(np.float16),
        "sparse": lambda: sparse.csr_array(X).astype(float),
    }[kind]()
    tracemalloc.start()
    model = ours.LinearRegression().fit(given, y)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 2 * X.size
    assert_allclose(model.coef_, gf.fit(X, y).coef, 1e-8)


@pytest.mark.parametrize("offset", [1e6, 1e9])
@pytest.mark.parametrize("empty", [5, 20])
def test_the_shortest_slopes_fit_beside_a_huge_column(offset, empty, rng):
    X = np.c_[np.diag(rng.normal(size=20)), np.zeros((20, empty)), offset + rng.normal(size=20)]
    y = offset / 10 + rng.normal(size=20)
    model = ours.LinearRegression(fit_intercept=False).fit(X, y)
    assert_allclose([model.predict(X), X @ model.coef_], [y, y], 1e-13)
    assert_allclose(model.coef_, np.linalg.lstsq(X, y)[0], 0, 1e-13 * offset)
