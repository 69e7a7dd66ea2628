"""A wild response does not touch the robust errors of parameters in which it has no share."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import gramfit as gf


@pytest.mark.parametrize("cov", ["HC0", "HC1", "HC2", "HC3", "cluster", "HAC"])
@pytest.mark.parametrize("wild", [1e16, -1e20])
@pytest.mark.parametrize("n", [60, 6000])
@pytest.mark.parametrize("intercept", [True, False])
@pytest.mark.parametrize("weighted", [False, True])
def test_other_groups_keep_their_errors(cov, wild, n, intercept, weighted, rng):
    keys = np.arange(n) * 3 // n
    X, y = keys[:, None] == np.arange(intercept, 3), rng.normal(size=(n, 2))
    options = {"cov": cov, "intercept": intercept, "weights": rng.random(n) if weighted else None}
    options |= {"cluster": {"clusters": np.arange(n) % 7}, "HAC": {"lags": 3}}.get(cov, {})
    expected = gf.fit(X, y, **options)
    y[-10, 1] = wild
    fit = gf.fit(X, y, **options)
    assert_allclose(fit.std_errors[:2], expected.std_errors[:2], 1e-9)
    assert_allclose(fit.params[:2], expected.params[:2], 1e-9, 1e-10)


def test_residuals_that_cancel_still_give_no_error(rng):
    keys = np.arange(60) // 20
    X, y = keys[:, None] == np.arange(3), rng.normal(size=60)
    y[50] = 1e16
    with pytest.warns(gf.LeverageWarning, match="cancel exactly"):
        fit = gf.fit(X, y, intercept=False, cov="cluster", clusters=keys)
    assert np.isnan(fit.std_errors).all()
    y[:20] = 0.3
    with pytest.warns(gf.LeverageWarning, match="cancel exactly"):
        fit = gf.fit(X, y, intercept=False, cov="HC0")
    assert_allclose(fit.std_errors[:2], [np.nan, y[20:40].std() / np.sqrt(20)], 1e-10)


@pytest.mark.parametrize("wild", [1e15, 1e16, 1e24])
def test_the_matrix_does_not_pass_rounding_off_as_covariance(wild, rng):
    X, y = np.arange(60)[:, None] // 20 == [1, 2], rng.normal(size=60)
    y[50] = wild
    fit = gf.fit(X, y, cov="HC0")
    assert_allclose(np.diag(fit.cov), [np.nan, np.nan, fit.std_errors[2] ** 2], 1e-10)
