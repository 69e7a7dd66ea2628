import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
import threadpoolctl
from numpy.testing import assert_allclose
from scipy import sparse
from sklearn import linear_model
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder
from sklearn.utils.estimator_checks import parametrize_with_checks

import gramfit as gf
import gramfit.sklearn as ours

MODELS = ["LinearRegression", "Ridge", "BayesianRidge"]


def assert_same_model(a, b, rtol=1e-8):
    for name in ("coef_", "intercept_"):
        assert np.shape(getattr(a, name)) == np.shape(getattr(b, name))
        assert_allclose(getattr(a, name), getattr(b, name), rtol, rtol / 10)


@parametrize_with_checks([getattr(ours, name)() for name in MODELS])
def test_scikit_learns_own_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("name", MODELS)
@pytest.mark.parametrize("shape", [(3000, 6), (50, 100)])
@pytest.mark.parametrize("intercept", [True, False])
@pytest.mark.parametrize("collinear", [False, True])
def test_drop_in(name, shape, intercept, collinear, rng):
    X, weights = rng.normal(size=shape) + 1, rng.uniform(0, 2, shape[0])
    if collinear:
        X[:, 2], X[:, 4] = X[:, 0] - 2 * X[:, 1], 3
    y = X[:, :5].sum(axis=1) + 3 * rng.normal(size=shape[0])
    a, b = (
        getattr(m, name)(fit_intercept=intercept).fit(X, y, weights) for m in (ours, linear_model)
    )
    assert_same_model(a, b, 1e-6)
    assert_allclose(a.predict(X), b.predict(X), 1e-6, 1e-7)
    if name == "LinearRegression":
        assert a.rank_ == b.rank_
        assert_allclose(a.singular_, b.singular_, atol=1e-5)


@pytest.mark.parametrize(
    ("name", "options", "targets"),
    [
        ("LinearRegression", {}, 1),
        ("LinearRegression", {"positive": True}, 3),
        ("Ridge", {}, 1),
        ("Ridge", {"alpha": np.array([0, 1, 50.0])}, 3),
        ("Ridge", {"positive": True, "tol": 1e-12}, 2),
    ],
)
def test_options_and_targets(name, options, targets, data, rng):
    X, Y = data[0], rng.normal(size=(200, targets))
    a, b = (getattr(module, name)(**options).fit(X, Y) for module in (ours, linear_model))
    assert_same_model(a, b, 1e-5)
    assert a.predict(X).shape == b.predict(X).shape


def test_bayesian_attributes(data):
    a, b = (m.BayesianRidge(compute_score=True).fit(*data) for m in (ours, linear_model))
    # The last score differs a little: scikit-learn's pairs the final precisions with older slopes.
    assert_allclose(a.scores_[:-1], b.scores_[:-1], 1e-9)
    assert a.scores_[-1] >= a.scores_[-2] - 1e-9
    for name in ("alpha_", "lambda_", "sigma_", "n_iter_", "X_offset_"):
        assert_allclose(getattr(a, name), getattr(b, name), 1e-9, err_msg=name)
    assert_allclose(a.predict(data[0], return_std=True), b.predict(data[0], return_std=True))


@pytest.mark.parametrize("name", MODELS)
@pytest.mark.parametrize("start", ["fit", "partial_fit"])
def test_partial_fit_is_exact(name, start, rng):
    X, y = rng.normal(size=(4000, 3)) + 1e6, rng.normal(size=4000)
    model = getattr(getattr(ours, name)(), start)(X[:3000], y[:3000])
    with pytest.raises(ValueError, match="NaN"):
        model.partial_fit(X[:5] * np.nan, y[:5])
    model.partial_fit(X[3000:3001], y[3000:3001]).partial_fit(sparse.csr_array(X[3001:]), y[3001:])
    assert_same_model(model, getattr(ours, name)().fit(X, y), 1e-10)


def test_a_grid_search_over_one_hot_columns(rng):
    frame = pd.DataFrame(rng.integers(0, 6, (300, 2)), columns=["a", "b"])
    y = frame.a**2 + rng.normal(size=300)
    grid = {"ridge__alpha": [0.1, 30]}
    a, b = (
        GridSearchCV(make_pipeline(OneHotEncoder(), m.Ridge(tol=1e-12)), grid).fit(frame, y)
        for m in (ours, linear_model)
    )
    assert_allclose(a.cv_results_["mean_test_score"], b.cv_results_["mean_test_score"])
    encoded = OneHotEncoder().fit_transform(frame)
    assert_same_model(
        ours.LinearRegression().fit(encoded, y),
        linear_model.LinearRegression().fit(encoded.toarray(), y),
    )


def test_threadpoolctl_limits_hold():
    before = gf.build_info()["threads"]
    with threadpoolctl.threadpool_limits(before + 3):
        assert gf.build_info()["threads"] == before + 3
    assert gf.build_info()["threads"] == before


@pytest.mark.parametrize(
    ("module", "code", "extra"),
    [
        ("sklearn", "import gramfit.sklearn", "sklearn"),
        ("dask", "import gramfit.dask", "dask"),
        ("formulaic", "gf.fit_formula('y ~ x', {})", "formula"),
        (
            "matplotlib",
            "d = [0, 1, 2, 3, 5], [2, 2, 4, 8, 1]; gf.fit(*d).check_noise(*d).plot()",
            "plot",
        ),
    ],
)
def test_a_missing_extra_gives_the_install_command(module, code, extra):
    script = f"import sys; sys.modules['{module}'] = None; import gramfit as gf; {code}"
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert f'pip install ".[{extra}]"' in done.stderr


def test_bayesian_ridge_names_weights_that_sum_to_too_little(rng):
    X = rng.normal(size=(50, 5))
    y = X[:, 0] + rng.normal(size=50) / 10
    with pytest.raises(ValueError, match="sample_weight counts observations, and its sum of 1"):
        ours.BayesianRidge().fit(X, y, np.full(len(y), 1 / len(y)))
