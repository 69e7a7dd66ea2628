import warnings

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats
from sklearn.linear_model import Ridge

import gramfit as gf
from oracle import exact_fit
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


def evidence_by_svd(X, y, alphas):
    """The evidence with an intercept, from the formula in docs/model.md."""
    (n, _), centred = X.shape, y - y.mean()
    u, s, _ = np.linalg.svd(X - X.mean(axis=0), full_matrices=False)
    u, s = u[:, : n - 1], s[: n - 1]
    effects, ratios = u.T @ centred, s**2 / alphas[:, None]
    penalised = np.sum((centred - u @ effects) ** 2) + np.sum(effects**2 / (1 + ratios), axis=1)
    fit = (n - 1) * (np.log(2 * np.pi * penalised / (n - 1)) + 1)
    return -(fit + np.log1p(ratios).sum(axis=1) + np.log(n)) / 2


def test_wide_data_gets_the_highest_peak_of_the_evidence():
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(100, 400)), rng.normal(size=100)
    X[:, 0] *= 1e-3
    fit = gf.fit_map(X, y)
    assert_allclose([fit.sigma, fit.log_evidence], [0.99, -141.4], 5e-3)
    assert fit.log_evidence >= evidence_by_svd(X, y, np.geomspace(1e-8, 1e12, 400)).max() - 1e-8


@pytest.mark.parametrize("shape", [(30, 8), (60, 90), (600, 350), (150, 500)])
@pytest.mark.parametrize("small_signal", [0, 0.3, 1, 10])
def test_the_higher_of_two_peaks_is_found(shape, small_signal, rng):
    """Columns in large units put one peak at a large alpha, and the rest another far below it."""
    X = rng.normal(size=shape)
    y = X[:, :3].sum(axis=1) + small_signal * X[:, 3:].sum(axis=1) / np.sqrt(shape[1])
    y += 0.5 * rng.normal(size=shape[0])
    X[:, :3] *= 1e4
    fit = gf.fit_map(X, y)
    assert_allclose(fit.log_evidence, evidence_by_svd(X, y, np.array([fit.alpha]))[0], 1e-7)
    assert fit.log_evidence >= evidence_by_svd(X, y, np.geomspace(1e-6, 1e16, 500)).max() - 1e-6


@pytest.mark.parametrize("shape", [(80, 30), (25, 40)])
@pytest.mark.parametrize("kind", ["units", "bumps", "powers"])
@pytest.mark.parametrize("intercept", [True, False])
def test_no_alpha_beats_the_chosen_one_on_hard_columns(shape, kind, intercept, rng):
    t = rng.uniform(size=(shape[0], 1))
    X = {
        "units": rng.normal(size=shape) * 10 ** rng.uniform(-12, 12, shape[1]),
        "bumps": np.exp(-10 * (t - np.linspace(0, 1, shape[1])) ** 2),
        "powers": t ** np.arange(1, shape[1] + 1),
    }[kind]
    y = (X / X.std(axis=0))[:, ::3].sum(axis=1) + 0.01 * rng.normal(size=shape[0])
    moments, least = gf.moments(X, y), np.sum(X**2, axis=0).min()
    alphas = np.geomspace(1e-14 * least, 1e8 * np.sum(X**2), 300)
    with warnings.catch_warnings(action="ignore", category=gf.RankWarning):
        fits = [moments.fit_map(alpha, intercept=intercept) for alpha in alphas]
    scanned = max(f.log_evidence for f in fits if f.condition < 1e12 and not f.aliased.any())
    assert moments.fit_map(intercept=intercept).log_evidence >= scanned - 1e-7


def test_many_targets_share_the_alpha_of_their_summed_evidence(rng):
    X = rng.normal(size=(40, 6))
    Y = X @ rng.normal(size=(6, 70)) * np.linspace(0, 1, 70) + rng.normal(size=(40, 70))
    fit = gf.fit_map(X, Y)
    alphas = fit.alpha * np.array([1, 0.01, 0.999, 1.001, 100])
    assert sum(evidence_by_svd(X, y, alphas) for y in Y.T).argmax() == 0


def test_alpha_has_the_same_bits_on_any_threads(rng):
    moments = gf.moments(rng.normal(size=(400, 300)), rng.normal(size=400))
    assert moments.fit_map(threads=1).alpha == moments.fit_map(threads=3).alpha


@pytest.mark.parametrize("intercept", [True, False])
@pytest.mark.parametrize("weighted", [True, False])
@pytest.mark.parametrize("kind", ["zero", "constant", "exact"])
def test_a_target_without_noise_does_not_move_alpha(intercept, weighted, kind, data, rng):
    X, y = data
    if not intercept:
        X = np.c_[X, np.ones(200)]
    extra = {"zero": np.zeros(200), "constant": np.full(200, 0.1), "exact": X[:, :2] @ [0.3, 2]}
    Y = np.c_[extra[kind], y, extra[kind]]
    weights = rng.uniform(0.1, 3, 200) if weighted else np.ones(200)
    expected = gf.fit_map(X, y, weights=weights, intercept=intercept)
    parts = sum(gf.moments(X[i::3], Y[i::3], weights=weights[i::3]) for i in range(3))
    whole = gf.fit_map(X, Y, weights=weights, intercept=intercept)
    for fit in (whole, parts.fit_map(intercept=intercept)):
        assert_allclose(fit.alpha, expected.alpha, 1e-9)
        assert_allclose(fit.params[:, 1], expected.params, 1e-9)


def test_a_constant_target_does_not_move_alpha_on_wide_data(rng):
    X = rng.normal(size=(30, 50))
    y = X[:, :20].sum(axis=1) + 4 * rng.normal(size=30)
    assert_allclose(gf.fit_map(X, np.c_[y, np.ones(30)]).alpha, gf.fit_map(X, y).alpha, 1e-9)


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


@pytest.mark.parametrize("alpha", [2.0**-40, 2.0**-10, 4.0])
@pytest.mark.parametrize("noise", [1e-4, 1e-8, 0])
@pytest.mark.parametrize("intercept", [True, False])
def test_a_close_fit_of_many_columns_keeps_its_digits(alpha, noise, intercept, rng):
    X = rng.normal(size=(900, 80)) + 3
    y = X @ (rng.normal(size=80) * (np.arange(80) % 3 > 0)) + noise * rng.normal(size=900)
    A = np.c_[np.ones(900), X] if intercept else X
    prior = np.sqrt(alpha) * np.eye(A.shape[1])[int(intercept) :]
    exact = exact_fit(np.r_[A, prior], np.r_[y, np.zeros(80)], intercept=False)
    fit = gf.fit_map(X, y, alpha=alpha, intercept=intercept)
    assert np.all(
        np.abs(fit.params - exact.params)
        <= 1e-10 * np.maximum(np.abs(exact.params), fit.std_errors)
    )
    assert_allclose(fit.sigma**2 * (900 - intercept), exact.rss, 1e-10)
