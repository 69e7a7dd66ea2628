"""Formulas for every model: `using`, new levels, logged responses, offsets, advice and pickles."""

import pickle
import pickletools
import re
from functools import partial

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import gramfit as gf

CALLS = {
    "fit": {"cov": "HC1"},
    "fit_map": {"alpha": 2.0},
    "fit_student_t": {"df": 5},
    "fit_laplace": {},
    "fit_groups": {"groups": "shop"},
    "fit_rolling": {"window": 40, "groups": "shop"},
}


@pytest.fixture
def sales(rng):
    frame = pd.DataFrame(
        {
            "a": rng.normal(size=300),
            "size": rng.uniform(1, 9, 300),
            "ward": rng.choice(["east", "north", "west"], 300),
            "shop": rng.choice(["p", "q"], 300),
            "w": rng.uniform(1, 2, 300),
        },
        index=np.arange(300)[::-1],
    )
    return frame.assign(y=frame["size"] * np.exp(frame.a / 2 + rng.normal(0, 0.3, 300)))


def by_hand(sales):
    X = np.c_[sales.a, sales.ward == "north", sales.ward == "west"]
    return X, np.log(sales.y / sales["size"]).to_numpy()


@pytest.mark.parametrize("name", CALLS)
@pytest.mark.parametrize("convert", [lambda frame: frame, pl.from_pandas])
def test_every_model_takes_a_formula(name, convert, sales):
    sales.iloc[3, 0] = np.nan
    using, options = getattr(gf, name), CALLS[name] | {"weights": "w", "missing": "drop"}
    result = gf.fit_formula(
        "log(y) ~ a + ward + offset(log(size))", convert(sales), using, **options
    )
    X, y = by_hand(sales)
    columns = {n: sales[v].to_numpy() for n, v in options.items() if n in ("weights", "groups")}
    expected = using(X, y, **options | columns)
    assert isinstance(result, type(expected))
    assert result.names == ("intercept", "a", "ward[T.north]", "ward[T.west]")
    assert_allclose(result.params, expected.params, 1e-7)
    groups = {"groups": columns["groups"]} if name == "fit_groups" else {}
    predictions = expected.predict(X, **groups) + np.log(sales["size"])
    stored = pickle.dumps(result)
    for copy in (result, pickle.loads(stored)):
        assert_allclose(copy.predict(convert(sales.drop(columns="y"))), predictions, 1e-7)
        assert type(copy.to_frame()) is type(convert(sales))
    assert not [text for _, text, _ in pickletools.genops(stored) if "formulaic" in str(text)]


def test_windows_keep_the_frames_index(sales):
    fits = gf.fit_formula("y ~ a", sales, using=gf.fit_rolling, window=9)
    assert fits.to_frame().index.equals(sales.index)
    with pytest.raises(ValueError, match="index of X is not that of the fits"):
        fits.predict(sales[::-1])


def test_any_call_of_x_and_y_will_do(sales):
    expected = gf.fit_formula("y ~ a + ward", sales, using=gf.fit_map, alpha=3)
    for using in (partial(gf.fit_map, alpha=3), lambda X, y: gf.fit_map(X * 1, y, alpha=3)):
        fit = gf.fit_formula("y ~ a + ward", sales, using=using)
        assert_allclose(fit.predict(sales), expected.predict(sales))
    moments = gf.fit_formula("y ~ a + ward", sales, using=gf.moments)
    assert_allclose(moments.fit_map(3).params, expected.params)
    with pytest.raises(TypeError, match="alpha"):
        gf.fit_formula("y ~ a", sales, alpha=3)


def test_new_levels_and_groups_can_be_nan(sales):
    new = sales[:4].assign(ward=["east", "south", None, "west"], shop=list("pppz"))
    fit = gf.fit_formula("y ~ a * ward", sales)
    assert_array_equal(np.isnan(fit.predict(new, unseen="nan")), [0, 1, 1, 0])
    assert_array_equal(np.isnan(fit.interval(new, unseen="nan")).T, [[0, 1, 1, 0]] * 2)
    fits = gf.fit_formula("y ~ ward", sales, using=gf.fit_groups, groups="shop")
    assert_array_equal(np.isnan(fits.predict(new, unseen="nan")), [0, 1, 1, 1])
    with pytest.raises(ValueError, match='unseen="nan"'):
        fit.predict(new)
    with pytest.raises(ValueError, match="unseen must be"):
        fit.predict(new, unseen="drop")


@pytest.mark.parametrize("log", ["log", "np.log", "log2", "np.log10"])
def test_a_logged_response_in_its_own_units(log, sales):
    fit, natural = (gf.fit_formula(f"{f}(y) ~ a + log(size)", sales) for f in (log, "log"))
    half = natural.residual_std**2 / 2
    assert_allclose(fit.predict(sales, scale="response"), np.exp(natural.predict(sales) + half))
    assert_allclose(fit.interval(sales, scale="response"), np.exp(natural.interval(sales)))
    assert_allclose(
        fit.interval(sales, kind="mean", scale="response"),
        np.exp(natural.interval(sales, kind="mean") + half),
    )


@pytest.mark.parametrize("name", ["fit", "fit_map", "fit_laplace", "fit_groups"])
def test_the_mean_of_a_logged_response_is_unbiased(name, rng):
    n = 200_000
    noise = rng.laplace(0, 0.3, n) if name == "fit_laplace" else rng.normal(0, 0.6, n)
    frame = pd.DataFrame(
        {"x": rng.random(n), "w": rng.choice([1, 4], n), "shop": rng.integers(2, size=n)}
    )
    frame["y"] = np.exp(frame.x + noise / np.sqrt(frame.w))
    options = {"groups": "shop"} if name == "fit_groups" else {}
    fit = gf.fit_formula("log(y) ~ x", frame, getattr(gf, name), weights="w", **options)
    assert_allclose(
        (frame.y / fit.predict(frame, scale="response")).groupby(frame.w).mean(), 1, 0.01
    )


@pytest.mark.parametrize("response", ["np.sqrt(y)", "log(y + 1)", "np.log1p(y)", "I(2 * log(y))"])
def test_other_transforms_are_refused_by_name(response, sales):
    with pytest.raises(ValueError, match=re.escape(response)):
        gf.fit_formula(f"{response} ~ a", sales).predict(sales, scale="response")


def test_scales_that_need_nothing_or_have_no_mean(sales):
    fit = gf.fit_formula("y ~ a", sales)
    assert_array_equal(fit.predict(sales, scale="response"), fit.predict(sales))
    with pytest.raises(ValueError, match="infinite"):
        gf.fit_formula("log(y) ~ a", sales, gf.fit_student_t).predict(sales, scale="response")


def test_offsets_add_and_have_no_coefficient(sales):
    fit = gf.fit_formula("y + w ~ a + offset(size) + offset(2 * a)", sales)
    offset = (sales["size"] + 2 * sales.a).to_numpy()[:, None]
    X, Y = sales.a.to_numpy(), sales[["y", "w"]].to_numpy() - offset
    expected = gf.fit(X, Y)
    assert_allclose(fit.params, expected.params)
    assert_allclose(fit.interval(sales), expected.interval(X) + offset[:, None])
    assert_allclose(fit.residuals(sales), expected.residuals(X, Y))
    assert_allclose(fit.sample(sales, rng=1), expected.sample(X, rng=1) + offset)
    one = gf.fit_formula("y ~ offset(size)", sales)
    assert_allclose(one.check_noise(sales).fitted, one.predict(sales))


def advice_in(text):
    return re.findall(r"(?:gf\.\w+|fit\.influence)\((?:[^()]|\((?:[^()]|\([^()]*\))*\))*\)", text)


def test_advice_is_a_call_that_this_user_can_run(sales):
    frame = sales.rename(columns={"y": "net price"})
    X, y, weights = sales.a.to_numpy(), sales.y.to_numpy(), sales.w.to_numpy()
    fit = gf.fit_formula("`net price` ~ a + C(ward, Treatment('west'))", frame, weights="w")
    calls = advice_in(" ".join(fit.check_noise(frame).findings))
    formula = "log(`net price`) ~ a + C(ward, Treatment('west'))"
    assert f'gf.fit_formula("{formula}", frame, weights="w")' in calls
    assert any("using=gf.fit_" in call for call in calls)
    plain = gf.fit(X, y, weights=weights).check_noise(X, y, weights=weights)
    calls += advice_in(" ".join(plain.findings))
    assert "gf.fit(X, np.log(y), weights=weights)" in calls
    for call in calls:
        assert eval(call).nobs == 300


def test_warnings_show_the_formula_call(sales):
    with pytest.warns(gf.RankWarning) as caught:
        gf.fit_formula("y ~ a + size + w", sales[:3], cov="HC0")
    assert caught[0].filename == __file__
    assert 'gf.fit_formula("y ~ a + size + w", frame, using=gf.fit_map)' in str(caught[0].message)
    with pytest.warns(gf.RankWarning, match=re.escape("gf.fit_map(X, y)")):
        gf.fit(np.eye(3), [1, 2, 4])
