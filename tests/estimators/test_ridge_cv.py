import numpy as np
import pandas as pd
import pytest
import sklearn
from numpy.testing import assert_allclose
from scipy import sparse
from sklearn import linear_model, model_selection
from sklearn.utils.estimator_checks import parametrize_with_checks

from gramfit.sklearn import RidgeCV

OPTIONS = [
    {},
    {"store_cv_results": True, "fit_intercept": False},
    {"store_cv_results": True, "alpha_per_target": True},
    {"store_cv_results": True, "scoring": "neg_mean_absolute_error"},
    {"scoring": "r2", "alpha_per_target": True},
    {"cv": 4},
    {
        "cv": model_selection.KFold(3, shuffle=True, random_state=0),
        "scoring": "neg_mean_squared_error",
    },
    {"cv": model_selection.TimeSeriesSplit(3)},
    {"cv": 3, "scoring": "neg_mean_absolute_error"},
]


@parametrize_with_checks([RidgeCV(), RidgeCV(cv=3)])
def test_scikit_learns_own_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("options", OPTIONS, ids=str)
@pytest.mark.parametrize("shape", [(150, 6), (40, 100)])
@pytest.mark.parametrize("targets", [(), (1,), (3,)])
@pytest.mark.parametrize("weighted", [False, True])
def test_drop_in(options, shape, targets, weighted, rng):
    if options.get("alpha_per_target") and "scoring" in options and targets != (3,):
        options = {"scoring": "r2"}  # scikit-learn's own fails there.
    X, weights = rng.normal(1, size=shape), rng.uniform(0.5, 2, shape[0]) if weighted else None
    y = X[:, :5] @ rng.normal(size=(5, *targets)) + 3 * rng.normal(size=(shape[0], *targets))
    alphas = np.logspace(-1, 3, 9)
    ours, theirs = (
        m(alphas, **options).fit(X, y, weights) for m in (RidgeCV, linear_model.RidgeCV)
    )
    for name in (name for name in vars(theirs) if name.endswith("_")):
        found, expected = getattr(ours, name), getattr(theirs, name)
        assert np.shape(found) == np.shape(expected) or np.size(expected) == 1 == np.size(found), (
            name
        )
        assert_allclose(found, expected, 1e-7, 1e-9, err_msg=name)
    assert_allclose(ours.predict(X), theirs.predict(X), 1e-7, 1e-9)


@pytest.mark.parametrize("wrap", [pd.DataFrame, sparse.csr_array, np.float16, np.ndarray.tolist])
@pytest.mark.parametrize("cv", [None, 3])
def test_any_container(wrap, cv, data):
    X = data[0].astype(np.float16).astype(float)
    assert_allclose(*(RidgeCV(cv=cv).fit(a, data[1]).best_score_ for a in (wrap(X), X)), 1e-12)


def test_groups_are_routed_to_the_splitter(data):
    options = {"cv": model_selection.GroupKFold(3), "alphas": [1, 10, 100]}
    with sklearn.config_context(enable_metadata_routing=True):
        both = [
            m(**options).fit(*data, groups=np.arange(200) % 7)
            for m in (RidgeCV, linear_model.RidgeCV)
        ]
    assert_allclose(*(model.best_score_ for model in both), 1e-10)
