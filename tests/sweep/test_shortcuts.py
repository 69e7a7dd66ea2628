"""Each shortcut gives what the general path does: the same result, warnings or error.

The general path is reached by giving the same values in a form that the shortcut does not take.
"""

import itertools
import warnings

import narwhals as nw
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import gramfit as gf
import gramfit.sklearn
from samples import LAYOUTS
from sweep.design import EDGES, NARROW
from sweep.problems import FRAMES
from sweep.results import ERRORS, SHARED, STATISTICS, same

WIDTHS = [*NARROW, *(edge + step for edge in EDGES for step in (-1, 0, 1))]
NUMBERS = ["params", *ERRORS, *SHARED, *STATISTICS]


def outcome(call, *arguments):
    """The bits and type of the result, or else the error; and the warnings."""
    with warnings.catch_warnings(record=True, action="always") as caught:
        try:
            result = call(*arguments)
        except Exception as error:
            found = type(error), str(error)
        else:
            values = np.asarray(result, float)
            found = isinstance(result, float), values.shape, repr(values.tolist())
    return found, [(warning.category, str(warning.message)) for warning in caught]


def disguised(value):
    """The same memory in a subclass of ndarray, which no shortcut takes."""
    return value.view(np.memmap) if isinstance(value, np.ndarray) else value


def assert_alike(call, cases, general=disguised):
    """`cases` maps names to arguments."""
    both = {
        name: (outcome(call, *given), outcome(call, *map(general, given)))
        for name, given in cases.items()
    }
    assert {name: pair for name, pair in both.items() if pair[0] != pair[1]} == {}


def spoiled(values, value):
    values = values.copy()
    values.flat[-1] = value
    return values


def arrays():
    """Pairs of X and y, good and bad, with 3 columns unless the name says otherwise."""
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(30, 3)), rng.normal(size=30)
    return {
        **{name: (arrange(X), arrange(y)) for name, arrange in LAYOUTS.items()},
        **{t: (np.abs(X * 9).astype(t), (y + 9).astype(t)) for t in [*"efgbhilBHIL?DOU", "m8[s]"]},
        **{f"{v} in X": (spoiled(X, v), y) for v in (np.nan, np.inf, 1e200)},
        **{f"{v} in y": (X, spoiled(y, v)) for v in (np.nan, -np.inf, 1e200)},
        **{f"{n} rows": (X[:n], y[:n]) for n in range(6)},
        **{f"{p} columns": (rng.normal(size=(30, p)), y) for p in (0, 1, 2, 4, 31)},
        "X a vector": (X[:, 0], y),
        "X of 3 axes": (X[None], y),
        "X of no axis": (np.array(1.0), y),
        "y a column": (X, y[:, None]),
        "y a row": (X, y[None]),
        "two targets": (X, np.c_[y, -y]),
        "no target": (X, X[:, :0]),
        "y short": (X, y[1:]),
        "y None": (X, None),
        "aliased": (X[:, [0, 1, 0]], y),
        "nearly aliased": (np.c_[X[:, :2], X[:, 0] + 1e-13 * X[:, 2]], y),
        "exact": (X, X[:, 0]),
        "large integers": ((X * 100).astype(int) + 2**62, y),
    }


def numbers(fit):
    return np.r_[fit.params.ravel(), fit.std_errors.ravel(), np.ravel(fit.rss), fit.params.ndim]


INTERCEPTS = (True, False, np.True_, 1, 0, 2, None, "yes")
SIGMAS = (1.5, 1, True, 0.0, -1.0, np.nan, np.inf, np.float64(2), np.float32(2), None, "1")


def points():
    """Parameters for 3 columns and an intercept, good and bad."""
    w = np.array([0.5, 1, -2, 3])
    odd = [w.astype("f4"), w.astype(int), w[1:], w[:0], w[:, None], w[None], np.array(1.0)]
    odd += [spoiled(w, value) for value in (np.nan, np.inf, 1e300)]
    return [*(arrange(w) for arrange in LAYOUTS.values()), *odd]


@pytest.mark.parametrize("intercept", INTERCEPTS)
def test_a_small_fit(intercept):
    assert_alike(lambda X, y: numbers(gf.fit(X, y, intercept=intercept)), arrays())


def test_small_moments():
    assert_alike(lambda X, y: list(gf.moments(X, y).to_bytes()), arrays())


def test_a_small_prediction():
    fit = gf.fit(*arrays()["C"])
    assert_alike(fit.predict, {name: (X,) for name, (X, _) in arrays().items()})


@pytest.mark.parametrize(
    "call",
    [
        lambda X, y, weights: numbers(gf.fit(X, y, weights=weights)),
        lambda X, y, weights: list(gf.moments(X, y, weights=weights).to_bytes()),
        lambda X, y, weights: gf.log_likelihood(X, y, points()[0], 1.5, weights=weights),
    ],
)
def test_small_calls_with_weights(call):
    data = arrays()
    weights = {name: y for name, (_, y) in data.items() if y is not None}
    assert_alike(call, {name: (*data["C"], y) for name, y in weights.items()})
    sizes = {name: np.abs(y) for name, y in weights.items() if np.asarray(y).dtype.kind in "fiu"}
    assert_alike(call, {name: (*data["C"], size) for name, size in sizes.items()})


@pytest.mark.parametrize("intercept", INTERCEPTS)
def test_a_small_log_likelihood(intercept):
    def call(*arguments):
        return gf.log_likelihood(*arguments, intercept=intercept)

    params = points()[0][0 if intercept else 1 :]
    assert_alike(call, {name: (*data, params, 1.5) for name, data in arrays().items()})
    data = arrays()["C"]
    assert_alike(call, {repr(at): (*data, *at) for at in itertools.product(points(), SIGMAS)})


@pytest.mark.parametrize("data", ["C", "y a column", "two targets", "0 rows"])
@pytest.mark.parametrize("scale", ["sigma", "log_sigma", "both"])
def test_the_likelihood_of_moments_at_one_point(data, scale):
    moments = gf.moments(*arrays()[data])

    def call(params, value, intercept):
        scales = dict.fromkeys(["sigma", "log_sigma"] if scale == "both" else [scale], value)
        return moments.log_likelihood(params, **scales, intercept=intercept)

    def general(value):
        return np.array(value) if isinstance(value, float) else value

    cases = itertools.product(points(), SIGMAS, (True, False, 1, None))
    assert_alike(call, {repr(case): case for case in cases}, general)


def test_plain_arrays_skip_no_check():
    ones = np.ones(30)
    factors = [None, ones, ones.astype(int), ones[1:], ones[:, None], 0 * ones, np.array(1.0)]
    factors += [spoiled(ones, value) for value in (0, -1, np.nan, np.inf)]
    data = arrays()
    cases = {
        name: (*pair, ones[: len(pair[1])], None) for name, pair in data.items() if name != "y None"
    }
    cases |= {repr(pair): (*data["C"], *pair) for pair in itertools.product(factors, repeat=2)}
    for missing in ("raise", "drop"):

        def call(X, y, weights, counts, missing=missing):
            return numbers(gf.fit(X, y, weights=weights, counts=counts, missing=missing))

        assert_alike(call, cases)


def frames(library):
    rng = np.random.default_rng(0)
    a, b = rng.normal(size=(2, 30))
    gap = [None, *range(29)]
    columns = {t: np.abs(9 * b).astype(t) for t in [*"dfbhilBHIL?", "M8[ms]", "m8[ms]"]}
    columns |= {"NaN": spoiled(b, np.nan), "inf": spoiled(b, np.inf), "text": ["u", "v"] * 15}
    columns |= {"gap": gap, "all gaps": [None] * 30, "large": np.arange(30) ** 2 + 2**62}
    if library == "pandas":
        kinds = "Int64", "Float32", "int64[pyarrow]", "float32[pyarrow]", "category", "object"
        columns |= {kind: pd.Series(gap).astype(kind) for kind in kinds}
    if library == "polars":
        columns |= {str(t): pl.Series(gap).cast(t) for t in (pl.Decimal(9, 2), pl.Int128, pl.Date)}
    if library == "pyarrow":
        columns |= {"coded": pa.array(gap).dictionary_encode(), "chunks": FRAMES[library][0](b)}
    return {name: FRAMES[library][1]({"a": a, "b": column}) for name, column in columns.items()}


@pytest.mark.parametrize("library", FRAMES)
@pytest.mark.parametrize("missing", ["raise", "drop"])
def test_frames_read_directly_and_through_narwhals(library, missing):
    def wrapped(value):
        return nw.from_native(value, allow_series=True, pass_through=True)

    def call(X, y):
        return numbers(gf.fit(X, y, missing=missing))

    tables, y = frames(library), arrays()["C"][1]
    assert_alike(call, {name: (table, y) for name, table in tables.items()}, wrapped)
    assert_alike(call, {name: (y, table["b"]) for name, table in tables.items()}, wrapped)
    for fitted in (tables["d"], pd.DataFrame({"b": y}), pd.DataFrame({"c": y})):
        predict = gf.fit(fitted, y).predict
        assert_alike(predict, {name: (table,) for name, table in tables.items()}, wrapped)


@pytest.mark.parametrize("name", gramfit.sklearn.__all__)
@pytest.mark.parametrize("method", ["fit", "partial_fit", "predict"])
def test_estimators_with_and_without_validation(name, method):
    data, ones = arrays(), np.ones(30)

    def call(X, y, weights):
        model = getattr(gramfit.sklearn, name)().fit(*data["C"])
        if method == "predict":
            return model.predict(X)
        getattr(model, method)(X, y, weights)
        return np.r_[model.coef_.ravel(), np.ravel(model.intercept_), model.coef_.ndim]

    factors = [ones, 2 * ones.astype("f4"), 0 * ones, ones[1:], ones[:, None]]
    factors += [spoiled(ones, value) for value in (0, -1, np.nan, np.inf)]
    cases = {label: (*pair, None) for label, pair in data.items()}
    assert_alike(call, cases | {repr(weights): (*data["C"], weights) for weights in factors})


@pytest.mark.parametrize("p", WIDTHS)
def test_wide_arrays_are_predicted_in_place_as_if_copied(p, rng):
    X, y = rng.normal(size=(2 * p + 13, p)) + 1e3, rng.normal(size=(2 * p + 13, 2))
    fit = gf.fit(X, y)
    for order, dtype, value in itertools.product("CF", "df", (0, np.nan, np.inf)):
        given = np.asarray(spoiled(X, value), dtype, order)
        copied = LAYOUTS["swapped"](given)
        for call in (fit.predict, lambda X: gf.log_likelihood(X, y, fit.params, 1.0)):
            if isinstance(outcome(call, copied)[0][0], type):
                assert outcome(call, given) == outcome(call, copied)
            else:
                same(call(given), call(copied), f"{order} {dtype} {value}", 1e-13)


def assert_same_numbers(fits, number, fit):
    for name in NUMBERS:
        expected = getattr(fit, name)
        if name == "params":
            expected = np.where(fit.aliased, np.nan, expected)
        same(getattr(fits, name)[number], expected, f"{name} of fit {number}", 1e-10)


@pytest.mark.filterwarnings("ignore::gramfit.RankWarning")
@pytest.mark.parametrize("p", NARROW)
@pytest.mark.parametrize("intercept", [True, False])
def test_lanes_and_shuffled_groups_equal_single_fits(p, intercept, rng):
    """Neighbouring lanes differ in what is special about them."""
    n = p + 9
    X, y = rng.normal(size=(11, n, p)), rng.normal(size=(11, n))
    X[1, :, -1], X[2, :, 0], X[3, :, -1] = X[1, :, 0], 1, 0
    X[4] *= 1e100
    y[6] = 1e-5 * y[6] + X[6, :, 0]
    keys, order = np.repeat(np.arange(11), n), rng.permutation(11 * n)
    flat = X.reshape(-1, p), y.ravel(), keys
    ways = [
        gf.fit_many(X, y, intercept=intercept),
        gf.fit_groups(*flat, intercept=intercept),
        gf.fit_groups(*(values[order] for values in flat), intercept=intercept),
    ]
    for number in range(11):
        fit = gf.fit(X[number], y[number], intercept=intercept)
        for fits in ways:
            assert_same_numbers(fits, number, fit)


@pytest.mark.parametrize("value", [np.nan, np.inf])
def test_sorted_and_shuffled_groups_name_the_same_bad_row(value, rng):
    X, y = rng.normal(size=(90, 3)), rng.normal(size=90)
    X[[31, 70], [2, 1]] = value

    def call(keys):
        return gf.fit_groups(X, y, keys).params

    found = outcome(call, np.arange(90) // 30)
    assert found == outcome(call, np.arange(90) % 3)
    assert found[0][0] is ValueError


@pytest.mark.parametrize("p", WIDTHS)
def test_the_plain_pass_equals_the_extended(p, rng):
    X = rng.normal(size=(8 * p + 3000, p)) + 1
    y, weights = X[:, 0] + rng.normal(size=len(X)), rng.uniform(1, 2, len(X))
    plain, extended = gf.fit(X, y, weights=weights), gf.moments(X, y, weights=weights).fit()
    assert (plain.extended, extended.extended) == (False, True)
    for name in NUMBERS:
        same(getattr(plain, name), getattr(extended, name), name, 1e-9)
    for value in (np.nan, np.inf):
        bad = spoiled(X, value)
        assert outcome(gf.fit, bad, y) == outcome(gf.moments, bad, y)
