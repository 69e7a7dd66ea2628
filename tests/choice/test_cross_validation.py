import pickle
import warnings

import numpy as np
import pandas as pd
import pytest
from matplotlib import pyplot
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn import linear_model, model_selection

import gramfit as gf


def refitted(X, y, keys, alpha=0.0, weights=None, intercept=True):
    """Each row's residual, from a fit of the other folds' rows."""
    weights, residuals = np.ones(len(y)) if weights is None else weights, np.empty(len(y))
    for key in np.unique(keys):
        out = keys == key
        options = {"weights": weights[~out], "intercept": intercept}
        with warnings.catch_warnings(action="ignore"):
            if alpha:
                fit = gf.fit_map(X[~out], y[~out], alpha=alpha, **options)
            else:
                fit = gf.fit(X[~out], y[~out], **options)
        residuals[out] = fit.residuals(X[out], y[out])
    return residuals


def test_the_scores_are_those_of_scikit_learn(data):
    alphas = [0, 3, 500]
    found = gf.cross_validate(*data, folds=7, alpha=alphas)
    assert sorted(np.bincount(found.folds)) == [28] * 3 + [29] * 4
    for a, alpha in enumerate(alphas):
        scores = model_selection.cross_val_score(
            linear_model.Ridge(alpha),
            *data,
            cv=model_selection.PredefinedSplit(found.folds),
            scoring="neg_mean_squared_error",
        )
        assert_allclose(found.fold_mse[:, a], -scores, 1e-12)
    assert_allclose(found.mse, np.average(found.fold_mse, 0, np.bincount(found.folds)), 1e-14)
    assert found.best_alpha == alphas[found.mse.argmin()]


def test_the_dealing_is_even_seeded_and_blind_to_absent_rows(data):
    X, y = data
    clean = gf.cross_validate(X[20:], y[20:], rng=5)
    y[:10] = np.nan
    found = gf.cross_validate(X, y, rng=5, weights=np.arange(200) // 10 != 1, missing="drop")
    assert_array_equal(found.folds, np.r_[[-1] * 20, clean.folds])
    assert_allclose(found.fold_mse, clean.fold_mse, 1e-14)
    assert (found.nobs, found.dropped) == (180, 10)
    places = [gf.cross_validate(X[20:26], y[20:26], folds=3, rng=s).folds for s in range(600)]
    assert_allclose((np.array(places) == 0).mean(axis=0), 1 / 3, atol=0.07)


@pytest.mark.parametrize("folds", ["loo", "keys"])
@pytest.mark.parametrize("alpha", [0, 1e-9, 0.5])
@pytest.mark.parametrize(
    "kind", ["offset", "integers", "collinear", "wild", "lone", "both", "units", "close"]
)
def test_hard_data_gives_what_refitting_does(kind, alpha, folds, rng):
    X, noise = rng.normal(size=(60, 6)), rng.normal(size=60)
    y = X @ np.arange(6) + noise * (1e-8 if kind == "close" else 1)
    if kind == "offset":
        X, y = X + 1.7e9, y + 1e12
    if kind == "integers":
        X = (100 * X).astype(int) + 1_700_000_000_000_000_000
    if kind == "collinear":
        X[:, 1], X[:, 5] = X[:, 0] + 1e-7 * X[:, 1], X[:, 4]
    if kind in ("wild", "both"):
        X[7, 2] = 1e11
    if kind in ("lone", "both"):
        X[:, 3:] = np.eye(4)[np.r_[0, 2, np.tile([1, 3], 29)], 1:]
    if kind == "units":
        X *= 10.0 ** np.array([-9, 8, 0, -4, 12, 2])
    keys, weights = np.arange(60) % (60 if folds == "loo" else 5), rng.uniform(1, 2, 60)
    found = gf.cross_validate(
        X, y, folds=folds if folds == "loo" else keys, alpha=alpha, weights=weights
    )
    squares = weights * refitted(X, y, keys, alpha, weights) ** 2
    expected = np.bincount(keys, squares) / np.bincount(keys, weights)
    assert_allclose(found.fold_mse, expected, 2e-7, 1e-8 * np.median(expected))
    assert found.unseen == (2 if kind in ("lone", "both") else 0)


@pytest.mark.parametrize("folds", ["loo", 4])
@pytest.mark.parametrize("p", [25, 90, 2500])
@pytest.mark.parametrize("intercept", [True, False])
def test_more_columns_than_rows(folds, p, intercept, rng):
    X, y, weights = 1e3 * rng.normal(3, size=(20, p)), rng.normal(size=20), rng.uniform(1, 2, 20)
    alphas = [1e-4, 1e6, 1e9]
    found = gf.cross_validate(X, y, folds=folds, alpha=alphas, weights=weights, intercept=intercept)
    keys = np.arange(20) if folds == "loo" else found.folds
    expected = [
        np.average(refitted(X, y, keys, a, weights, intercept) ** 2, 0, weights) for a in alphas
    ]
    assert_allclose(found.mse, expected, 1e-9)


def test_the_limit_is_on_the_smaller_side(rng):
    X, y = rng.normal(size=(8, 20_000)), rng.normal(size=8)
    expected = np.mean(refitted(X, y, np.arange(8), 5.0) ** 2)
    assert_allclose(gf.cross_validate(X, y, folds="loo", alpha=5).mse, expected, 1e-10)
    with pytest.raises(ValueError, match="limit of 16384"):
        gf.cross_validate(X, y, folds=2)


def test_a_count_leaves_one_copy_out(data, rng):
    counts = rng.integers(1, 4, 200)
    repeated = [np.repeat(values, counts, axis=0) for values in data]
    found = gf.cross_validate(*data, folds="loo", alpha=[0, 9], counts=counts)
    assert_allclose(found.mse, gf.cross_validate(*repeated, folds="loo", alpha=[0, 9]).mse, 1e-13)


@pytest.mark.parametrize("formula", ["y ~ x + g", "y ~ 0 + x + g"])
@pytest.mark.parametrize("folds", ["loo", "part"])
@pytest.mark.parametrize("rare", ["a", "zz"])
def test_a_level_that_training_lacks_does_not_spoil_the_score(formula, folds, rare, rng):
    frame = pd.DataFrame({"x": rng.normal(size=3000), "part": np.arange(3000) % 5})
    frame["g"] = [rare, *(f"g{j}" for j in rng.integers(40, size=2999))]
    frame["y"] = 1000 + frame.x + rng.normal(size=3000)
    found = gf.fit_formula(formula, frame, gf.cross_validate, folds=folds)
    assert 0.9 < found.mse < 1.1
    assert found.unseen == 1
    assert f"In 1 of {3000 if folds == 'loo' else 5} folds" in str(found)


def test_sparse_columns_give_what_dense_ones_do(rng):
    X, y = sparse.random_array((3000, 120), density=0.02, random_state=1), rng.normal(size=3000)
    options = {"alpha": [0, 1], "counts": rng.integers(3, size=3000)}
    found = gf.cross_validate(X, y, **options).fold_mse
    assert_allclose(found, gf.cross_validate(X.toarray(), y, **options).fold_mse, 1e-10)


@pytest.mark.parametrize("folds", [10, "loo"])
def test_every_thread_count_gives_the_same_bits(folds, rng):
    X, y = rng.normal(size=(60_000, 9)), rng.normal(size=60_000)
    one, three = (gf.cross_validate(X, y, folds=folds, alpha=[0, 2], threads=t) for t in (1, 3))
    assert_array_equal(one.mse, three.mse)


def test_it_prints_plots_and_pickles(data):
    X, y = data
    found = gf.cross_validate(X, pd.Series(y, name="$_"), alpha=np.r_[np.logspace(3, -2, 40), 0])
    text = str(pickle.loads(pickle.dumps(found)))
    (best,) = (line.split() for line in text.splitlines() if line.endswith("best"))
    assert_allclose(np.array(best[:2], float), [found.best_alpha, found.mse.min()], 1e-3)
    figure = found.plot()
    figure.canvas.draw()
    assert_array_equal(figure.axes[0].lines[0].get_ydata(), found.mse[::-1])
    pyplot.close(figure)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"folds": 1}, "folds is 1"),
        ({"folds": 201}, "from 2 to the 200 rows"),
        ({"folds": "ten"}, "give a count"),
        ({"folds": np.zeros(200)}, "all rows are in one fold"),
        ({"folds": [1, 2]}, "folds has 2"),
        ({"alpha": -1}, "alpha is -1"),
        ({"alpha": []}, "no values"),
        ({"alpha": [[1]]}, "shape"),
        ({"weights": np.r_[np.ones(150), np.full(50, np.nan)]}, "row 150"),
    ],
)
def test_bad_input(data, options, message):
    with pytest.raises(ValueError, match=message):
        gf.cross_validate(*data, **options)


def test_the_first_bad_row_is_named(data):
    data[0][50:, 1] = np.nan
    with pytest.raises(ValueError, match="row 50"):
        gf.cross_validate(*data)


@pytest.mark.parametrize("folds", ["loo", "keys"])
def test_the_standard_error_weighs_each_fold_as_the_mean_does(folds, data, rng):
    X, y = data
    weights, y = rng.uniform(1, 2, 200), y.copy()
    weights[0], y[0] = 1e-6, 1000
    keys = np.arange(200) if folds == "loo" else np.arange(200) ** 2 // 9000
    found = gf.cross_validate(X, y, folds=folds if folds == "loo" else keys, weights=weights)
    shares, count = np.bincount(keys, weights) / weights.sum(), keys.max() + 1
    error = np.linalg.norm(shares * (found.fold_mse - found.mse)) * np.sqrt(count / (count - 1))
    assert str(found).split()[-2] == f"{error:.3g}"
