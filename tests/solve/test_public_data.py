"""Certified values, and agreement with statsmodels on real files."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose
from statsmodels.regression.rolling import RollingOLS

import gramfit as gf
import nist


@pytest.mark.parametrize("name", nist.LIMITS)
def test_nist(reference_data, name):
    case = nist.read(reference_data, name)
    fit = gf.fit(case.X, case.y, intercept=case.intercept)
    assert nist.digits(fit.params, case.params) >= nist.LIMITS[name] - 0.3
    for field in ("std_errors", "residual_std", "r2"):
        least = 7.3 if name == "Filip" else 13
        assert nist.digits(getattr(fit, field), getattr(case, field)) >= least, field


def oil(folder):
    brent, wti = (pd.read_csv(folder / f"real/{name}-daily.csv") for name in ("brent", "wti"))
    prices = brent.merge(wti, on="Date", suffixes=("_brent", "_wti"))
    return prices[["Price_brent"]], prices["Price_wti"]


def ibaraki(folder):
    sales = pd.read_csv(folder / "real/ibaraki_house_prices_2020_cp932.csv", encoding="cp932")
    X = sales[["面積（㎡）", "最寄駅：距離（分）"]].apply(pd.to_numeric, errors="coerce")
    X["age"] = 2020 - pd.to_numeric(sales["建築年"].str.removesuffix("年"), errors="coerce")
    return X, sales["取引価格（総額）"]


def taipei(folder):
    sales = pd.read_csv(folder / "real/real_estate_valuation.csv")
    return sales.iloc[:, 1:-1], sales.iloc[:, -1]


def wine(folder):
    wines = pd.read_csv(folder / "real/winequality-red.csv", sep=";")
    return wines.drop(columns="quality"), wines["quality"]


@pytest.fixture(params=[oil, ibaraki, taipei, wine])
def real(request, reference_data):
    return request.param(reference_data)


@pytest.mark.parametrize("cov", ["classical", "HC3"])
def test_fits_agree_with_statsmodels(real, cov):
    X, y = real
    fit = gf.fit(X, y, missing="drop", cov=cov)
    model = sm.OLS(y, sm.add_constant(X), missing="drop")
    peer = model.fit(cov_type=cov.replace("classical", "nonrobust"), use_t=True)
    assert fit.nobs == peer.nobs == len(y) - fit.dropped
    for ours, theirs in [
        ("params", "params"),
        ("std_errors", "bse"),
        ("p_values", "pvalues"),
        ("log_likelihood", "llf"),
        ("adj_r2", "rsquared_adj"),
        ("f_statistic", "fvalue"),
    ]:
        assert_allclose(getattr(fit, ours), getattr(peer, theirs), 1e-5, err_msg=ours)


def test_robust_fits_beat_statsmodels_and_the_gaussian(real):
    X, y = real
    rough = sm.QuantReg(y, sm.add_constant(X), missing="drop").fit(max_iter=5000)
    assert gf.fit_laplace(X, y, missing="drop").scale <= np.abs(rough.resid).mean() * (1 + 1e-11)
    gaussian = gf.fit(X, y, missing="drop")
    assert gf.fit_student_t(X, y, missing="drop").log_likelihood > gaussian.log_likelihood


def test_japanese_prices_want_a_logarithm(reference_data):
    X, y = ibaraki(reference_data)
    assert "np.log(y)" in gf.fit(X, y, missing="drop").check_noise(X, y).findings[0]


def test_rolling_oil_prices(reference_data):
    X, y = oil(reference_data)
    fits, peer = gf.fit_rolling(X, y, window=250), RollingOLS(y, sm.add_constant(X), 250).fit()
    assert_allclose(fits.params, peer.params, 1e-6, 1e-7)
    assert_allclose(fits.std_errors, peer.bse, 1e-6)
