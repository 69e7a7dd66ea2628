import itertools
import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn import feature_selection, linear_model, model_selection

import gramfit as gf

pytestmark = pytest.mark.filterwarnings("ignore::gramfit.RankWarning")


def problem(kind, seed, p=8):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(70, p)) @ (np.eye(p) + 0.6 * rng.normal(size=(p, p)))
    if kind == "aliased":
        X = X.round(1) * 10 // 1
        X[:, 3], X[:, 6], X[:, 7] = X[:, 0] + X[:, 1], X[:, 2], 4
    if kind == "collinear":
        X[:, 5] = X[:, 1] + 1e-9 * X[:, 5]
    y = X / X.std() @ (rng.normal(size=p) * (rng.random(p) < 0.6)) + rng.normal(size=70)
    return (
        X * 10.0 ** rng.integers(-8, 8, p) if kind == "units" else X + 1e9 * (kind == "offset")
    ), y


def score(X, y, columns, by):
    if by == "cv":
        return gf.cross_validate(X[:, list(columns)], y, folds=4).mse
    return getattr(gf.fit(X[:, list(columns)], y), by)


def options_for(by):
    return {"by": by} | ({"folds": 4} if by == "cv" else {})


KINDS = ["plain", "aliased", "collinear", "units", "offset"]


@pytest.mark.parametrize("by", ["aic", "bic", "cv"])
@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("seed", range(4))
def test_no_subset_beats_the_best(by, kind, seed):
    X, y = problem(kind, seed)
    keep = (4,) * (seed % 2)
    found = gf.select_columns(X, y, method="best", keep=keep, **options_for(by))
    subsets = (c for size in range(9) for c in itertools.combinations(range(8), size))
    least = min(score(X, y, c, by) for c in subsets if set(keep) <= set(c))
    assert_allclose([score(X, y, found.columns, by), found.path[-1].score], least, 1e-7)
    assert set(keep) <= set(found.columns)
    assert found.fit.rank == len(found.columns) + 1


@pytest.mark.parametrize("by", ["aic", "bic", "cv"])
@pytest.mark.parametrize("kind", KINDS)
def test_each_step_is_the_best_one_and_some_go_back(by, kind):
    actions = set()
    for seed in range(25):
        X, y = problem(kind, seed)
        found, model = gf.select_columns(X, y, **options_for(by)), set()
        for step, following in itertools.zip_longest(found.path, found.path[1:]):
            model ^= {int(step.term[1:])} if step.term else set()
            assert_allclose(step.score, score(X, y, sorted(model), by), 1e-6)
            least = min(score(X, y, sorted(model ^ {j}), by) for j in range(8))
            assert (following or step).score <= least * (1 + 1e-6)
            actions.add(step.action)
        assert found.columns == sorted(model)
    assert actions == {"start", "add", "drop"}


def test_the_first_steps_are_those_of_scikit_learn(rng):
    X = rng.normal(size=(600, 12))
    y = X[:, [1, 4, 9]] @ [3, 2, 1] + rng.normal(size=600)
    theirs = feature_selection.SequentialFeatureSelector(
        linear_model.LinearRegression(),
        n_features_to_select=4,
        scoring="neg_mean_squared_error",
        cv=model_selection.KFold(5),
    ).fit(X, y)
    found = gf.select_columns(X, y, by="cv", folds=np.arange(600) // 120)
    assert {step.term for step in found.path[1:5]} == set(theirs.get_feature_names_out())


@pytest.mark.parametrize("method", ["stepwise", "best"])
def test_an_exact_model_is_found_and_no_more(method, rng):
    X = rng.normal(size=(100, 12))
    found = gf.select_columns(X, 3 + X[:, 2] / 3 - X[:, 7], method=method)
    assert found.columns == [2, 7]
    assert found.fit.rss == 0


def test_moments_and_frames_give_names(data):
    X = pd.DataFrame(data[0], columns=["a", "b", "c"])
    for found in (gf.select_columns(X, data[1]), gf.select_columns(gf.moments(X, data[1]))):
        assert found.columns == ["a", "b"]
        assert_allclose(found.fit.predict(X), gf.fit(X[["a", "b"]], data[1]).predict(X), 1e-13)
        assert str(pickle.loads(pickle.dumps(found))).startswith("Selected: a, b\n")
    assert gf.moments(X, data[1]).select_columns(by="aic", keep="c").columns == ["a", "b", "c"]


def test_without_an_intercept_one_column_stays(rng):
    for method in ("stepwise", "best"):
        found = gf.select_columns(*rng.normal(size=(2, 500, 3)), intercept=False, method=method)
        assert len(found.columns) == 1


@pytest.fixture
def frame(rng):
    frame = pd.DataFrame(rng.normal(size=(300, 3)), columns=["a", "b", "odd name"])
    frame["g"], frame["h"] = rng.choice(list("pqr"), 300), rng.choice(list("abcdefghijkl"), 300)
    return frame.assign(y=9 + frame.a * (2 + frame.b) + (frame.g == "q") + rng.normal(size=300))


@pytest.mark.parametrize("method", ["stepwise", "best"])
@pytest.mark.parametrize("lead", ["1", "0"])
def test_terms_enter_whole_and_after_their_margins(method, lead, frame):
    formula = f"y ~ {lead} + a*b + h + g + a:g + center(`odd name`) + offset(b)"
    found = gf.fit_formula(formula, frame, gf.select_columns, method=method, by="aic", keep="b")
    terms = set(found.columns)
    assert {"a", "b", "g", "a:b"} <= terms
    assert ("h" in terms) == (lead == "0")  # Its levels then hold the constant.
    direct = gf.fit_formula(found.fit.formula, frame)
    assert found.fit.names == direct.names
    assert_allclose(found.path[-1].score, direct.aic, 1e-12)
    few = frame.drop(columns=["y", *{"h"} - terms])[:5]
    assert_allclose(
        pickle.loads(pickle.dumps(found)).fit.interval(few), direct.interval(few), 1e-10
    )
    assert list(found.fit.anova().term) == found.columns


def test_the_best_terms_are_the_best_that_respect_their_margins(frame, rng):
    terms = ["a", "b", "g", "a:b", "a:g", "b:g", "a:b:g"]
    for _ in range(3):
        frame["y"] = frame.a * frame.b * (frame.g == "p") * rng.uniform(0, 1) + rng.normal(size=300)
        scores = [
            gf.fit_formula("y ~ " + "+".join(["1", *own]), frame).aic
            for size in range(8)
            for own in itertools.combinations(terms, size)
            if all(m in own for t in own for m in terms if set(m.split(":")) < set(t.split(":")))
        ]
        found = gf.fit_formula("y ~ a*b*g", frame, gf.select_columns, method="best", by="aic")
        assert_allclose(found.fit.aic, min(scores), 1e-12)


def test_all_models_are_judged_on_the_same_rows(data):
    data[0][:30, 2] = np.nan
    found = gf.select_columns(*data, missing="drop")
    assert (found.columns, found.fit.nobs, found.fit.dropped) == ([0, 1], 170, 30)


@pytest.mark.parametrize(
    ("shape", "options", "message"),
    [
        ((90, 41), {"method": "best"}, "at most 40 terms"),
        ((90, 17), {"method": "best", "by": "cv"}, "at most 16 terms"),
        ((20, 30), {"method": "best"}, "so few rows"),
        ((20, 3), {"by": "r2"}, "by must be"),
        ((20, 3), {"method": "all"}, "method must be"),
        ((20, 3), {"keep": ["z"]}, "no column 'z'"),
        ((20, 3), {"folds": 5}, "only for"),
    ],
)
def test_bad_input(shape, options, message, rng):
    with pytest.raises(ValueError, match=message):
        gf.select_columns(rng.normal(size=shape), rng.normal(size=shape[0]), **options)


def test_moments_have_no_folds(data):
    with pytest.raises(ValueError, match="hold no folds"):
        gf.select_columns(gf.moments(*data), by="cv")


@pytest.mark.parametrize("by", ["bic", "cv"])
def test_stepwise_finds_an_interaction_whose_main_effects_do_nothing(by, rng):
    frame = pd.DataFrame(
        {"a": rng.normal(size=400), "b": rng.normal(size=400), "g": ["u", "v"] * 200}
    )
    frame["y"] = np.where(frame.g == "u", 1, -1) * frame.a * frame.b + 0.1 * rng.normal(size=400)
    found = gf.fit_formula("y ~ a * b * g", frame, gf.select_columns, by=by)
    added = [set(step.term.split(":")) for step in found.path[1:]]
    assert found.fit.r2 > 0.95
    assert not any(later < earlier for earlier, later in itertools.combinations(added, 2))


def test_moments_of_a_formula_keep_its_terms(rng):
    frame = pd.DataFrame({"a": rng.normal(size=90), "g": list("uvw") * 30})
    frame["y"] = (frame.g == "v") * frame.a + 0.1 * rng.normal(size=90)
    parts = [gf.fit_formula("y ~ a * g", part, gf.moments) for part in (frame[:45], frame[45:])]
    total = pickle.loads(pickle.dumps(sum(parts).decayed(1)))
    assert total.select_columns().columns == total.fit().anova().term.tolist() == ["a", "g", "a:g"]


def test_labels_that_are_numbers_stay_labels(rng):
    X = pd.DataFrame(rng.normal(size=(60, 3)), columns=[2, 0, 70])
    assert gf.select_columns(X, X[70] + 0.1 * rng.normal(size=60), keep=[0]).columns == [0, 70]
    fits = gf.fit_targets(X[2], X[[0, 70]])
    assert fits.keys.tolist() == fits.to_frame().target.tolist() == [0, 70]


def test_a_model_of_no_columns_still_takes_the_frame(rng):
    X, y = pd.DataFrame({"a": [1, -1, 1, -1] * 5}), np.array([1, 1, 3, 3] * 5)
    fit = gf.select_columns(X, y).fit
    assert_allclose([fit.predict(X), y - fit.residuals(X, y), fit.interval(X).mean(axis=1)], 2)


@pytest.mark.parametrize("seed", range(40, 56))
def test_the_best_subset_of_nearly_parallel_columns(seed):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(100, 5))
    X, y = X + 1e8, X @ [1, -1, 0.3, 0, 0] + rng.normal(size=100) + 1e8
    subsets = (c for size in range(1, 6) for c in itertools.combinations(range(5), size))
    least = min(gf.fit(X[:, list(c)], y, intercept=False).bic for c in subsets)
    assert_allclose(gf.select_columns(X, y, intercept=False, method="best").fit.bic, least, 1e-7)


@pytest.mark.parametrize("weights", [None, "w"])
def test_the_chosen_fit_can_be_checked_though_a_rejected_column_has_gaps(weights, rng):
    frame = pd.DataFrame(rng.normal(size=(90, 3)), columns=["a", "junk", "y"]).assign(w=2.0)
    frame["g"] = ["only here", *rng.choice(["u", "v"], 89)]
    frame["y"] += 3 * frame.a + 3 * (frame.g == "v")
    frame.loc[:19, "junk"] = np.nan
    options = {"weights": weights, "missing": "drop"}
    fit = gf.fit_formula("y ~ a + g + junk", frame, gf.select_columns, **options).fit
    clean = gf.fit_formula("y ~ a + g", frame[20:], **options)
    fit = pickle.loads(pickle.dumps(fit))
    assert_allclose(fit.influence(frame).leverage[20:], clean.influence(frame[20:]).leverage)
    assert_allclose(fit.check_noise(frame).kurtosis, clean.check_noise(frame[20:]).kurtosis)
    assert fit.predict({"a": 1, "g": "u"}) == pytest.approx(clean.predict({"a": [1], "g": ["u"]}))

    X = frame[["a", "junk"]]
    fit = gf.select_columns(X, frame.y, missing="drop").fit
    assert np.isnan(fit.influence(X, frame.y).leverage).tolist() == X.junk.isna().tolist()
