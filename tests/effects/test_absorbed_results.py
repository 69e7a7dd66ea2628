"""What a fit with absorbed effects can be asked, and what it refuses."""

import pickle

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

import gramfit as gf
from panels import PATTERNS, dummies

LIBRARIES = {"pandas": pd.DataFrame, "polars": pl.DataFrame, "pyarrow": pa.table}


@pytest.fixture
def columns(rng):
    n = 400
    firm, year, x = rng.integers(25, size=n), rng.integers(2001, 2006, n), rng.normal(size=n)
    return {
        "firm": [f"f{j:02}" for j in firm],
        "year": year,
        "day": np.datetime64("2020-01-01", "ms") + rng.integers(3, size=n) * np.timedelta64(1, "D"),
        "x": x,
        "w": rng.uniform(1, 3, n),
        "y": 2 * x + np.sin(firm) + year / 3 + rng.normal(size=n),
    }


@pytest.fixture
def frame(columns):
    return pd.DataFrame(columns)


@pytest.mark.parametrize("library", LIBRARIES)
def test_effects_are_the_coefficients_of_dummies(library, columns):
    data = LIBRARIES[library](columns)
    fit = gf.fit_formula("y ~ x | year + firm + day", data)
    written = gf.fit_formula("y ~ 0 + C(year) + firm + C(day) + x", data)
    effects = fit.effects()
    assert list(effects) == ["year", "firm", "day"]
    assert type(effects["firm"]) is type(data)
    assert np.asarray(effects["firm"]["firm"]).tolist() == sorted(set(columns["firm"]))
    year, firm, day = (np.asarray(table["effect"]) for table in effects.values())
    assert firm[0] == day[0] == 0
    assert_allclose([*year, *firm[1:], *day[1:], *fit.params], written.params, 1e-10, 1e-12)
    for other in LIBRARIES.values():
        assert_allclose(fit.predict(other(columns)), written.predict(data), 1e-12)


def test_each_part_has_a_first_level_of_its_own(rng):
    keys = PATTERNS["islands"](300, rng)[:, ::-1]
    fit = gf.fit(rng.normal(size=300), rng.normal(size=300), absorb=keys)
    later = fit.effects()["f1"]
    assert later.f1[later.effect == 0].tolist() == [0, 100, 200, 300]
    assert np.isnan(fit.predict([0.0, 0.0], absorb=np.array([[0, 1], [0, 101]]))).tolist() == [0, 1]


@pytest.mark.parametrize("library", LIBRARIES)
def test_pairs_of_columns(library, columns, frame):
    fit = gf.fit_formula("y ~ x | firm:year + C(day)", LIBRARIES[library](columns))
    joined = frame.assign(pair=frame.firm + frame.year.astype(str))
    expected = gf.fit_formula("y ~ x | pair + day", joined)
    assert_allclose([*fit.params, fit.rank], [*expected.params, expected.rank], 1e-12)
    assert_allclose(fit.predict(frame[::-7]), expected.predict(joined[::-7]), 1e-12)
    pairs = fit.effects(library="pandas")["firm:year"]
    assert list(pairs.firm + pairs.year.astype(str)) == list(expected.effects()["pair"].pair)
    absent = next(
        (f, y) for f in pairs.firm for y in pairs.year if f"{f}{y}" not in set(joined.pair)
    )
    with pytest.raises(ValueError, match=f"has the level '{absent[0]}:{absent[1]}' at row 0"):
        fit.predict(frame[:1].assign(firm=absent[0], year=absent[1]))


def test_every_way_to_pass_the_keys(frame):
    expected = gf.fit_formula("y ~ x | firm + year", frame)
    arrays = [frame.firm.to_numpy(), frame.year.to_numpy()]
    for keys in [
        frame[["firm", "year"]],
        frame[["firm", "year"]].astype("category"),
        pl.DataFrame({"firm": list(frame.firm), "year": arrays[1] / 2}),
        {"firm": list(frame.firm), "year": frame.year},
        arrays,
        (frame.firm, frame.year),
        np.column_stack(arrays),
    ]:
        for X in (frame[["x"]], sparse.csr_array(frame[["x"]].to_numpy())):
            fit = gf.fit(X, frame.y, absorb=keys, intercept=False)
            assert_allclose(fit.predict(X, absorb=keys), expected.predict(frame), 1e-12)
    named = gf.fit(frame[["x"]], frame.y, absorb=frame[["firm", "year"]])
    assert_allclose(
        named.predict(frame, absorb=frame[["year", "day", "firm"]]), expected.predict(frame)
    )


def test_terms_beside_effects(frame):
    """Categories lose their first level, and a dot leaves out what is absorbed."""
    assert gf.fit_formula("y ~ 0 + C(year) | firm", frame).names[0] == "C(year)[T.2002]"
    assert gf.fit_formula("y ~ . | firm + day + year", frame).names == ("x", "w")
    odd = frame.rename(columns={"firm": "a|b: c"})
    fit = gf.fit_formula("y ~ I((x > 0) | (w > 2)) + offset(w) | `a|b: c`", odd)
    expected = gf.fit((frame.x > 0) | (frame.w > 2), frame.y - frame.w, absorb=frame.firm)
    assert_allclose(fit.params, expected.params)
    assert_allclose(fit.predict(odd), frame.y - fit.residuals(odd))
    assert "a|b: c (25 levels)" in fit.summary()


@pytest.mark.parametrize("cov", ["classical", "HC1", "HC3"])
def test_effects_alone(cov, frame):
    fit = gf.fit_formula("y ~ 1 | firm", frame, cov=cov)
    assert fit.params.shape == (0,)
    assert_allclose(fit.effects()["firm"].effect, frame.groupby("firm").y.mean())
    assert_allclose([fit.r2, fit.within_r2], [gf.fit_formula("y ~ firm", frame).r2, 0], 1e-12)
    assert "Absorbed effects: firm" in pickle.loads(pickle.dumps(fit)).summary()


def test_a_level_for_every_row(frame):
    with pytest.warns(gf.RankWarning, match="'x'"):
        fit = gf.fit(frame[["x"]], frame.y, absorb=np.arange(400), weights=frame.w)
    assert (fit.rank, fit.df_resid, fit.rss) == (400, 0, 0)
    assert_allclose(fit.predict(frame, absorb=np.arange(400)), frame.y, 1e-15)


def test_singletons_stay_and_leave_the_robust_errors_defined(frame):
    more = pd.concat([frame, frame[:3].assign(firm=["a", "b", "c"])], ignore_index=True)
    fit = gf.fit_formula("y ~ x | firm", more, cov="HC3")
    assert fit.nobs == 403
    assert_allclose(fit.std_errors, gf.fit_formula("y ~ x | firm", frame, cov="HC3").std_errors)
    check = gf.fit_formula("y ~ x | firm", more).check_noise(more)
    assert np.isnan(check.residuals).nonzero()[0].tolist() == [400, 401, 402]


@pytest.mark.parametrize("options", [{}, {"weights": "w"}, {"cov": "HAC", "lags": 2}])
def test_missing_keys(options, frame):
    gappy = frame.assign(
        firm=frame.firm.mask(frame.index % 9 == 4), year=frame.year.astype("Int64")
    )
    gappy.loc[11, "year"] = None
    with pytest.raises(ValueError, match="'firm' has a missing value at row 4"):
        gf.fit_formula("y ~ x | firm + year", gappy, **options)
    fit = gf.fit_formula("y ~ scale(x) | firm + year", gappy, missing="drop", **options)
    expected = gf.fit_formula("y ~ scale(x) | firm + year", gappy.dropna(), **options)
    assert_allclose([fit.params, fit.std_errors], [expected.params, expected.std_errors], 1e-12)
    assert fit.dropped == gappy.isna().any(axis=1).sum()
    assert_array_equal(np.isnan(fit.predict(gappy)), gappy.isna().any(axis=1))


def test_a_level_without_rows_was_not_fitted(frame):
    fit = gf.fit_formula("y ~ x | firm", frame, weights=frame.firm != "f03")
    assert "f03" not in set(fit.effects()["firm"].firm)
    with pytest.raises(ValueError, match=r"'firm' has the level 'f03' at row .* unseen="):
        fit.predict(frame)
    assert_array_equal(np.isnan(fit.predict(frame, unseen="nan")), frame.firm == "f03")
    rest = frame[frame.firm != "f03"]
    assert_allclose(fit.interval(rest), gf.fit_formula("y ~ x + firm", rest).interval(rest), 1e-11)


@pytest.mark.parametrize("keys", ["firm", "firm + year", "firm:day + year"])
@pytest.mark.parametrize("offset", [0, 1e9])
def test_fits_pickle(keys, offset, frame):
    frame = frame.assign(x=frame.x + offset)
    fit = gf.fit_formula(f"y + w ~ x | {keys}", frame)
    again = pickle.loads(pickle.dumps(fit))
    assert again._core.to_bytes() == fit._core.to_bytes()
    assert again.summary() == fit.summary()
    assert_array_equal(again.predict(frame), fit.predict(frame))
    assert list(again.effects()[keys.split(" + ")[0]])[-2:] == ["y", "w"]
    if keys == "firm":
        assert_array_equal(again.interval(frame), fit.interval(frame))


def test_comparing_fits_tests_the_effects(frame):
    def compared(*formulas):
        return gf.compare(*(gf.fit_formula(formula, frame) for formula in formulas))

    assert_allclose(compared("y ~ x", "y ~ x | firm"), compared("y ~ x", "y ~ x + firm"), 1e-9)
    assert_allclose(
        compared("y ~ 1 | firm", "y ~ x | firm + year"),
        compared("y ~ firm", "y ~ x + firm + C(year)"),
        1e-9,
    )
    with pytest.raises(ValueError, match="absorbs 'day', which the large one does not"):
        compared("y ~ x | day", "y ~ x | firm")
    with pytest.raises(ValueError, match="column 'w', which the large one lacks"):
        compared("y ~ w", "y ~ x | firm")


def test_the_noise_check_is_that_of_the_dummies(rng):
    keys, x = np.sort(rng.integers(40, size=(200, 1)), axis=0), rng.normal(size=200)
    y = np.exp(1 + x / 2 + rng.normal(size=200) / 2)
    written = np.c_[dummies(keys)[:, 1:], x]
    ours = gf.fit(x, y, absorb=keys).check_noise(x, y, absorb=keys)
    expected = gf.fit(written, y).check_noise(written, y)
    for name in ("variance_p_value", "serial_p_value", "normality_p_value", "log_response_aic"):
        assert_allclose(getattr(ours, name), getattr(expected, name), 1e-8, err_msg=name)
    assert "gf.fit(X, np.log(y), absorb=absorb)" in ours.findings[0]


def test_what_needs_leverage_is_refused_by_name_with_two_factors(frame):
    fit = gf.fit_formula("y ~ x | firm + year", frame)
    for name, call in {
        "HC2 or HC3": lambda: gf.fit_formula("y ~ x | firm + year", frame, cov="HC2"),
        "influence": lambda: fit.influence(frame),
        "check of the noise": lambda: fit.check_noise(frame),
        "interval": lambda: fit.interval(frame),
    }.items():
        with pytest.raises(ValueError, match=f"{name}.* needs each row's leverage"):
            call()
    with pytest.raises(ValueError, match="robust covariance does not have"):
        gf.fit_formula("y ~ x | firm", frame, cov="HC1").interval(frame)


def test_bad_input_is_named(frame):
    X, y, firm = frame[["x"]], frame.y, frame.firm
    fit = gf.fit(X, y, absorb=frame[["firm", "year"]])
    for message, call in {
        "X has 400 rows but absorb has 399": lambda: gf.fit(X, y, absorb=firm.to_numpy()[1:]),
        "indexes of X and absorb differ": lambda: gf.fit(X, y, absorb=firm[::-1]),
        "absorb has no columns": lambda: gf.fit(X, y, absorb=frame[[]]),
        "pass the column itself": lambda: gf.fit(X, y, absorb="firm"),
        "X has NaN .* row 3, column 'x'": lambda: gf.fit(X.mask(X.x[3] == X), y, absorb=firm),
        "weights has the negative": lambda: gf.fit(X, y, absorb=firm, weights=frame.x),
        "no row is left": lambda: gf.fit(X, y, absorb=firm, weights=0 * frame.w),
        "absorbed 'firm', 'year', so pass": lambda: fit.predict(X),
        "but absorb has 1 column": lambda: fit.predict(X, absorb=firm.to_numpy()),
        "no column 'year', which was": lambda: fit.predict(X, absorb=frame[["firm", "day"]]),
        "this one did not": lambda: gf.fit(X, y).predict(X, absorb=firm),
        "absorbed no effects": lambda: gf.fit(X, y).effects(),
        "no column 'frim'": lambda: gf.fit_formula("y ~ x | frim", frame),
        "takes columns, .* unlike 'log": lambda: gf.fit_formula("y ~ x | log(year)", frame),
        "takes columns, .* unlike ''": lambda: gf.fit_formula("y ~ x |", frame),
        "only gf.fit absorbs": lambda: gf.fit_formula("y ~ x | firm", frame, gf.fit_map),
        "follow a bar": lambda: gf.fit_formula("y ~ x", frame, absorb="firm"),
    }.items():
        with pytest.raises((ValueError, TypeError), match=message):
            call()
