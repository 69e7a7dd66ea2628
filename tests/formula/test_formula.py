import math
import pickle

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from statsmodels.formula import api as smf

import gramfit as gf
from samples import assert_same_fit


@pytest.fixture
def sales(rng):
    return pd.DataFrame(
        {
            "y": rng.uniform(1, 9, 90),
            "a": rng.normal(size=90),
            "size": rng.integers(3_000_000, 9_000_000, 90),
            "ward": np.tile(["north", "east", "west"], 30),
            "rooms": np.repeat([1, 2, 5], 30),
            "w": rng.uniform(1, 2, 90),
        },
        index=np.arange(90)[::-1],
    )


@pytest.fixture(params=["pandas", "polars", "pyarrow"])
def convert(request):
    def as_polars(frame):
        gaps = {name: np.where(c.isna(), None, c) for name, c in frame.items() if c.dtype == object}
        return pl.from_pandas(frame.assign(**gaps), nan_to_null=False)

    return {"polars": as_polars, "pyarrow": pa.Table.from_pandas}.get(request.param, lambda f: f)


@pytest.mark.parametrize(
    "formula",
    [
        "y ~ a * ward",
        "np.log(y) ~ C(rooms) + center(a) + a:w",
        "y ~ 0 + ward + a",
        "y ~ 1",
        "y ~ I(a**2) - 1",
    ],
)
def test_formulas_match_statsmodels(formula, sales, convert):
    fit = gf.fit_formula(formula, convert(sales), weights="w", cov="cluster", clusters="rooms")
    peer = smf.wls(formula, sales, weights=sales.w).fit(
        cov_type="cluster", cov_kwds={"groups": sales.rooms}
    )
    assert {name.replace("intercept", "Intercept").replace(" ", "") for name in fit.names} == {
        n.replace(" ", "") for n in peer.params.index
    }
    assert_allclose(np.sort(fit.std_errors), np.sort(peer.bse))
    assert_allclose(fit.predict(convert(sales[:2].drop(columns="y"))), peer.predict(sales[:2]))
    assert_allclose(fit.residuals(convert(sales)), peer.resid)
    assert_allclose(fit.influence(convert(sales)).leverage.sum(), fit.rank)


def test_odd_names_large_powers_and_the_callers_functions(sales, convert):
    def halve(values):
        return values / 2

    frame = convert(sales.rename(columns={"a": "面積（㎡）", "w": "per cent"}))
    fit = gf.fit_formula("y ~ `面積（㎡）` + halve(`per cent`) + I(size**3)", frame)
    X = np.c_[sales.a, sales.w / 2, sales["size"].astype(float) ** 3]
    assert_same_fit(fit, gf.fit(X, sales.y.to_numpy()))
    del halve
    assert_allclose(fit.predict(frame), gf.fit(X, sales.y.to_numpy()).predict(X))


@pytest.mark.parametrize("column", ["a", "ward", "rooms", "y"])
def test_missing_values_are_found_in_the_raw_columns(column, sales, convert):
    formula, gappy = "y ~ center(a) + ward + C(rooms)", sales.copy()
    gappy[column] = gappy[column].where(np.arange(90) != 4)
    with pytest.raises(ValueError, match=f"row 4, column '{column}'"):
        gf.fit_formula(formula, convert(gappy))
    fit = gf.fit_formula(formula, convert(gappy), missing="drop")
    assert_same_fit(fit, gf.fit_formula(formula, sales.drop(sales.index[4])))
    assert fit.dropped == 1
    assert_array_equal(
        np.flatnonzero(np.isnan(fit.predict(convert(gappy)))), [] if column == "y" else [4]
    )
    assert np.isnan(fit.check_noise(convert(gappy)).residuals[4])
    assert np.isnan(fit.residuals(convert(gappy[4:5]))).all()


def test_a_dropped_row_keeps_its_place_for_lag(sales):
    sales.iloc[10, 0] = np.nan
    fit = gf.fit_formula("y ~ lag(a)", sales, missing="drop")
    assert_same_fit(fit, gf.fit(sales.a.shift(), sales.y, missing="drop"))


def test_an_unseen_category_is_refused(sales, convert):
    fit = gf.fit_formula("y ~ ward + C(rooms)", convert(sales))
    with pytest.raises(ValueError, match="'ward' has the category 'south' at row 0"):
        fit.predict(convert(sales.assign(ward="south")))
    with pytest.raises(ValueError, match=r"'C\(rooms\)' has the category '3'"):
        fit.predict(convert(sales.assign(rooms=3)))


def test_levels_come_from_the_rows_that_take_part(sales):
    sales["ward"] = pd.Categorical(sales.ward, ["unused", "west", "north", "east"])
    fit = gf.fit_formula("y ~ ward", sales, weights=(sales.ward != "east") * 1.0)
    assert fit.names == ("intercept", "ward[T.north]")


def test_numbers_held_as_text_are_refused_unless_wrapped(sales, convert):
    frame = convert(sales.assign(rooms=["2,000+", *sales.rooms.astype(str)[1:]]))
    for formula in ("y ~ rooms", "y ~ np.log(rooms)"):
        with pytest.raises(ValueError, match=r"'rooms'.*'2,000\+'.*C\(\)"):
            gf.fit_formula(formula, frame)
    assert gf.fit_formula("y ~ C(rooms)", frame).rank == 4
    with pytest.raises(ValueError, match="'rooms' should be numbers"):
        gf.fit_formula("y ~ rooms", sales).predict(frame)


def test_names_that_formulaic_would_confuse(sales):
    odd = {"a": "price ($)", "w": "price (%)", "size": "幅員（ｍ）", "rooms": 1}
    formula = "y ~ scale(`price ($)`) + scale(`price (%)`) + log(`幅員（ｍ）`) + `1`"
    fit = gf.fit_formula(formula, sales.rename(columns=odd))
    assert fit.names[1:] == ("scale(`price ($)`)", "scale(`price (%)`)", "log(`幅員（ｍ）`)", "1")
    assert_same_fit(fit, gf.fit_formula("y ~ scale(a) + scale(w) + log(size) + rooms", sales))
    numbered = sales[["y", "a", "w"]].set_axis(["y", 0, 1], axis=1)
    assert gf.fit_formula("y ~ .", numbered).names == ("intercept", "0", "1")


def test_a_category_of_numbers_stays_a_category(sales, convert):
    fit = gf.fit_formula("y ~ rooms", sales.astype({"rooms": "category"}))
    assert_allclose(fit.predict(convert(sales)), sales.groupby("rooms").y.transform("mean"))


@pytest.mark.parametrize(
    "formula", ["y ~ bs(a, df=4)", "y ~ scale(a) + bs(a, df=3):w + poly(w, 2)", "y ~ I(~flag)"]
)
def test_dropped_rows_do_not_reach_the_transforms(formula, sales):
    sales["flag"] = (sales.w > 1.5).astype("boolean")
    sales.loc[3, ["y", "a", "flag"]] = np.nan, 1000, pd.NA
    fit = gf.fit_formula(formula, sales, missing="drop")
    assert_same_fit(fit, gf.fit_formula(formula, sales.dropna()))


def test_data_from_outside_the_frame_is_refused(sales):
    for formula in ("y ~ outside", "y ~ I(a * outside)"):
        with pytest.raises(ValueError, match=r"'outside'.*add it to the frame"):
            gf.fit_formula(formula, sales, context={"outside": sales.w.sort_values()})


def test_terms_that_come_to_nothing_are_reported(sales):
    with pytest.warns(gf.RankWarning, match="'ward' has only one level"):
        gf.fit_formula("y ~ a + ward", sales.assign(ward="all"))
    with pytest.raises(ValueError, match="NaN in every row"):
        gf.fit_formula("y ~ log(-w)", sales, missing="drop")
    with pytest.raises(TypeError, match="holds dates"):
        gf.fit_formula("y ~ day", sales.assign(day=pd.date_range("2020", periods=90).date))


def test_the_design_serves_other_calls(sales):
    fit = gf.fit_formula("log(y) ~ ward + a", sales, weights="w")
    X, y = fit.design(sales)
    assert_allclose(fit.interval(sales), gf.fit(X, y, weights=sales.w).interval(X, weights=sales.w))


def test_dots_targets_and_pickles(sales):
    assert gf.fit_formula("y ~ .", sales[["a", "y", "w"]]).names == ("intercept", "a", "w")
    assert gf.fit_formula("y + w ~ a", sales, intercept=False).params.shape == (1, 2)
    fit = gf.fit_formula("y ~ ward + bs(a, df=4) + I(math.pi * w)", sales, context={"math": math})
    assert_array_equal(pickle.loads(pickle.dumps(fit)).interval(sales), fit.interval(sales))


@pytest.mark.parametrize(
    ("formula", "message"),
    [
        ("a + w", "y ~ terms"),
        ("y ~ b", "names 'b'"),
        ("y ~ (a", "cannot be read"),
        ("ward ~ a", "response"),
    ],
)
def test_bad_formulas(formula, message, sales):
    with pytest.raises(ValueError, match=message):
        gf.fit_formula(formula, sales)
