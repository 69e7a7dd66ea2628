import datetime
import decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import gramfit as gf
from containers import LIBRARIES, memory_added
from samples import assert_same_fit


@pytest.fixture(params=LIBRARIES)
def frame(request):
    return lambda columns: LIBRARIES[request.param](pa.table(columns))


def in_chunks(values, rng):
    whole = pa.array(np.r_[0, values], from_pandas=True)[1:]
    cuts = [0, *np.sort(rng.integers(len(values), size=12)), len(values)]
    return pa.chunked_array([whole[a:b] for a, b in zip(cuts, cuts[1:], strict=False)])  # noqa: RUF007


@pytest.mark.parametrize("gaps", [0, 0.02])
def test_chunked_frames_give_the_bits_of_arrays(frame, gaps, rng):
    values = rng.uniform(1, 2, size=(30_000, 5))
    values[rng.random(values.shape) < gaps] = np.nan
    X = frame({name: in_chunks(values[:, j], rng) for j, name in enumerate("abc")})
    rest = frame({"y": in_chunks(values[:, 3], rng), "w": in_chunks(values[:, 4], rng)})
    arrays, keys = (values[:, :3], values[:, 3]), rng.integers(50, size=30_000)
    for call in (
        gf.fit,
        lambda *data, **options: gf.fit_groups(*data, keys, **options),
        gf.fit_rolling,
    ):
        found = call(X, rest["y"], weights=rest["w"], missing="drop")
        assert found.names == ("intercept", "a", "b", "c")
        assert_array_equal(found.params, call(*arrays, weights=values[:, 4], missing="drop").params)


def test_every_numeric_type(frame, rng):
    whole = rng.integers(0, 100, (60, 5))
    X = frame(
        {
            "small": pa.array([None, *whole[1:, 0]], pa.int8()),
            "unsigned": pa.array(whole[:, 1], pa.uint32()),
            "single": pa.array(whole[:, 2] / 4, pa.float32()),
            "flag": pa.array([True, None, *(whole[2:, 3] > 50)]),
            "price": pa.array([decimal.Decimal(int(v)) / 8 for v in whole[:, 4]]),
        }
    )
    same = np.c_[whole[:, :2], whole[:, 2] / 4, whole[:, 3] > 50, whole[:, 4] / 8]
    y = rng.normal(size=60)
    assert_same_fit(gf.fit(X, y, missing="drop"), gf.fit(same[2:], y[2:]))
    with pytest.raises(ValueError, match="row 0, column 'small'"):
        gf.fit(X, y)


@pytest.mark.parametrize(
    ("column", "message"),
    [
        (pa.array(["1", "2", "n/a"]), "text .*'n/a'.*fit_formula"),
        (pa.array(["a", "b", "a"]).dictionary_encode(), "categories.*fit_formula"),
        (pa.array([1, 2, 1]).dictionary_encode(), "categories.*fit_formula"),
        (pa.array([datetime.datetime(2020, 1, day) for day in (1, 2, 3)]), "dates.*days since"),
    ],
)
def test_other_columns_are_named(frame, column, message):
    X = frame({"fine": [1.0, 2, 4], "odd": column})
    if isinstance(X, pl.DataFrame) and X["odd"].dtype.is_integer():
        X = X.with_columns(pl.col("odd").cast(str).cast(pl.Categorical))
    with pytest.raises(TypeError, match=f"X, column 'odd', holds {message}"):
        gf.fit(X, [1, 2, 3])


def test_predict_matches_columns_by_name(frame, data):
    (a, b, c), y = data[0].T, data[1]
    fit = gf.fit(frame({"a": a, "b": b, "c": c}), y)
    assert_array_equal(
        fit.predict(frame({"c": c, "note": ["x"] * 200, "a": a, "b": b})), fit.predict(data[0])
    )
    with pytest.raises(ValueError, match="no column 'b'"):
        fit.predict(frame({"a": a, "B": b, "c": c}))


@pytest.mark.parametrize("library", LIBRARIES)
def test_numeric_columns_are_not_copied(library):
    setup = f"""
        values = rng.normal(size=3_000_000)
        pieces = np.array_split(values, 7)
        table = pa.table({{"a": pa.chunked_array(pieces), "b": rng.integers(9, size=len(values))}})
        X, small = (LIBRARIES[{library!r}](part) for part in (table, table[:99]))
        gf.fit(small, values[:99])
    """
    assert memory_added(setup, "gf.fit(X, values, threads=1)") < 12e6  # A column is 24 MB.


def test_a_copy_in_arrow_would_be_seen():
    setup = "column = pa.array(np.arange(3_000_000)); column[:9].cast(pa.float64())"
    assert memory_added(setup, "column.cast(pa.float64())") > 20e6


@pytest.mark.parametrize("bits", [32, 64, 128, 256])
@pytest.mark.parametrize("library", ["pyarrow", "pandas on Arrow"])
def test_decimals_of_every_width(bits, library, data):
    cents = (100 * data[0][:, 0]).astype(int)
    kind = getattr(pa, f"decimal{bits}")
    columns = {
        "price": pa.array([decimal.Decimal(int(v)) / 100 for v in cents], kind(7, 2)),
        "count": pa.array([None, *(decimal.Decimal(int(v * v)) for v in cents[1:])], kind(7, 0)),
    }
    fit = gf.fit(LIBRARIES[library](pa.table(columns)), data[1], missing="drop")
    assert_same_fit(fit, gf.fit(np.c_[cents / 100, cents**2][1:], data[1][1:]))


PERIODS = pd.Series(pd.period_range("2020-01", periods=3, freq="M"))


@pytest.mark.parametrize(
    ("column", "message"),
    [
        (PERIODS, "dates"),
        (PERIODS.array, "dates"),
        (pa.array(PERIODS), "dates"),
        (pa.table({"month": pa.array(PERIODS)}), "dates"),
        (pa.array([1, 2, 4], pa.time64("ns")), "dates"),
        (pd.Series([1, 2, 4], dtype=pd.ArrowDtype(pa.duration("s"))), "dates"),
        (pa.array(["1", "x", None], pa.string_view()), "text .*'x'"),
        (pa.array(pd.Series(pd.interval_range(0, 3))), "values of type"),
        (pa.array([[1], [2], [4]]), "values of type"),
        (pl.Series([1, 2, 4], dtype=pl.Object), "values of type Object"),
        (pl.DataFrame({"a": pl.Series([{1}, {2}, {4}], dtype=pl.Object)}), "values of type Object"),
    ],
)
def test_what_is_only_stored_as_numbers_is_refused(column, message):
    with pytest.raises(TypeError, match=f"holds {message}"):
        gf.fit(column, [1, 2, 3])


@pytest.mark.parametrize("dtype", ["Int64", "UInt16", "int32[pyarrow]", "float64", "category", "O"])
def test_equal_labels_agree_in_any_type(dtype, data):
    X, labels = pd.DataFrame(data[0]), pd.Index(np.arange(200)).astype(dtype)
    assert_same_fit(gf.fit(X, pd.Series(data[1], labels)), gf.fit(*data))
    assert_same_fit(gf.fit(X.set_axis(labels), pd.Series(data[1])), gf.fit(*data))
    fits = gf.fit_rolling(X, data[1])
    assert_array_equal(fits.predict(X.set_axis(labels)), fits.predict(data[0]))
    pairs = [pd.MultiIndex.from_arrays([level, level]) for level in (X.index, labels)]
    assert gf.fit(X.set_axis(pairs[0]), pd.Series(data[1], pairs[1])).nobs == 200
    with pytest.raises(ValueError, match="indexes of X and y differ"):
        gf.fit(X, pd.Series(data[1], labels[::-1]))


@pytest.mark.parametrize("rows", [100, 2_000, 20_000])
def test_a_name_may_hold_a_nul(rows, rng, capfd):
    x, k, y = rng.normal(size=rows), rng.integers(9, size=rows), rng.normal(size=rows)
    X = pl.DataFrame({"a\0b": x, "k\0": k})
    fit = gf.fit(X, pl.Series("\0", y))
    assert fit.names == ("intercept", "a\0b", "k\0")
    assert_array_equal(fit.params, gf.fit(np.c_[x, k], y).params)
    by_text = gf.fit_groups(x, y, X["k\0"].cast(str))
    assert_array_equal(by_text.params, gf.fit_groups(x, y, k).params)
    assert capfd.readouterr().err == ""


@pytest.mark.parametrize("dtype", ["str", "string", object])
def test_pandas_labels_are_checked_whatever_their_type(dtype, data):
    def labelled(*labels):
        return pd.DataFrame(data[0], columns=pd.Index(labels, dtype=dtype))

    with pytest.raises(ValueError, match="more than one column named 'a'"):
        gf.fit(labelled("a", "b", "a"), data[1])
    gappy = labelled("a", None, "c")
    assert gf.fit(gappy, data[1]).names[1:] == tuple(map(str, gappy.columns))


@pytest.mark.parametrize("gap", [False, True])
def test_short_polars_integers_stay_exact(gap, rng):
    steps = rng.integers(1000, size=(200, 50))
    y = steps @ rng.uniform(1, 2, 50) + rng.normal(size=200)
    columns = {f"x{j}": (2**60 + column).tolist() for j, column in enumerate(steps.T)}
    if gap:
        columns["x0"][0] = None
    fit = gf.fit(pl.DataFrame(columns), y, missing="drop")
    assert_allclose(fit.coef, gf.fit(steps[int(gap) :], y[int(gap) :]).coef, 1e-12)


def test_a_column_called_intercept_is_kept_apart(frame, data):
    X = frame({"intercept": data[0][:, 0], "intercept_": data[0][:, 1]})
    fit, fits = gf.fit(X, data[1]), gf.fit_groups(X, data[1], np.arange(200) % 2)
    assert fit.names == fits.names == ("intercept", "intercept__", "intercept_")
    assert gf.fit(X, data[1], intercept=False).names == ("intercept", "intercept_")
    assert_array_equal(fit.predict(X), fit.predict(data[0][:, :2]))
    for j, name in enumerate(fits.names):
        assert_array_equal(fits.to_frame()[f"coef_{name}"], fits.params[:, j])


@pytest.mark.parametrize("key", ["group", "nobs", "a_coef_r2", "a_coef_r2_"])
def test_no_column_of_many_fits_hides_another(key, data):
    X = pd.DataFrame(data[0], columns=["r2", "coef_b", "b"])
    Y = pd.DataFrame({"a": data[1], "a_coef": data[1] ** 2})
    fits = gf.fit_groups(X, Y, np.arange(200) % 2 + 7)
    table = fits.to_frame(key=key)
    numbers = fits.params, fits.std_errors, fits.t_values, fits.p_values
    numbers += fits.sigma, fits.r2, fits.log_likelihood
    expected = [8, fits.nobs[1], fits.rank[1], *np.concatenate([n[1].ravel() for n in numbers])]
    assert sorted(table.iloc[1]) == sorted(expected)
    assert list(table[key]) == [7, 8]


def test_pandas_indexes_must_agree(data):
    X, y = pd.DataFrame(data[0]), pd.Series(data[1])
    with pytest.raises(ValueError, match="indexes of X and y differ"):
        gf.fit(X, y[::-1])
    with pytest.raises(ValueError, match="indexes of y and weights differ"):
        gf.fit(data[0], y, weights=y.abs().sort_values())
    with pytest.raises(ValueError, match="indexes of X and groups differ"):
        gf.fit_groups(X, y, (y > 0)[::-1])
    assert gf.fit(X[::-1], y[::-1]).names == ("intercept", "0", "1", "2")


def test_frames_that_cannot_be_read(data):
    with pytest.raises(ValueError, match="more than one column named 'a'"):
        gf.fit(pd.DataFrame(data[0], columns=list("aba")), data[1])
    with pytest.raises(TypeError, match="collect it first"):
        gf.fit(pl.LazyFrame(data[0]), data[1])


def test_a_fit_as_a_frame(frame, data):
    X = frame({"a": data[0][:, 0]})
    fit = gf.fit(X, data[1])
    tidy = fit.to_frame()
    assert type(tidy) is type(X)
    assert list(np.asarray(tidy["term"])) == ["intercept", "a"]
    assert_array_equal(tidy["upper"], fit.conf_int()[:, 1])


@pytest.mark.parametrize(
    "key",
    [
        pa.array(["p", "q"] * 100),
        pa.array([7, 3] * 100, pa.int16()),
        pa.array([86_400, 0] * 100, pa.timestamp("ms", "Asia/Tokyo")),
        pa.array([datetime.date(2020, 1, 2), datetime.date(2020, 1, 1)] * 100),
    ],
)
def test_groups_join_back_onto_the_input(frame, key, data):
    table = frame({"a": data[0][:, 0], "y": data[1], "shop": key})
    fits = gf.fit_groups(table["a"], table["y"], table["shop"])
    if isinstance(table, pd.DataFrame):
        joined = table.merge(fits.to_frame(), on="shop")
    else:  # An Arrow column does not know its name.
        joined = table.join(fits.to_frame(key="shop"), "shop")
    slope = joined[f"coef_{fits.names[1]}"]
    a, first, slope = (np.asarray(v, float) for v in (joined["a"], joined["coef_intercept"], slope))
    assert_allclose(first + slope * a, fits.predict(a, groups=joined["shop"]))
    assert len(joined) == 200


def test_windows_join_back_by_the_index(data):
    frame = pd.DataFrame(
        {"a": data[0][:, 0], "y": data[1]}, index=pd.date_range("2020", periods=200)
    )
    fits = gf.fit_rolling(frame[["a"]], frame.y, window=20)
    assert_array_equal(frame.join(fits.to_frame()).se_a, fits.std_errors[:, 1])
