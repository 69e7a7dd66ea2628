"""Tests by name, anova and variance inflation."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose
from statsmodels.stats.outliers_influence import variance_inflation_factor

import gramfit as gf


@pytest.fixture
def frame(rng):
    frame = pd.DataFrame(rng.normal(size=(400, 3)), columns=["a", "b", "y"])
    frame["g"] = rng.choice(list("pqr"), 400, p=[0.5, 0.3, 0.2])
    frame["h"] = rng.choice([f"h{j}" for j in range(10)], 400)
    frame["b"] += frame.a + (frame.g == "q")
    return frame.assign(y=frame.y * (1 + frame.a.abs()) + 0.2 * frame.a * frame.b)


@pytest.mark.parametrize("formula", ["y ~ a + b", "y ~ a*b + g*h", "y ~ a*b*g + h", "y ~ a*g"])
@pytest.mark.parametrize("cov", ["classical", "HC1"])
def test_anova_is_that_of_statsmodels(formula, cov, frame):
    found = gf.fit_formula(formula, frame, cov=cov).anova()
    robust = None if cov == "classical" else "hc1"
    theirs = sm.stats.anova_lm(smf.ols(formula, frame).fit(), typ=2, robust=robust).iloc[:-1]
    assert list(found.columns) == ["term", "df", "f_statistic", "p_value"]
    assert sorted(found.term) == sorted(theirs.index)
    assert_allclose(found.iloc[:, 1:], theirs.loc[found.term, ["df", "F", "PR(>F)"]], 1e-8)


@pytest.mark.filterwarnings("ignore::gramfit.RankWarning")
@pytest.mark.parametrize(
    "terms",
    [["a", "region", "h"], ["h", "a", "region"], ["g", "h", "g:h"], ["a", "b", "I(a+b)", "g"]],
)
def test_anova_of_aliased_columns_compares_the_models(terms, frame):
    frame["region"] = np.where(frame.h < "h4", "north", "south")
    frame = frame[(frame.g != "r") | (frame.h > "h2")]

    def fit(own):
        return gf.fit_formula("y ~ " + " + ".join(own), frame)

    whole = fit(terms)
    for term, (_, row) in zip(terms, whole.anova().iterrows(), strict=True):
        others = [t for t in terms if term not in (t, *t.split(":"))]
        small, large = fit(others), fit([*others, term])
        df = large.rank - small.rank
        assert row.df == df
        expected = (small.rss - large.rss) / (df or np.nan) / whole.residual_std**2
        assert_allclose(row.f_statistic, expected, 1e-8)


def test_anova_beside_absorbed_effects(frame):
    found = gf.fit_formula("y ~ a*g | h", frame).anova().set_index("term")
    expected = gf.fit_formula("y ~ a*g + h", frame).anova().set_index("term").drop("h")
    assert_allclose(found, expected, 1e-9)


@pytest.mark.parametrize("constant", ["intercept", "column", None])
def test_vif_is_that_of_its_definition(constant, frame):
    X = frame[["a", "b"]].assign(c=frame.a * frame.b + 5).to_numpy()
    A = np.c_[X, np.ones(400)] if constant else X
    found = gf.fit(
        A if constant == "column" else X, frame.y, intercept=constant == "intercept"
    ).vif()
    expected = [1 / (1 - sm.OLS(A[:, j], np.delete(A, j, 1)).fit().rsquared) for j in range(3)]
    assert_allclose(found, expected + [np.nan] * (constant == "column"), 1e-10)
    if constant:
        assert_allclose(found[0], variance_inflation_factor(A, 0), 1e-10)


def test_vif_ignores_offsets_and_marks_aliased_columns(frame):
    X = (frame[["a", "b"]] * 64).round().to_numpy()
    with pytest.warns(gf.RankWarning):
        found = gf.fit(np.c_[X + 1e12, X[:, 0]], frame.y).vif()
    assert_allclose(found, [np.inf, gf.fit(X, frame.y).vif()[1], np.inf], 1e-10)


@pytest.mark.parametrize(
    ("text", "R", "r"),
    [
        ("a = 0, b = 2*c", [[0, 1, 0, 0], [0, 0, 1, -2]], [0, 0]),
        ("a = b = c", [[0, 1, -1, 0], [0, 0, 1, -1]], [0, 0]),
        ("a = -1e-3, intercept - -b == +2", [[0, 1, 0, 0], [1, 0, 1, 0]], [-1e-3, 2]),
        ("-(a + `b`) / -4 = c * -2", [[0, 0.25, 0.25, 2]], [0]),
        ("a, c + c - 1", [[0, 1, 0, 0], [0, 0, 0, 2]], [0, 1]),
    ],
)
def test_restrictions_by_name(text, R, r, data):
    fit = gf.fit(pd.DataFrame(data[0], columns=list("abc")), data[1], cov="HC3")
    assert_allclose(fit.test(text), fit.test(R, r), 1e-13)


def test_odd_names_stand_as_they_are(frame):
    frame = frame.assign(**{"a-b, c=1": frame.a**2, "2": frame.b**3})
    fit = gf.fit_formula("y ~ a*g + np.exp(b) + `a-b, c=1` + `2`", frame)
    for j, name in enumerate(fit.names):
        for written in [f"`{name}`"] + [name] * (name != "2"):
            assert_allclose(fit.test(f"2*{written} = 0").p_value, fit.p_values[j], 1e-10)


@pytest.mark.parametrize(
    "text", ["a*b = 0", "d = 0", "ab", "", "a = ", "a b", "a / 0", "a^2", "a > 0"]
)
def test_bad_restrictions(text, data):
    fit = gf.fit(pd.DataFrame(data[0], columns=list("abc")), data[1])
    with pytest.raises(ValueError, match=r"no parameter|cannot be read"):
        fit.test(text)


@pytest.mark.parametrize("unit", [1, 1e-9, 1e9])
def test_vif_is_infinite_for_each_column_of_an_exact_relation(unit, rng):
    a, b, c, y = rng.normal(size=(4, 50))
    with pytest.warns(gf.RankWarning):
        found = gf.fit(np.c_[a * unit, c, b, a + 1e-3 * b, np.full(50, 3)], y).vif()
    assert np.isinf(found).tolist() == [True, False, True, True, True]


def test_restrictions_may_be_listed_or_spaced_as_in_the_formula(frame):
    fit = gf.fit_formula("y ~ a + I(b**2)", frame)
    assert fit.test(["a = 1", "I(b**2) = 0"]) == fit.test(np.eye(3)[1:], [1, 0])
    with pytest.raises(ValueError, match="a comma starts a new restriction"):
        fit.test("a = 1,000")
