"""The moments that come with a fit keep the promise for every other fit."""

import numpy as np
import pytest

import gramfit as gf
from gramfit import _gramfit
from gramfit._input.inputs import prepare
from gramfit.sklearn import LinearRegression
from oracle import exact_fit


def moments_with_fit(X, y, intercept):
    return gf.Moments(_gramfit.unnamed_moments(prepare(X, y), intercept)[1])


@pytest.mark.parametrize("noise", [1, 1e-2, 1e-4, 1e-7])
@pytest.mark.parametrize("first", [True, False])
def test_other_intercepts_columns_and_rows(noise, first, rng):
    X = rng.normal(size=(24_000, 3))
    y = 5 + X @ [1, 2, -3] + noise * rng.normal(size=len(X))
    moments = moments_with_fit(X[:20_000], y[:20_000], first)
    assert moments.fit().extended == (noise < 1)
    moments += gf.moments(X[20_000:], y[20_000:])
    for intercept in (True, False):
        fit = moments.fit(intercept=intercept, columns=[2, 0, 1])
        assert exact_fit(X[:, [2, 0, 1]], y, intercept=intercept).error_of(fit) <= 1e-10

    model = LinearRegression(fit_intercept=first).fit(X[:20_000], y[:20_000])
    model.set_params(fit_intercept=True).partial_fit(X[20_000:], y[20_000:])
    exact = exact_fit(X, y)
    assert exact.error(np.r_[model.intercept_, model.coef_], exact.std_errors, exact.rss) <= 1e-10


def test_plain_moments_say_so_wherever_they_go(rng):
    X, y = rng.normal(size=(5000, 3)), rng.normal(size=5000)
    total = gf.moments(X, y) + moments_with_fit(X, y, True)
    assert not gf.Moments.from_bytes(total.to_bytes()).fit(columns=[1]).extended
