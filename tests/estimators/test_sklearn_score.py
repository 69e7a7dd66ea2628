"""`score` is scikit-learn's R^2, taken from residuals that an offset has not rounded."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from sklearn.exceptions import NotFittedError, UndefinedMetricWarning
from sklearn.metrics import r2_score

from gramfit.sklearn import BayesianRidge, LinearRegression, Ridge

T = 1_700_000_000 * 10**9
k, e = np.arange(40), np.tile([1, -1, -1, 1], 10)
X, Y = 1000 * k[:, None], 1000 * k + 5000 + 20 * e
MODELS = [LinearRegression, Ridge, BayesianRidge]


@pytest.mark.parametrize("model", MODELS)
@pytest.mark.parametrize("weights", [None, k % 3])
@pytest.mark.parametrize("container", [np.array, list, pd.Series, pl.Series])
def test_an_integer_offset_leaves_the_score_alone(model, weights, container):
    expected = r2_score(Y, model().fit(X, Y).predict(X), sample_weight=weights)
    y = container((Y + T).tolist())
    assert_allclose(model().fit(X + T, y).score(X + T, y, weights), expected, 1e-12)


@pytest.mark.parametrize("container", [np.array, sparse.csr_array, pd.DataFrame])
def test_each_target_has_its_own_offset(container):
    near = pd.DataFrame({"a": Y, "b": k + 3.0 * e, "c": k * k, "d": e + k / 2})
    far = near.assign(a=near.a + T, b=near.b + 2.0**52, c=near.c - T)
    expected = r2_score(near, LinearRegression().fit(X, near).predict(X))
    x = container(X)
    assert_allclose(LinearRegression().fit(x, far).score(x, far), expected, 1e-12)


def test_a_wild_row_of_no_weight_leaves_the_score_alone():
    model, y = LinearRegression().fit(X + T, Y + T), np.r_[0, Y[1:] + T]
    expected = r2_score(Y[1:], X[1:, 0] + 5000)
    assert_allclose(model.score(X + T, y, np.sign(k)), expected, 1e-12)


@pytest.mark.parametrize("model", [LinearRegression, Ridge])
@pytest.mark.parametrize("weights", [None, k % 3])
@pytest.mark.parametrize("y", [Y, Y[:, None], np.c_[Y, e], 0 * k + 0.1, np.c_[Y, 0 * k + 7]])
def test_other_scores_are_those_of_scikit_learn(model, weights, y):
    fitted = model().fit(X, y)
    for target in (y, y + 1):
        expected = r2_score(target, fitted.predict(X), sample_weight=weights)
        assert fitted.score(X, target, weights) == expected


def test_bad_input_to_score_is_named():
    with pytest.raises(NotFittedError):
        LinearRegression().score(X, Y)
    model = LinearRegression().fit(X, Y + T)
    for y, message in [
        (Y[1:] + T, "inconsistent numbers of samples"),
        (np.c_[Y, Y] + T, "different number of output"),
        (np.r_[np.nan, Y[1:]], "NaN"),
        (np.ma.masked_less(Y, 6000), "masked"),
    ]:
        with pytest.raises(ValueError, match=message):
            model.score(X, y)
    with pytest.warns(UndefinedMetricWarning):
        assert np.isnan(model.score(X[:1], Y[:1] + T))
