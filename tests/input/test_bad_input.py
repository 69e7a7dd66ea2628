"""Each error says what is wrong and where."""

import numpy as np
import pytest
from scipy import sparse

import gramfit as gf
from samples import assert_same_fit

CALLS = {
    "fit": gf.fit,
    "moments": gf.moments,
    "map": gf.fit_map,
    "laplace": gf.fit_laplace,
    "student": gf.fit_student_t,
    "rolling": lambda X, y, **o: gf.fit_rolling(X, y, window=20, **o),
    "groups": lambda X, y, **o: gf.fit_groups(X, y, np.arange(len(y)) % 3, **o),
    "likelihood": lambda X, y, **o: gf.log_likelihood(X, y, np.ones(4), 1.0, **o),
}


@pytest.mark.parametrize("call", CALLS.values(), ids=CALLS)
@pytest.mark.parametrize("n", [50, 60_000])
@pytest.mark.parametrize(
    ("name", "value", "missing", "message"),
    [
        ("X", np.nan, "raise", 'X has NaN .* at row 17, column 2; pass missing="drop"'),
        ("X", np.inf, "raise", "X has infinity at row 17, column 2"),
        ("X", -np.inf, "drop", "X has infinity at row 17, column 2"),
        ("y", np.nan, "raise", "y has NaN .* at row 17;"),
        ("y", np.inf, "drop", "y has infinity at row 17"),
        ("weights", np.nan, "raise", "weights has NaN .* at row 17"),
        ("weights", np.inf, "drop", "weights has infinity at row 17"),
        ("weights", -1, "drop", "weights has the negative value -1 at row 17"),
        ("counts", -0.5, "raise", "counts has the negative value -0.5 at row 17"),
    ],
)
def test_bad_values_are_located(call, n, name, value, missing, message, rng):
    arrays = {"X": rng.normal(size=(n, 3)), "y": rng.normal(size=n)}
    arrays.setdefault(name, np.ones(n))[(17, 2) if name == "X" else 17] = value
    with pytest.raises(ValueError, match=message):
        call(**arrays, missing=missing)


def test_infinity_in_a_dropped_row_still_raises(data):
    X, y = data
    X[3, :2] = np.nan, np.inf
    with pytest.raises(ValueError, match="infinity at row 3, column 1"):
        gf.fit(X, y, missing="drop")


ONES = np.ones((5, 2))


@pytest.mark.parametrize(
    ("X", "y", "options", "message"),
    [
        (ONES, np.ones(4), {}, "X has 5 rows but y has 4"),
        (ONES, np.ones(5), {"weights": [1, 2]}, "X has 5 rows but weights has 2"),
        (ONES, np.ones(5), {"weights": ONES}, "weights has 2 columns"),
        (ONES, np.ones(5), {"weights": 2.0}, "weights has 0 dimensions"),
        (ONES[:0], [], {}, "no rows"),
        (ONES, ONES[:, :0], {}, "y has no columns"),
        (ONES[:, :0], np.ones(5), {"intercept": False}, "no columns and there is no intercept"),
        (ONES[None], np.ones(5), {}, "X has 3 dimensions"),
        (ONES, np.ones(5), {"weights": np.zeros(5)}, "no row is left"),
        (ONES * np.nan, np.ones(5), {"missing": "drop"}, "no row is left"),
        ([[1, 2], [3]], [1, 2], {}, "X is not rectangular"),
        (ONES * 1j, np.ones(5), {}, "X holds complex numbers"),
        (ONES, list("12345"), {}, "y holds text"),
        (np.array([[1, 2], [3, "4"]], object), [1, 2], {}, "'4' at row 1, column 1"),
        (np.arange(5).astype("M8[D]"), np.ones(5), {}, "X holds dates"),
        (sparse.csr_array(ONES * 1j), np.ones(5), {}, "X holds complex numbers"),
        ({"a": [1]}, [1], {}, "X is a dict"),
        ([1, None, 3], [1, 2, 3], {}, "NaN .* at row 1"),
        (ONES, np.ones(5), {"missing": "skip"}, 'missing must be "raise" or "drop"'),
        (ONES, np.ones(5), {"threads": 0}, "threads is 0"),
        (ONES, np.ones(5), {"cov": "HC9"}, "cov must be one of"),
        (ONES, np.ones(5), {"cov": "HAC"}, "lags= go together"),
        (ONES, np.ones(5), {"clusters": np.ones(5)}, "clusters= go together"),
        (np.broadcast_to(1.0, (3, 10**9)), np.ones(3), {}, "limit of 16384.*transpose"),
    ],
)
def test_bad_arguments(X, y, options, message):
    with pytest.raises(ValueError, match=message):
        gf.fit(X, y, **options)


@pytest.mark.parametrize("dtype", ["f8", "f4", "i4"])
def test_a_mask_is_missing_data(data, dtype):
    X, y = (10 * data[0]).astype(dtype), data[1]
    masked = np.ma.array(X)
    assert_same_fit(gf.fit(masked, y), gf.fit(X, y))
    masked[4, 1] = np.ma.masked
    for given in (masked, list(masked)):
        with pytest.raises(ValueError, match="row 4, column 1"):
            gf.fit(given, y)
    assert_same_fit(gf.fit(masked, y, missing="drop"), gf.fit(np.delete(X, 4, 0), np.delete(y, 4)))


def test_options_of_the_wrong_type(data):
    for call, options, message in [
        (gf.fit, {"intercept": None}, "intercept must be True or False"),
        (gf.fit, {"weights": "w"}, "weights is the text 'w'"),
        (gf.fit_rolling, {"half_life": [30]}, "half_life, in rows, must be a number"),
        (gf.fit_groups, {"groups": "shop"}, "pass the column itself"),
    ]:
        with pytest.raises(TypeError, match=message):
            call(*data, **options)


def test_methods_check_their_rows(data):
    X, y = data
    fit = gf.fit(X, y, weights=np.linspace(1, 2, 200))
    with pytest.raises(ValueError, match="X has 2 columns but the model has 3"):
        fit.predict(X[:, :2])
    for method in (fit.influence, fit.check_noise):
        with pytest.raises(ValueError, match="not the rows that were fitted"):
            method(X, y)
    with pytest.raises(ValueError, match="level is 95"):
        fit.conf_int(95)
    with pytest.raises(ValueError, match="params has 3 values"):
        gf.log_likelihood(X, y, np.ones(3), 1.0)
    with pytest.raises(TypeError, match="either sigma or log_sigma"):
        gf.log_likelihood(X, y, np.ones(4), 1.0, log_sigma=0.0)
