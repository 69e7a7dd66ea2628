"""Which pairs of models `compare` takes to be nested."""

import pickle

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose

import gramfit as gf


@pytest.fixture
def frame(rng):
    frame = pd.DataFrame(rng.normal(size=(400, 5)) + np.arange(5), columns=list("abcde"))
    frame["x"], frame["k"] = rng.uniform(1, 3, 400), rng.integers(1, 6, 400)
    for name, levels in (("town", 12), ("street", 60)):
        codes = rng.permutation(400) % levels
        frame[name] = [f"{name}{code}" for code in codes]
        frame[f"{name}_area"] = [f"area{code * 7 % 3}" for code in codes]
    frame["other"] = rng.choice(["p", "q", "r"], 400)
    frame["total"], frame["mix"] = frame.b + frame.c + frame.d, 0.3 * frame.a - 7 * frame.e
    frame["renamed"], frame["celsius"] = frame.a, (frame.b - 32) / 1.8
    frame["single"] = frame.a.astype(np.float32)
    effects = 0.2 * frame.a + frame.c + frame.d + frame.x**2 + frame.town.str.len()
    return frame.assign(y=effects + rng.normal(size=400))


@pytest.mark.parametrize(
    ("small", "large"),
    [
        ("1", "a"),
        ("b + a", "a + c + b"),
        ("renamed + celsius", "a + b + c"),
        ("single", "a + c"),
        ("I(a + b)", "a + b"),
        ("I(a - e)", "a + b + e"),
        ("I(2 * a - c + e / 3)", "a + b + c + d + e"),
        ("total", "a + b + c + d"),
        ("mix", "a + c + e"),
        ("x", "bs(x, df=5)"),
        ("x + I(x**2)", "cr(x, df=4, constraints='center') + I(x**2)"),
        ("x + I(x**2)", "bs(x, df=5) + a"),
        ("k", "C(k)"),
        ("np.log(k)", "C(k) + a"),
        ("town_area", "town"),
        ("town_area + a", "a + other + town"),
        ("street_area", "street"),
        ("C(town_area, Sum)", "town_area + a"),
        ("x", "x:other"),
        ("bs(x, df=3)", "bs(x, df=3):other"),
        ("other", "0 + other + a"),
        ("0 + other", "other + a"),
        ("0 + a", "a"),
        ("0 + a", "0 + a + b"),
        ("0 + total", "0 + b + c + d"),
    ],
)
def test_models_nested_by_span_are_compared(small, large, frame):
    fits = [
        gf.fit_formula(f"y ~ {terms.replace('Sum', 'contr.sum')}", frame)
        for terms in (small, large)
    ]
    narrow, wide = (smf.ols(f"y ~ {terms}", frame).fit() for terms in (small, large))
    result = gf.compare(*pickle.loads(pickle.dumps(fits)))
    f, _, degrees = wide.compare_f_test(narrow)
    assert_allclose([result.f_statistic, result.df_num], [f, degrees], 1e-6)


@pytest.mark.parametrize(
    ("small", "large", "named"),
    [
        ("a", "c + d", "'a'"),
        ("c + a", "c + d + e", "'a'"),
        ("I(a * b)", "a + b + c", r"'I\(a \* b\)'"),
        ("I(a * b * e)", "a + b + c + e", r"'I\(a \* b \* e\)'"),
        ("a:b", "a + b + c", "'a:b'"),
        ("log(x)", "x + c", r"'log\(x\)'"),
        ("a", "bs(x, df=5)", "'a'"),
        ("a", "a:c + c + d", "'a'"),
        ("a", "street + c", "'a'"),
        ("other", "town + c", r"'other\[T.q\]'"),
        ("0 + celsius", "0 + b + c + d", "'celsius'"),
        ("other", "c:other + d", r"'other\[T.q\]'"),
        ("c", "a + b", "'c'"),
    ],
)
def test_a_column_that_the_large_model_lacks_is_named(small, large, named, frame):
    with pytest.raises(ValueError, match=f"{named}.*nested"):
        gf.compare(*(gf.fit_formula(f"y ~ {terms}", frame) for terms in (small, large)))


def test_odd_names_are_traced_into_a_basis(frame):
    frame = frame.rename(columns={"x": "floor area"})
    small, large = (gf.fit_formula(f, frame) for f in ("y ~ `floor area`", "y ~ bs(`floor area`)"))
    assert gf.compare(small, large).df_num == 2


def test_frames_and_moments_are_checked_too(frame):
    moments = gf.moments(frame[["a", "c", "d"]], frame.y)
    for fit in (lambda names: gf.fit(frame[names], frame.y), lambda n: moments.fit(columns=n)):
        with pytest.raises(ValueError, match=r"'a'.*assume_nested=True"):
            gf.compare(fit(["a"]), fit(["c", "d"]))
        assert gf.compare(fit(["d"]), fit(["c", "d"])).df_num == 1


@pytest.mark.parametrize("change", [np.exp, lambda a: a[::-1]])
def test_a_name_does_not_vouch_for_other_values(change, frame):
    small = gf.fit(frame[["a"]].assign(a=change(frame.a.to_numpy())), frame.y)
    with pytest.raises(ValueError, match="'a' has other values"):
        gf.compare(small, gf.fit(frame[["a", "c"]], frame.y))


@pytest.mark.parametrize("scale", [1e-200, 1e-3, 1e200])
def test_units_offsets_and_weights_hide_no_column(scale, frame):
    X = frame[["a", "b", "c"]].assign(a=frame.a * scale, b=frame.b + 1.7e9)
    X["near"] = frame.c + 1e-7 * frame.e
    Y = np.c_[np.ones(400), frame.y]
    small, large = (gf.fit(part, Y, weights=frame.x) for part in (X[["near", "b", "a"]], X))
    assert gf.compare(small, large).df_num == 1


def test_the_caller_may_vouch_for_a_combination(frame):
    frame["index"] = frame.a - 2 * frame.c + 5 * frame.e
    small, large = gf.fit(frame[["index"]], frame.y), gf.fit(frame[["a", "c", "e"]], frame.y)
    f = (small.rss - large.rss) / 2 / large.residual_std**2
    assert_allclose(gf.compare(small, large, assume_nested=True).f_statistic, f)


def test_numbers_that_disprove_nesting_need_no_names(frame):
    a, c, cd, y = (frame[names].to_numpy() for names in ("a", "c", ["c", "d"], "y"))
    with pytest.raises(ValueError, match="intercept"):
        gf.compare(gf.fit(a, y), gf.fit(np.c_[a, cd], y, intercept=False), assume_nested=True)
    with pytest.raises(ValueError, match="not nested"):
        gf.compare(gf.fit(a, y, intercept=False), gf.fit(c, y))
    with pytest.raises(ValueError, match="not nested"):
        gf.compare(gf.fit(a, y, intercept=False), gf.fit(cd, y, intercept=False))


@pytest.mark.parametrize("labels", [range(3), [0.5, -1.5, 2.5], ["2020-01", "2020-02", "2020-03"]])
@pytest.mark.parametrize(("small", "large"), [([1], [0, 2]), ([0], [1, 2]), ([2], [0, 1])])
def test_labels_that_are_numbers_name_columns(labels, small, large, frame):
    table = frame[["a", "c", "d"]].set_axis(labels, axis=1)
    fits = [gf.fit(table.iloc[:, columns], frame.c + frame.y) for columns in (small, large)]
    with pytest.raises(ValueError, match=r"which the large one lacks.*nested"):
        gf.compare(*fits)


@pytest.mark.parametrize("small", [[1], [3, 1], [2, 0, 3]])
@pytest.mark.parametrize("named", [False, True])
def test_default_labels_do_not_hide_nesting(small, named, frame):
    table = frame[list("abcd")]
    array = table.to_numpy()
    expected = gf.compare(gf.fit(array[:, small], frame.y), gf.fit(array, frame.y))
    large = gf.fit(table if named else pd.DataFrame(array), frame.y)
    result = gf.compare(gf.fit(pd.DataFrame(array[:, small]), frame.y), large)
    assert_allclose(result.f_statistic, expected.f_statistic, 1e-12)
