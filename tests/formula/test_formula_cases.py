"""Small formulas that are easy to get silently wrong, under the law that each would break."""

import datetime
import re

import formulaic
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import gramfit as gf
from samples import assert_same_fit, pattern

T = 1_700_000_000 * 10**9
K, E = pattern(40)
AGE = np.arange(20, 71, 10)
YEAR = np.arange(5001, 5012)
NAN = np.nan


@pytest.fixture(params=[pd.DataFrame, pl.DataFrame, pa.table])
def make(request):
    return request.param


PANEL = {
    "firm": list("aaaabbbb"),
    "x": [1, 2, 3, 4, 10, 20, 30, 40],
    "y": [0, 1, 2, 3, 0, NAN, 20, 30],
}
TIMES = {"t": T + 100 * K, "y": 100 * K, "u": T + 7 + K**2}
FLAGS = {"a": [True, True, False, False], "b": [True, False, True, False], "y": [2, 1, 1, 0]}


@pytest.mark.parametrize(
    ("formula", "columns", "params"),
    [
        ("y ~ I(x.groupby(firm).shift())", PANEL, [0, 1]),
        (
            "y ~ I(age**2) + C(age >= 50)",
            {"age": AGE.astype("i1"), "y": AGE**2 + 100 * (AGE >= 50)},
            [0, 1, 100],
        ),
        ("y ~ np.square(age)", {"age": AGE.astype("i1"), "y": AGE**2}, [0, 1]),
        (
            "y ~ I(a - b)",
            {"a": K.astype("u1"), "b": (K % 7 * 9).astype("u1"), "y": K - K % 7 * 9},
            [0, 1],
        ),
        ("y ~ a:b", {"a": AGE.astype("i1"), "b": AGE.astype("i1"), "y": AGE**2}, [0, 1]),
        (
            "y ~ t + I(t**2)",
            {"t": YEAR.astype("f4"), "y": (YEAR - 5006) ** 2},
            [5006**2, -10012, 1],
        ),
        ("y ~ I(t - T)", TIMES, [0, 1]),
        ("y ~ I(t - 1.7e18)", TIMES, [0, 1]),
        ("y ~ I(t - t.min())", TIMES, [0, 1]),
        ("y ~ I(t % 10**6)", TIMES, [0, 1]),
        ("y ~ center(t)", TIMES, [1950, 1]),
        ("I(u - t) ~ I(y**2) + y", TIMES, [7, 1e-4, -1]),
        ("I(u.diff()) ~ y", TIMES, [-1, 0.02]),
        ("y ~ I(1000 * us - T)", {"us": T // 1000 + K, "y": 1000 * K}, [0, 1]),
        ("y ~ I(a + b)", FLAGS, [0, 1]),
        ("y ~ np.add(a, b)", FLAGS, [0, 1]),
        ("y ~ I(a & b) + I(a | b)", FLAGS, [0, 1, 1]),
        ("y ~ exp10(x)", {"x": [0, 1, 2, 3], "y": [1, 10, 100, 1000]}, [0, 1]),
        ("y ~ I(x.sort_values())", {"x": [3, 1, 2, 5], "y": [3, 1, 2, 5]}, [0, 1]),
        (
            "y ~ I(x.groupby(g).rolling(2).sum())",
            {"g": list("bababa"), "x": [1, 2, 4, 8, 16, 32], "y": [0, 0, 5, 10, 20, 40]},
            [0, 1],
        ),
        ("y ~ I(lag(x) > 0)", {"x": [1, -1, 1, -1, 1], "y": [99, 1, 0, 1, 0]}, [0, 1]),
        ("y ~ lag(x > 0)", {"x": [1, NAN, 1, -1, 1], "y": [99, 1, 99, 1, 0]}, [0, 1]),
        ("y ~ np.where(x > 0, 1, 0)", {"x": [1, NAN, -1, 2], "y": [1, 99, 0, 1]}, [0, 1]),
        ("y ~ I((x > 0).astype(int))", {"x": [1, NAN, -1, 2], "y": [1, 99, 0, 1]}, [0, 1]),
        ("y ~ center(log(x))", {"x": [-1, 1, np.e**2], "y": [99, 0, 2]}, [1, 1]),
        (
            "y ~ center(x) + lag(z)",
            {"x": [99.0, 0, 1, 2], "z": [0, 1, 0, 0], "y": [0, 0, 1, 2]},
            [1, 1, 0],
        ),
        ("y ~ I(x - x.mean())", {"x": [0, 1, 2, 9], "y": [0, 1, 2, NAN]}, [3, 1]),
    ],
)
def test_written_out(formula, columns, params, make):
    frame = make({name: np.array(values) for name, values in columns.items()})
    assert_allclose(gf.fit_formula(formula, frame, missing="drop").params, params, 1e-12, 1e-12)


@pytest.mark.parametrize("term", ["lag(x)", "I(x.shift())", "previous(x)", "lag(x, k=1)"])
def test_a_gap_costs_a_lag_one_row(term):
    frame = pd.DataFrame({"x": np.where(K == 9, NAN, K), "y": K + E})
    context = {"previous": lambda x: x.shift()}
    fit = gf.fit_formula(f"y ~ {term}", frame, missing="drop", context=context)
    assert_same_fit(fit, gf.fit(frame.x.shift(), frame.y, missing="drop"))
    assert_array_equal(np.flatnonzero(np.isnan(fit.predict(frame[5:]))), [0, 5])
    with pytest.raises(ValueError, match=r"the term .* has NaN .* at row 0"):
        gf.fit_formula(f"y ~ {term}", frame.fillna(0), context=context)


def test_a_row_with_no_key_teaches_nothing(make):
    keys = [None, *"abc" * 13]
    frame = make({"x": K**2, "y": K + E, "g": keys, "h": ["z", *"uv" * 19, "u"]})
    options = {"cov": "cluster", "clusters": "g", "missing": "drop"}
    assert_allclose(gf.fit_formula("y ~ center(x)", frame, **options).intercept, (K + E)[1:].mean())
    fit = gf.fit_formula("y ~ h", frame, **options)
    assert fit.names == ("intercept", "h[T.v]")
    assert_array_equal(np.flatnonzero(np.isnan(fit.influence(frame).leverage)), [0])


def test_long_integers_stay_exact_in_terms(make):
    frame = make({"t": T + K, "g": np.repeat(["a", "b"], 20), "y": 2 * K + E})
    assert_allclose(gf.fit_formula("y ~ t + g", frame).coef, [2, 0], atol=1e-12)
    assert_allclose(gf.fit_formula("y ~ lag(t)", frame, missing="drop").coef, 2, 0.01)
    assert gf.fit_formula("y ~ C(t % 2)", frame).names[1] == "C(t % 2)[T.1]"


@pytest.mark.parametrize("new", [[True, False], [1.0, 0.0], pd.Categorical([1, 0])])
def test_equal_values_are_one_level(new):
    fit = gf.fit_formula("y ~ C(a)", {"a": [0, 1, 0, 1], "y": [0, 10, 2, 12]})
    assert_allclose(fit.predict({"a": new}), [11, 1])


LEVELS, SIZES = ["low", "mid", "high"], ["high", "low", "mid"] * 2


@pytest.mark.parametrize(
    "frame",
    [
        lambda y: pd.DataFrame({"s": pd.Categorical(SIZES, LEVELS, ordered=True), "y": y}),
        lambda y: pl.DataFrame({"s": pl.Series(SIZES, dtype=pl.Enum(LEVELS)), "y": y}),
        lambda y: pa.table(
            {"s": pa.DictionaryArray.from_arrays([2, 0, 1] * 2, LEVELS, ordered=True), "y": y}
        ),
    ],
)
def test_the_order_of_levels_is_kept(frame):
    fit = gf.fit_formula("y ~ C(s, contr.poly)", frame([21, 1, 11, 23, 3, 13]))
    assert_allclose(fit.params, [12, 200**0.5, 0], atol=1e-12)


@pytest.mark.parametrize("convert", [lambda f: f, pl.from_pandas, pa.Table.from_pandas])
def test_time_zones_are_kept(convert):
    times = pd.date_range("2024-01-01", periods=24, freq="h", tz="Asia/Tokyo")
    frame = convert(pd.DataFrame({"t": times, "y": np.arange(24)}))
    assert_allclose(gf.fit_formula("y ~ I(t.dt.hour)", frame).params, [0, 1], atol=1e-12)


def test_dates_are_the_same_in_every_library(make):
    days = [datetime.date(2024, month, 1) for month in (1, 2, 3, 1, 2, 3)]
    fit = gf.fit_formula("y ~ C(day)", pd.DataFrame({"day": pd.to_datetime(days), "y": range(6)}))
    frame = make({"day": days, "y": [1, 2, 3] * 2})
    assert_allclose(fit.predict(frame), [1.5, 2.5, 3.5] * 2)
    assert_allclose(gf.fit_formula("y ~ I(day.dt.month)", frame).params, [0, 1], atol=1e-12)


@pytest.mark.parametrize(
    ("term", "cure"),
    [
        ("I(x - x.mean())", "center"),
        ("I(x - np.mean(x))", "center"),
        ("I(x / x.std())", "scale"),
        ("I(x / x.max())", "column of the frame"),
        ("I(x - x[0])", "column of the frame"),
        ("I(x.rank())", "column of the frame"),
        ("I(x.cumsum())", "column of the frame"),
        ("I(x > x.median())", "column of the frame"),
        ("I(x.clip(upper=x.quantile(0.99)))", "column of the frame"),
        ("I(lag(x) - x.mean())", "center"),
        ("I(x.groupby(x > 2).transform('mean'))", "center"),
        ("pd.qcut(x, 2)", "edges"),
        ("pd.cut(x, 2, labels=False)", "edges"),
        ("np.arange(len(x))", "column of the frame"),
        ("demeaned(x)", "center"),
    ],
)
@pytest.mark.parametrize("rows", [5, 3000])
def test_a_term_of_the_whole_batch_serves_only_its_own_frame(term, cure, rows, make):
    x = np.arange(1, rows + 1)
    columns, context = {"x": x, "y": x * 7 % 5}, {"pd": pd, "demeaned": lambda v: v - v.mean()}
    fit = gf.fit_formula(f"y ~ {term}", columns, missing="drop", context=context)
    assert_allclose(fit.predict(make({"x": x})), x * 7 % 5 - fit.residuals(columns), atol=1e-12)
    for other in (x + 10, x[:4]):
        with pytest.raises(ValueError, match=f"only the frame that was fitted.*{cure}"):
            fit.predict(make({"x": other}))


@pytest.mark.parametrize(
    "term",
    [
        "I(x.clip(2, 7))",
        "pd.cut(x, [-1, 3, 99])",
        "I(x.apply(lambda x: x**2))",
        "I([v % 3 for v in x])",
        "np.minimum(x, 4)",
        "I(x.isin([1, 2, 7]))",
        "hashed(x, 3) + 0",
        "bs(x, df=4)",
        "cr(x, df=3) + 0",
    ],
)
def test_a_term_of_one_row_serves_any(term):
    frame = pd.DataFrame({"x": K % 10, "y": K + E})
    fit = gf.fit_formula(f"y ~ {term}", frame)
    assert_allclose([fit.predict(frame[i : i + 1])[0] for i in K], fit.predict(frame))
    assert np.isnan(fit.predict({"x": [NAN]})).all()
    assert fit.predict(frame[:0]).shape == (0,)


def test_a_transform_used_twice_remembers():
    fit = gf.fit_formula(
        "y ~ I(center(x) * center(x))", {"x": [1, 2, 3, 4, 5], "y": [4, 1, 0, 1, 4]}
    )
    assert_allclose(fit.predict({"x": [10, 20]}), [49, 289])


def test_changing_a_variable_does_not_change_the_fit():
    edges = [-1, 9, 99]
    fit = gf.fit_formula("y ~ pd.cut(x, edges)", {"x": K, "y": K})
    edges[1] = 30
    assert_allclose(fit.predict({"x": [20]}), 24.5)


@pytest.mark.parametrize(
    ("formula", "advice"),
    [
        ("after - before ~ x", "I(after - before)"),
        ("after / before ~ x", "I(after / before)"),
        ("-after ~ x", "I(-after)"),
        ("after + 1 ~ x", "I(after + 1)"),
        ("after**2 ~ x", "I(after**2)"),
        ("after ~ x + x**2", "I(x**2)"),
        ("after ~ x^2", "I(x**2)"),
        ("after ~ log(x)**2", "I(log(x)**2)"),
        ("after ~ x*x", "I(x * x)"),
        ("after ~ x:x", "I(x*x)"),
        ("after ~ x - before", "I(x - before)"),
        ("after ~ x + 1/before", "I(1 / before)"),
        ("after ~ x:before:x", "I(x*before*x)"),
        ("after ~ x + (x - 1):before", "I(x - 1)"),
        ("after ~ x + (0 + before)", "at the end of the formula"),
        ("after ~ (1 - x)*before", "I(1 - x)"),
        ("after ~ x - offset(before)", "inside offset()"),
        ("after ~ -x", "I(-x)"),
        ("after ~ x + 2", "I()"),
        ("after ~ x**0.5", "I(x**0.5)"),
        ("after ~ x:offset(before)", "offset has no coefficient"),
        ("after ~ x | before | x", "y ~ terms"),
    ],
)
def test_arithmetic_that_would_be_ignored_is_refused(formula, advice):
    with pytest.raises(ValueError, match=re.escape(advice)):
        gf.fit_formula(formula, {"after": K + E, "before": E, "x": K + 1})


@pytest.mark.parametrize(
    "levels",
    [["A", "__other__", "b"], ["", "None", "nan"], ["a", "a\0b", "a\0c"], ["a]", "a}", "{a"]],
)
def test_no_level_is_lost(levels, make):
    frame = make({"g": levels * 2, "y": [1, 5, 9, 3, 7, 11]})
    assert_allclose(gf.fit_formula("y ~ g", frame).predict(frame), [2, 6, 10] * 2)


@pytest.mark.parametrize(
    "name", ["C", "I", "Q", "np", "log", "contr", "offset", "center", "if", "lambda"]
)
def test_a_name_hides_no_function(name):
    frame = pd.DataFrame({"k": K % 3, "x": K + 1, "y": K + E, name: E * K})
    formula = "y ~ C(k, contr.sum) + I(np.log(x)) + center(log(Q('x') + 1)) + offset(x)"
    expected = gf.fit_formula(formula, frame.drop(columns=name))
    assert_same_fit(gf.fit_formula(formula, frame), expected)
    if name not in ("np", "contr"):
        assert_same_fit(gf.fit_formula(formula, frame, context={name: 3}), expected)
    fit = gf.fit_formula(f"y ~ center(`{name}`)", frame)
    assert_allclose(fit.coef, gf.fit(E * K, K + E).coef)


def test_a_dot_leaves_out_the_response_whatever_its_name():
    frame = pd.DataFrame({"scale": K + 1, "a.b": E, "x y": K**2})
    assert gf.fit_formula("log(scale) ~ .", frame).names == ("intercept", "a.b", "x y")
    assert gf.fit_formula("log(scale) ~ . - a.b", frame).names == ("intercept", "x y")


def test_brackets_in_a_text_are_text():
    frame = {"g": ["a)", "b(", "c"] * 2, "y": [1, 5, 9, 3, 7, 11]}
    assert_allclose(gf.fit_formula("y ~ C(g, Treatment('b('))", frame).params, [6, -4, 4])


@pytest.mark.parametrize(
    "right",
    [
        "g*h*a",
        "0 + g:h",
        "g:h + a:g",
        "g/h + (a + b + g)**2",
        "a:g:h - 1",
        "C(g, contr.helmert) * C(h, contr.diff)",
        "C(g, contr.SAS) + C(k, levels=[2, 0, 1]):poly(a, 2)",
        "C(g, [[1, 0], [2, 1], [4, 0]]) + 2.5:a",
        "bs(a, df=5, include_intercept=True) + h",
        "0 + bs(a, df=5, include_intercept=True):h + standardize(b)",
    ],
)
def test_columns_and_names_are_those_of_formulaic(right, rng):
    frame = pd.DataFrame(rng.normal(size=(300, 3)), columns=list("aby"))
    frame = frame.assign(
        g=rng.choice(list("pqr"), 300), h=rng.choice(list("uv"), 300), k=np.arange(300) % 3
    )
    X, _ = gf.fit_formula(f"y ~ {right}", frame).design(frame)
    expected = formulaic.model_matrix(right, frame).drop(columns="Intercept", errors="ignore")
    assert list(X.columns) == list(expected.columns)
    assert_allclose(X, expected, atol=1e-13)


def test_too_many_columns_are_refused_by_name():
    with pytest.raises(ValueError, match=r"19999 columns.*'C\(k\)'"):
        gf.fit_formula("y ~ C(k)", {"k": np.arange(20_000), "y": np.zeros(20_000)})


GAPPY = {"x": [1.0, -1, NAN, 1, -1, 1, 1, -1], "y": [0, 10, 0, 99, 10, 0, 10, 10]}


@pytest.mark.parametrize(
    "term",
    [
        "lag(x > 0)",
        "lag(np.where(x > 0, 1, 0))",
        "I(lag(x).gt(0))",
        "np.greater(lag(x), 0)",
        "I(lag(x).isin([1]))",
        "I(lag(x).between(0, 2))",
        "np.digitize(lag(x), [0])",
    ],
)
def test_a_lagged_gap_stays_a_gap(term, make):
    X, _ = gf.fit_formula(f"y ~ {term}", make(GAPPY), missing="drop").design(make(GAPPY))
    assert_array_equal(X.iloc[:, 0], [NAN, 1, 0, NAN, 1, 0, 1, 1])


@pytest.mark.parametrize("rows", [12, 3000])
@pytest.mark.parametrize(
    ("term", "serves"),
    [
        ("lag(x.cumsum())", False),
        ("I(x.shift().expanding().mean())", False),
        ("I(x.ewm(span=5).mean().shift())", False),
        ("I(x.diff() / x.iloc[0])", False),
        ("I(x.groupby(firm).cumsum().shift())", False),
        ("I(x.shift().fillna(0).cumsum())", False),
        ("I(x.groupby(firm).shift())", True),
        ("I(x.diff().fillna(0))", True),
        ("I(x.rolling(3, min_periods=1).mean())", True),
        ("I((x + 1e6).rolling(3).std())", True),
        ("deviation(x + 1e6)", True),
    ],
)
def test_a_lag_may_reach_only_so_far(term, serves, rows, rng):
    frame = pd.DataFrame(rng.normal(size=(rows, 2)), columns=["x", "y"])
    frame["firm"] = np.arange(rows) // 6
    context = {"deviation": lambda v: v.rolling(3).std()}
    fit = gf.fit_formula(f"y ~ {term}", frame, missing="drop", context=context)
    if serves:
        assert_allclose(fit.predict(frame[4:])[3:], fit.predict(frame)[7:], atol=1e-7)
    else:
        with pytest.raises(ValueError, match="only the frame that was fitted"):
            fit.predict(frame[4:])


DAYS = [datetime.date(2020, 1, day) for day in (1, 2, 3, 4)]


@pytest.mark.parametrize(
    ("term", "columns"),
    [
        ("I(a.diff())", {"a": [False, True, False, False, True], "y": [NAN, 1, -1, 0, 1]}),
        ("I(a.add(b))", FLAGS),
        ("I(k.astype(str).str[-1] == '2')", {"k": [11, 12, 21, 22], "y": [0, 1, 0, 1]}),
        ("I(k.map(lambda v: len(f'{v:d}')))", {"k": [1, 12, 321, 5], "y": [1, 2, 3, 1]}),
        ("I(table[k])", {"k": [0, 2, 1, 1], "y": [5, 1, 7, 7]}),
        ("np.gcd(k, 6)", {"k": [4, 9, 5, 12], "y": [2, 3, 1, 6]}),
        ("I(day.dt.date > cut)", {"day": DAYS, "y": [0, 0, 1, 1]}),
        ("I(day > cut)", {"day": DAYS, "y": [0, 0, 1, 1]}),
    ],
)
def test_methods_and_positions_see_numbers_not_storage(term, columns, make):
    context = {"table": np.array([5, 7, 1]), "cut": DAYS[1]}
    fit = gf.fit_formula(f"y ~ {term}", make(columns), missing="drop", context=context)
    assert_allclose(fit.params, [0, 1], atol=1e-14)


def test_categories_keep_their_order_within_a_term():
    levels = ["low", "mid", "high"]
    frame = pd.DataFrame(
        {"s": pd.Categorical(levels * 2, levels, True), "y": [1, 11, 21, 3, 13, 23]}
    )
    enum = pl.DataFrame({"s": pl.Series(levels * 2, dtype=pl.Enum(levels)), "y": list(frame.y)})
    for data in frame, pa.Table.from_pandas(frame), enum:
        assert_allclose(gf.fit_formula("y ~ I(s > 'low')", data).params, [2, 15])
        fit = gf.fit_formula("y ~ I(s.cat.codes)", data)
        assert_allclose(fit.predict({"s": pd.Categorical(levels)}), [2, 12, 22])


@pytest.mark.parametrize("term", ["I(t.dt.month)", "I(g.str.upper())"])
def test_a_row_of_nothing_predicts_nan(term):
    frame = {"t": pd.date_range("2020", periods=4, freq="MS"), "g": list("abab"), "y": K[:4] ** 2}
    assert np.isnan(gf.fit_formula(f"y ~ {term}", frame).predict({"t": [None], "g": [None]})).all()


@pytest.mark.parametrize(
    ("term", "new", "cause"),
    [
        ("I(k == 1)", {"k": ["1", "2"]}, "should be numbers"),
        ("I(g == '1')", {"g": [1, 2]}, "fitted as text"),
        ("C(k, Treatment(k.max()))", {"k": [1, 2]}, "base level as a constant"),
        ("I(~k)", {}, "need truth values"),
        ("I(k ^ 2)", {}, "a power is"),
        ("C(g, 'a')", {}, "second argument is the contrasts"),
        ("offset(poly(k, 2))", {}, "one column"),
    ],
)
def test_a_term_that_would_mislead_is_refused(term, new, cause):
    frame = {"k": [1, 2, 3] * 2, "g": list("1ab") * 2, "y": K[:6] ** 2}
    with pytest.raises(ValueError, match=cause):
        gf.fit_formula(f"y ~ {term}", frame).predict(new)
