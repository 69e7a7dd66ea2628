"""Sandwich covariances and influence."""

import numpy as np
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose, assert_array_equal
from scipy import signal, stats

import gramfit as gf

KINDS = ["HC0", "HC1", "HC2", "HC3", "cluster", "HAC"]


def arguments(cov, clusters):
    return {"cov": cov} | {"cluster": {"clusters": clusters}, "HAC": {"lags": 4}}.get(cov, {})


@pytest.mark.parametrize("cov", KINDS)
@pytest.mark.parametrize(
    ("n", "p", "intercept"), [(203, 3, True), (100, 7, True), (30_001, 11, False)]
)
def test_covariances_match_statsmodels(cov, n, p, intercept, rng):
    X, weights, clusters = (
        rng.normal(size=(n, p)) + 1,
        rng.uniform(0.5, 2, n),
        rng.integers(25, size=n),
    )
    y = 0.1 * X[:, 0] + X[:, 1] * rng.normal(size=n)
    fit = gf.fit(X, y, weights=weights, intercept=intercept, **arguments(cov, clusters))
    roots = np.sqrt(weights)
    keywords = {"cluster": {"groups": clusters}, "HAC": {"maxlags": 4}}.get(cov)
    design = sm.add_constant(X) if intercept else X
    peer = sm.OLS(y * roots, design * roots[:, None]).fit(
        cov_type=cov, cov_kwds=keywords, use_t=True
    )
    assert_allclose(fit.cov, peer.cov_params(), 1e-8, 1e-15)
    assert_allclose(fit.p_values, peer.pvalues, 1e-7)
    assert_allclose(fit.conf_int(level=0.9), peer.conf_int(0.1), 1e-7)
    joint = peer.f_test(np.eye(p + intercept)[intercept:])
    assert_allclose([fit.f_statistic, fit.f_p_value], [joint.fvalue, joint.pvalue], 1e-7)
    half = stats.t.ppf(0.975, fit.df_test) * peer.get_prediction(design[:9]).se_mean
    assert_allclose(np.diff(fit.interval(X[:9], kind="mean"))[:, 0], 2 * half, 1e-7)


@pytest.mark.parametrize("cov", KINDS)
def test_gaps_offsets_and_aliased_columns_change_nothing(cov, data):
    X, y = np.round(data[0] * 64), data[1]
    clusters, weights = np.arange(200) // 7 * 10**12, np.ones(200)
    messy = np.c_[X + 1.7e12, X[:, 0] - X[:, 1]]
    messy[5, 0], weights[14:21] = np.nan, 0
    with pytest.warns(gf.RankWarning):
        fit = gf.fit(
            messy, y, weights=weights, missing="drop", **arguments(cov, clusters.astype(str))
        )
    kept = (weights > 0) & (np.arange(200) != 5)
    expected = gf.fit(X[kept], y[kept], **arguments(cov, clusters[kept]))
    assert_allclose(fit.std_errors[1:], [*expected.std_errors[1:], np.nan], 1e-11)
    assert_allclose(fit.interval(messy[kept]), expected.interval(X[kept]), 0, 1e-11)
    assert fit.df_test == expected.df_test


@pytest.mark.parametrize("cov", KINDS[:-1])
def test_counts_equal_repeated_rows(cov, data, rng):
    counts, clusters = rng.integers(0, 4, 200), np.arange(200) % 11
    fit = gf.fit(*data, counts=counts, **arguments(cov, clusters))
    X, y, clusters = (np.repeat(a, counts, axis=0) for a in (*data, clusters))
    assert_allclose(fit.cov, gf.fit(X, y, **arguments(cov, clusters)).cov, 1e-10)


@pytest.mark.parametrize("cov", KINDS)
def test_a_quiet_group_keeps_its_small_error(cov, rng):
    loud, noise = np.repeat([0.0, 1], 50), rng.normal(size=100)
    options = arguments(cov, np.arange(100) // 5)
    fit = gf.fit(loud, np.where(loud, 1, 1e-9) * noise, **options)
    assert_allclose(fit.std_errors[0], 1e-9 * gf.fit(loud, noise, **options).std_errors[0], 1e-6)


@pytest.mark.parametrize("cov", KINDS)
@pytest.mark.parametrize(("x_unit", "y_unit"), [(1e-200, 1e-130), (1e200, 1e120)])
def test_extreme_units(cov, x_unit, y_unit, data):
    options = arguments(cov, np.arange(200) // 5)
    fit = gf.fit(data[0] * x_unit, data[1] * y_unit, **options)
    assert_allclose(fit.std_errors[1:] * (x_unit / y_unit), gf.fit(*data, **options).std_errors[1:])


def test_the_f_test_when_the_constant_column_is_aliased(data):
    d, y = data[0][:, 0] > 0, data[1] + 10
    with pytest.warns(gf.RankWarning):
        fit = gf.fit(np.c_[d, 2 * ~d, np.ones(200)], y, intercept=False, cov="HC1")
    assert_allclose(fit.f_statistic, gf.fit(d, y, cov="HC1").f_statistic)


def test_influence_matches_statsmodels_and_refitting(data, rng):
    (X, y), weights = data, rng.uniform(0.5, 2, 200)
    found = gf.fit(X, y, weights=weights).influence(X, y, weights=weights)
    roots = np.sqrt(weights)
    peer = sm.OLS(y * roots, sm.add_constant(X) * roots[:, None]).fit().get_influence()
    assert_allclose(found.leverage, peer.hat_matrix_diag)
    assert_allclose(found.standardized, peer.resid_studentized_internal)
    assert_allclose(found.studentized, peer.resid_studentized_external)
    assert_allclose(found.cooks_distance, peer.cooks_distance[0])
    others = weights * (1 - np.eye(200))
    left_out = [gf.fit(X, y, weights=others[i]).residuals(X, y)[i] for i in range(200)]
    assert_allclose(found.loo_residuals, left_out)
    assert_allclose(found.loo_error, np.average(np.square(left_out), weights=weights))


def test_influence_keeps_the_rows_in_place(data):
    X, y = data
    y[4] = np.nan
    found = gf.fit(X, y, missing="drop").influence(X, y)
    assert_array_equal(np.flatnonzero(np.isnan(found.leverage)), [4])
    assert_allclose(np.nansum(found.leverage), 4)


def test_a_category_of_one_is_reported(data):
    X, y = np.c_[data[0], np.arange(200) == 7], data[1]
    with pytest.warns(gf.LeverageWarning, match="leverage 1"):
        found = gf.fit(X, y).influence(X, y)
    assert found.leverage[7] == 1
    assert_array_equal(np.flatnonzero(np.isnan(found.studentized)), [7])
    with pytest.warns(gf.LeverageWarning, match="leverage 1"):
        fit = gf.fit(X, y, cov="HC3")
    others = gf.fit(np.delete(data[0], 7, 0), np.delete(y, 7), cov="HC3")
    assert_allclose(fit.std_errors, [*others.std_errors, np.nan], 1e-9)
    assert_array_equal(np.flatnonzero(np.isnan(fit.interval(X)[:, 0])), [7])


def test_nothing_is_n_by_n(rng):
    X, y = rng.normal(size=(300_000, 3)), rng.normal(size=300_000)
    fit = gf.fit(X, y, cov="HC3")
    assert_allclose(fit.influence(X, y).leverage.sum(), 4)
    assert np.all(np.diff(fit.interval(X)) > 0)


def test_covariances_that_cannot_be_had_are_refused(data):
    for options, message in [
        ({"cov": "cluster", "clusters": np.zeros(200)}, "at least 2 clusters"),
        ({"cov": "cluster", "clusters": [None, *"a" * 199]}, "missing value at row 0"),
        ({"cov": "HAC", "lags": 200}, "less than the 200 rows"),
        ({"cov": "HAC", "lags": 2, "counts": np.ones(200)}, "repeat the rows"),
    ]:
        with pytest.raises(ValueError, match=message):
            gf.fit(*data, **options)


@pytest.mark.parametrize("lags", [0, 3, 70_000])
def test_hac_over_many_lots(lags, rng):
    X, y = rng.normal(size=(200_000, 4)), rng.normal(size=200_000)
    A = np.c_[np.ones(len(y)), X]
    scores = A * (y - A @ np.linalg.lstsq(A, y)[0])[:, None]
    bartlett = 1 - np.abs(np.arange(-lags, lags + 1)) / (lags + 1)
    meat = scores.T @ signal.fftconvolve(scores, bartlett[:, None], "same", axes=0)
    bread = np.linalg.inv(A.T @ A)
    assert_allclose(gf.fit(X, y, cov="HAC", lags=lags).cov, bread @ meat @ bread, 1e-8, 1e-16)


@pytest.mark.parametrize("step", [1, 3, 64, 10**15])
def test_clusters_may_be_numbered_anyhow(step, data, rng):
    codes = rng.integers(12, size=200)
    fit = gf.fit(*data, cov="cluster", clusters=step * (codes - 5))
    peer = sm.OLS(data[1], sm.add_constant(data[0])).fit(
        cov_type="cluster", cov_kwds={"groups": codes}
    )
    assert_allclose(fit.cov, peer.cov_params(), 1e-9)


def test_a_dummy_for_each_cluster_leaves_no_evidence():
    with pytest.warns(gf.LeverageWarning, match="cancel exactly"):
        fit = gf.fit(
            [0, 0, 0, 1, 1, 1],
            [0.1, 0.7, 0.4, 0.2, 0.9, 0.3],
            cov="cluster",
            clusters=list("aaabbb"),
        )
    assert np.isnan([*fit.std_errors, *fit.p_values, fit.f_p_value, *fit.interval([1])[0]]).all()
    assert np.isnan(fit.test([0, 1]).p_value)


@pytest.mark.parametrize("n", [60, 300_000])
@pytest.mark.parametrize("signal", [0, 30, 1e7])
@pytest.mark.parametrize("offset", [0, 1e9])
def test_rounding_is_never_taken_for_noise(n, signal, offset, rng):
    keys, weights = np.sort(rng.integers(4, size=n)), rng.random(n)
    X, y = offset + (keys[:, None] == [1, 2, 3]), np.sort(rng.normal(size=n)) + signal * keys
    with pytest.warns(gf.LeverageWarning):
        fit = gf.fit(X, y, weights=weights, cov="cluster", clusters=keys)
    assert np.isnan([*fit.std_errors, fit.f_statistic]).all()
    fit = gf.fit(X, y, weights=weights, cov="cluster", clusters=np.arange(n) % 3)
    assert np.isfinite(fit.std_errors).all()
    assert np.isnan(fit.f_statistic)  # Three clusters cannot judge three restrictions.


@pytest.mark.parametrize("cov", KINDS)
def test_a_group_without_noise_has_no_robust_error(cov, rng):
    X = np.eye(2)[np.arange(60) % 2]
    y = np.where(X[:, 0], 0.3, rng.normal(size=60))
    with pytest.warns(gf.LeverageWarning, match="1 robust standard error is NaN"):
        fit = gf.fit(X, y, intercept=False, **arguments(cov, np.arange(60) // 6))
    assert_array_equal(np.isnan(fit.std_errors), [True, False])


@pytest.mark.parametrize(("n", "p", "count"), [(1000, 100, 50), (400, 230, 170)])
def test_fewer_clusters_than_parameters_beside_rare_dummies(n, p, count, rng):
    for _ in range(5):
        X, y, keys = rng.normal(size=(n, p)), rng.normal(size=n), rng.permutation(n) % count
        levels = rng.permutation(n) // rng.integers(1, 4)
        X[:, : n // 4 : 3] = levels[:, None] == np.arange(X[:, : n // 4 : 3].shape[1])
        design = np.c_[np.ones(n), X]
        shares = np.linalg.pinv(design)
        sums = (shares * (y - design @ (shares @ y))) @ (keys[:, None] == np.arange(count))
        factor = count / (count - 1) * (n - 1) / (n - p - 1)
        errors = gf.fit(X, y, cov="cluster", clusters=keys).std_errors
        assert_allclose(errors, np.sqrt(factor * (sums**2).sum(axis=1)), 1e-9)
