import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats
from sklearn.linear_model import Ridge

import gramfit as gf
from samples import D


def test_the_prior_leaves_the_intercept_alone():
    assert_allclose(gf.fit_map(D[0], D[1] + 1000, alpha=5).params, [1002.5, 1], 1e-15)


@pytest.mark.parametrize("shape", [(200, 3), (20, 60)])
@pytest.mark.parametrize("intercept", [True, False])
def test_the_posterior_is_that_of_ridge(shape, intercept, rng):
    X, y, weights = (
        rng.normal(size=shape) + 2,
        rng.normal(size=shape[0]),
        rng.uniform(1, 2, shape[0]),
    )
    X[:, 1] = X[:, 0]
    fit = gf.fit_map(X, y, alpha=3, weights=weights, intercept=intercept)
    peer = Ridge(3, fit_intercept=intercept).fit(X, y, weights)
    assert_allclose([fit.intercept, *fit.coef], [peer.intercept_, *peer.coef_], 1e-9, 1e-12)
    A = np.c_[np.ones(len(y)), X] if intercept else X
    cov = fit.sigma**2 * np.linalg.inv(
        A.T * weights @ A + np.diag([0] * intercept + [3] * shape[1])
    )
    assert_allclose(fit.cov, cov, 1e-8, 1e-12)
    assert_allclose(fit.rss, weights @ fit.residuals(X, y) ** 2)
    deviation = np.sqrt(np.sum(A @ cov * A, axis=1) + fit.sigma**2)
    assert_allclose(
        fit.interval(X), np.transpose(stats.norm.interval(0.95, fit.predict(X), deviation))
    )


@pytest.mark.parametrize("intercept", [True, False])
def test_the_evidence_is_the_marginal_density(intercept, rng):
    X, y, weights = rng.normal(size=(30, 4)), rng.normal(size=30), rng.uniform(1, 2, 30)
    fit = gf.fit_map(X, y, alpha=2, weights=weights, intercept=intercept)
    cov = fit.sigma**2 * (np.diag(1 / weights) + X @ X.T / 2)
    wide = 1e6  # A prior on the intercept so wide that it is flat, at density 1 / sqrt(2 pi wide).
    expected = stats.multivariate_normal.logpdf(y, cov=cov + wide * intercept)
    assert_allclose(fit.log_evidence, expected + intercept * np.log(2 * np.pi * wide) / 2, 1e-7)


@pytest.mark.parametrize("shape", [(500, 4), (40, 100), (700, 350)])
@pytest.mark.parametrize("spread", [0, 3])
def test_alpha_maximises_the_evidence(shape, spread, rng):
    X = rng.normal(size=shape)
    y = X @ rng.normal(size=shape[1]) + 4 * rng.normal(size=shape[0])
    moments = gf.moments(X * 10 ** rng.uniform(-spread, spread, shape[1]), y)
    best = moments.fit_map()
    for factor in (1e-4, 0.1, 0.99, 1.01, 10, 1e4):
        assert moments.fit_map(best.alpha * factor).log_evidence <= best.log_evidence + 1e-8


@pytest.mark.parametrize("seed", range(10))
def test_a_column_in_tiny_units_does_not_mislead_the_search(seed):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(20, 40))
    y = X[:, 1:4].sum(axis=1) + 2 * rng.normal(size=20)
    expected = gf.fit_map(X[:, 1:], y)
    X[:, 0] *= 1e-6
    assert_allclose(gf.fit_map(X, y).log_evidence, expected.log_evidence, 1e-5)


@pytest.mark.parametrize("scale", [1e-80, 1e90])
def test_alpha_follows_the_units(scale, data):
    fit, expected = gf.fit_map(data[0] * scale, data[1] / scale), gf.fit_map(*data)
    assert_allclose(
        [fit.alpha / scale**2, fit.rss * scale**2], [expected.alpha, expected.rss], 1e-8
    )


def test_degenerate_data(data, rng):
    X, y = data
    assert_allclose(gf.fit_map(X, X @ [1, 2, 3]).coef, [1, 2, 3], 1e-12)
    assert_allclose(gf.fit_map(X, np.full(200, 7.0)).params, [7, 0, 0, 0])
    noise = gf.fit(X, y).residuals(X, y)
    assert_allclose(gf.fit_map(X, noise).coef, 0, atol=1e-12)
    assert_allclose(gf.fit_map(X, y, alpha=0).params, gf.fit(X, y).params)
    for alpha in (-1, np.nan, "auto"):
        with pytest.raises(ValueError, match="alpha"):
            gf.fit_map(X, y, alpha=alpha)
