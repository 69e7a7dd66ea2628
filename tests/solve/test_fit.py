"""The conventions of a fit, and its result as a value."""

import pickle
import subprocess
import sys
import weakref

import numpy as np
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose, assert_array_equal

import gramfit as gf
from samples import D, assert_same_fit


def test_the_smallest_case():
    fit = gf.fit(*D)
    assert_array_equal(fit.params, [1, 2])
    assert (fit.rss, fit.sigma, fit.nobs, fit.rank, fit.df_resid) == (4, 1, 4, 2, 2)
    assert (fit.intercept, fit.names) == (1, ("intercept", "x0"))
    assert_allclose(
        [fit.log_likelihood, fit.std_errors[1], fit.aic], [-5.675754, 0.632456, 17.351508], 1e-6
    )


@pytest.mark.parametrize("scale", [1, 1000])
def test_weights_are_precisions(scale):
    fit = gf.fit(*D, weights=np.array([1, 4, 4, 1]) * scale)
    assert_allclose([*fit.params, fit.log_likelihood, fit.nobs], [0.4, 2, -5.229467, 4], 1e-6)


def test_counts_repeat_rows():
    counts = [1, 4, 4, 1]
    fit = gf.fit(*D, counts=counts)
    assert_allclose([*fit.params, fit.log_likelihood, fit.nobs], [0.4, 2, -11.957950, 10], 1e-6)
    assert_same_fit(fit, gf.fit(np.repeat(D[0], counts), np.repeat(D[1], counts)))


@pytest.mark.parametrize("option", ["weights", "counts"])
@pytest.mark.parametrize("value", [1e9, np.nan, np.inf])
def test_a_row_of_weight_zero_is_absent(option, value):
    assert_same_fit(
        gf.fit([*D[0], value], [*D[1], -value], **{option: [1, 1, 1, 1, 0]}), gf.fit(*D), 1e-15
    )


def test_small_weights_leave_the_degrees_of_freedom():
    assert_allclose(gf.fit(*D, weights=[0.1] * 4).std_errors[1], 0.632456, 1e-6)


@pytest.mark.parametrize("constant", ["intercept", "column", "none"])
def test_statistics_match_statsmodels(data, constant, rng):
    (X, y), weights = data, rng.uniform(0.5, 2, 200)
    X = np.c_[X, np.full(200, 3.0)] if constant == "column" else X
    fit = gf.fit(X, y, weights=weights, intercept=constant == "intercept")
    peer = sm.WLS(y, sm.add_constant(X) if constant == "intercept" else X, weights).fit()
    ours = [fit.r2, fit.adj_r2, fit.aic - 2, fit.bic - np.log(200), fit.f_statistic, fit.f_p_value]
    assert_allclose(
        ours,
        [peer.rsquared, peer.rsquared_adj, peer.aic, peer.bic, peer.fvalue, peer.f_pvalue],
        1e-9,
    )
    assert_allclose(fit.cov, peer.cov_params(), 1e-10)
    assert_allclose(fit.residuals(X, y), peer.resid, atol=1e-12)


def test_an_intercept_alone(data):
    fit = gf.fit(np.empty((200, 0)), data[1])
    assert_allclose([*fit.params, fit.sigma], [data[1].mean(), data[1].std()])


def test_targets_add_a_last_axis(data, rng):
    X, Y = data[0], rng.normal(size=(200, 2))
    both, second = gf.fit(X, Y), gf.fit(X, Y[:, 1])
    for name in "params intercept coef std_errors cov sigma r2 aic p_values f_p_value".split():  # noqa: SIM905
        assert_allclose(getattr(both, name)[..., 1], getattr(second, name), 1e-12, err_msg=name)
    assert_allclose(both.interval(X)[..., 1], second.interval(X), 1e-12)
    assert_allclose(both.conf_int()[..., 1], second.conf_int(), 1e-12)
    assert_allclose(
        both.influence(X, Y).studentized[:, 1], second.influence(X, Y[:, 1]).studentized
    )
    assert_allclose(both.test([0, 1, 1, 0]).p_value[1], second.test([0, 1, 1, 0]).p_value)
    assert both.sample(X).shape == (200, 2)
    assert gf.fit(X, Y[:, :1]).params.shape == (4, 1)


@pytest.mark.parametrize("arrange", [np.ascontiguousarray, np.asfortranarray, lambda a: a[::2]])
def test_input_is_left_alone(data, arrange):
    arrays = [arrange(a) for a in (*data, np.linspace(1, 2, 200))]
    before = [a.copy() for a in arrays]
    for array in arrays:
        array.flags.writeable = False
    first, second = (gf.fit(*arrays[:2], weights=arrays[2]) for _ in range(2))
    assert_array_equal(first.params, second.params)
    assert all(map(np.array_equal, arrays, before))


def test_results_are_immutable_small_values(data):
    X, y = data[0].copy(), data[1]
    fit, watch = gf.fit(X, y), weakref.ref(X)
    del X
    assert watch() is None
    for name in ("params", "sigma", "anything"):
        with pytest.raises(AttributeError):
            setattr(fit, name, 0)
    for name in ("params", "coef", "std_errors", "cov"):
        with pytest.raises(ValueError, match="read-only"):
            getattr(fit, name)[0] = 0
    assert len(pickle.dumps(fit)) < 1000


def test_rows_with_gaps_predict_nan(data):
    X, y = data
    fit = gf.fit(X, y)
    X[5, 1] = y[7] = np.nan
    assert_array_equal(np.flatnonzero(np.isnan(fit.predict(X))), [5])
    assert_array_equal(np.flatnonzero(np.isnan(fit.residuals(X, y))), [5, 7])
    assert_array_equal(np.flatnonzero(np.isnan(fit.interval(X)).all(axis=1)), [5])
    assert gf.fit(X, y, missing="drop").dropped == 2
    assert fit.predict(X[:0]).shape == (0,)


@pytest.mark.parametrize("p", [1, 7, 23, 24, 25, 26, 27, 100])
@pytest.mark.parametrize("dtype", ["f8", "f4"])
@pytest.mark.parametrize("order", ["C", "F"])
def test_predictions_at_any_width(p, dtype, order, rng):
    X, Y = np.asarray(rng.normal(size=(2003, p)), dtype, order), rng.normal(size=(2003, 2))
    fit = gf.fit(X, Y)
    X[1000, p // 2] = np.nan
    assert_allclose(fit.residuals(X, Y), Y - X @ fit.coef - fit.intercept, atol=1e-13)
    X[1500, -1] = np.inf
    with pytest.raises(ValueError, match=f"infinity at row 1500, column {p - 1}"):
        fit.predict(X)


def test_samples_come_from_the_fitted_model(data):
    fit, X = gf.fit(*data), np.tile(data[0], (500, 1))
    drawn = fit.sample(X, rng=1)
    assert_array_equal(drawn, fit.sample(X, rng=np.random.default_rng(1)))
    again = gf.fit(X, drawn)
    assert_allclose([*again.params, again.sigma], [*fit.params, fit.sigma], atol=0.03)


def test_import_loads_nothing_heavy():
    code = "import sys, gramfit; gramfit.fit([1, 2, 4], [1, 2, 3]).cov; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"scipy", "narwhals", "pandas", "matplotlib"} & set(loaded)
