"""Keys keep their exact values, whatever holds them."""

import datetime
import pickle
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_array_equal

import gramfit as gf
from containers import LIBRARIES, memory_added

T = 1_700_000_000 * 10**9
CLOSE = [T, T + 10**9 + 7, T + 10**9 + 8]
TEXTS = ["a", "a\0b", "a long text that is not held inline"]
BYTES = [b"a", b"a\0", b"\xff"]
HUGE = [5, 2**63 + 1, 2**63 + 2]
WIDE = [-(2**100), 2**100, 2**100 + 1]
DECIMALS = [Decimal(10**20) + Decimal(n) / 100 for n in (1, 2, 3)]
PICKS = np.arange(200) * 2 % 3

ARROW = {
    "nanoseconds": (pa.timestamp("ns"), CLOSE, np.array(CLOSE, "M8[ns]")),
    "zone": (pa.timestamp("ns", "Asia/Tokyo"), CLOSE, np.array(CLOSE, "M8[ns]")),
    "far dates": (
        pa.timestamp("ms"),
        [-(10**13), 0, 10**14],
        np.array([-(10**13), 0, 10**14], "M8[ms]"),
    ),
    "durations": (pa.duration("ns"), CLOSE, np.array(CLOSE, "m8[ns]")),
    "int64": (pa.int64(), CLOSE, CLOSE),
    "extremes": (pa.int64(), [-(2**63), 0, 2**63 - 1], [-(2**63), 0, 2**63 - 1]),
    "uint64": (pa.uint64(), HUGE, HUGE),
    "decimals": (pa.decimal128(30, 2), DECIMALS, DECIMALS),
    "text": (pa.string(), TEXTS, TEXTS),
    "binary": (pa.binary(), BYTES, BYTES),
}


def in_arrow(kind, values, library):
    """Makes the column with these picks of the values; None is a missing key."""

    def make(picks):
        whole = pa.array([None if i is None else values[i] for i in picks], kind)
        table = pa.table({"k": pa.chunked_array([whole[:2], whole[2:]])})
        if pa.types.is_integer(kind) and library == "pandas":
            return table.to_pandas(types_mapper={kind: pd.array(whole[:0].to_numpy()).dtype}.get)[
                "k"
            ]
        return LIBRARIES[library](table)["k"]

    return make


def by(convert, values):
    return lambda picks: convert([None if i is None else values[i] for i in picks])


def dictionaries(kind):
    """Each chunk has a dictionary of its own."""

    def convert(items):
        chunks = (pa.array(part, kind) for part in (items[:2], items[2:]))
        return pa.chunked_array([chunk.dictionary_encode() for chunk in chunks])

    return convert


def masked(items):
    return np.ma.array([item or 0 for item in items], np.uint64, mask=[i is None for i in items])


def cast(dtype):
    return lambda items: pl.Series([i and str(i) for i in items], dtype=pl.String).cast(dtype)


SMALL = [Decimal(n) / 100 for n in (1, 2, 3)]
STAMPS = [pd.Timestamp(t, tz="UTC") for t in CLOSE]
MONTHS = list(pd.period_range("2020-01", periods=3, freq="M"))
CASES = {
    f"{name} in {library}": (in_arrow(kind, values, library), expected)
    for name, (kind, values, expected) in ARROW.items()
    for library in ("pandas", "pandas on Arrow", "polars", "pyarrow")
} | {
    "list past int64": (by(list, HUGE), HUGE),
    "list past 64 bits": (by(list, WIDE), WIDE),
    "list of both signs": (by(list, [-1, *HUGE[1:]]), [-1, *HUGE[1:]]),
    "list of timestamps": (by(list, STAMPS), STAMPS),
    "masked": (by(masked, HUGE), HUGE),
    "numpy times": (by(lambda v: np.array(v, "M8[ns]"), CLOSE), np.array(CLOSE, "M8[ns]")),
    "Int128": (by(cast(pl.Int128), WIDE), WIDE),
    "enum": (by(cast(pl.Enum(list("cxba"))), list("abc")), list("abc")),
    "polars category": (by(cast(pl.Categorical), list("abc")), list("abc")),
    "polars time": (
        by(lambda v: pl.Series(v).cast(pl.Time), [1, 2, 3]),
        np.array([1, 2, 3], "m8[ns]"),
    ),
    "arrow time": (
        by(lambda v: pa.array(v, pa.time64("ns")), [1, 2, 3]),
        np.array([1, 2, 3], "m8[ns]"),
    ),
    "string_view": (by(lambda v: pa.array(v, pa.string_view()), TEXTS), TEXTS),
    "binary_view": (by(lambda v: pa.array(v, pa.binary_view()), BYTES), BYTES),
    "decimal32": (by(lambda v: pa.array(v, pa.decimal32(5, 2)), SMALL), SMALL),
    "decimal256": (by(lambda v: pa.array(v, pa.decimal256(30, 2)), DECIMALS), DECIMALS),
    "dictionary of integers": (by(dictionaries(pa.int64()), CLOSE), CLOSE),
    "dictionary of text": (by(dictionaries(pa.string()), TEXTS), TEXTS),
    "dictionary with a null": (by(lambda v: pa.array(v).dictionary_encode("encode"), CLOSE), CLOSE),
    "category of integers": (by(lambda v: pd.Categorical(v, CLOSE[::-1]), CLOSE), CLOSE),
    "category of times": (by(pd.Categorical, STAMPS), np.array(CLOSE, "M8[ns]")),
    "index of times": (by(pd.DatetimeIndex, STAMPS), np.array(CLOSE, "M8[ns]")),
    "periods": (by(pd.Series, MONTHS), MONTHS),
    "arrow periods": (by(lambda v: pa.array(pd.Series(v)), MONTHS), MONTHS),
}


@pytest.mark.parametrize("case", CASES)
@pytest.mark.parametrize("gap", [False, True])
def test_keys_that_barely_differ_stay_apart(case, gap, data):
    make, expected = CASES[case]
    picks = [None if gap and row == 5 else int(pick) for row, pick in enumerate(PICKS)]
    keys, plain = make(picks), np.array(picks, float)
    fits, same = (gf.fit_groups(*data, k, missing="drop") for k in (keys, plain))
    fits = pickle.loads(pickle.dumps(fits))
    assert list(fits.keys) == list(expected)
    assert_array_equal(fits.params, same.params)
    assert_array_equal(fits.predict(data[0], groups=keys), same.predict(data[0], groups=plain))
    first, predicted = data[0][:3], same.predict(data[0][:3], groups=[0, 1, 2])
    assert_array_equal(fits.predict(first, groups=expected), predicted)
    for library in ("pandas", "polars", "pyarrow"):
        column = fits.to_frame(key="k", library=library)["k"]
        assert_array_equal(fits.predict(first, groups=column), predicted, library)
    for call in (
        lambda k: gf.fit_rolling(*data, groups=k, window=9, missing="drop"),
        lambda k: gf.fit(*data, cov="cluster", clusters=k, missing="drop"),
    ):
        assert_array_equal(call(keys).std_errors, call(plain).std_errors)


@pytest.mark.parametrize("library", ["pandas", "polars", "pyarrow"])
def test_a_zone_survives_the_change_of_library(library, data):
    for source in ("pandas", "polars", "pyarrow"):
        fits = gf.fit_groups(*data, CASES[f"zone in {source}"][0](PICKS))
        column = pa.table(fits.to_frame(key="k", library=library))["k"]
        assert column.equals(pa.chunked_array([CLOSE], pa.timestamp("ns", "Asia/Tokyo")))


def test_times_are_found_in_any_unit_and_library(data):
    days = np.array(["1500-01-01", "2020-01-01", "3000-01-01"], "M8[D]")
    forms = [
        days,
        days.astype(">M8[h]"),
        days.tolist(),
        days.astype("M8[us]").tolist(),
        pd.Series(days.astype("M8[s]")),
        pl.Series(days),
        pl.Series(days.astype("M8[ms]")),
        pa.array(days.astype("M8[us]")),
    ]
    X, y = np.arange(3.0), np.array([5.0, 6, 7])
    for fitted in forms:
        fits = gf.fit_groups(X, y, fitted)
        for asked in forms:
            assert_array_equal(fits.predict(X, groups=asked), y)
        assert fits.predict([0], groups=np.array(["2020-01-01"], "M8[ns]")) == 6
        for near in (days[1:2].astype("M8[ns]") + 1, days[2:].astype(np.int64)):
            with pytest.raises(ValueError, match="there is no fit"):
                fits.predict([0], groups=near)


def test_a_zone_names_an_instant():
    hours = pd.Series(pd.date_range("2020", periods=24, freq="h", tz="Asia/Tokyo"))
    y = np.arange(24.0)
    fits = gf.fit_groups(y, y, hours)
    utc = [hour.to_pydatetime().astimezone(datetime.UTC) for hour in hours]
    for same in (hours.dt.tz_convert("Europe/Oslo"), list(hours), utc, pl.Series(utc), fits.keys):
        assert_array_equal(fits.predict(y, groups=same), y)
    with pytest.raises(ValueError, match="with and without a time zone"):
        fits.predict([0], groups=hours.dt.tz_localize(None)[:1])


def test_numbers_are_found_by_value():
    y = np.arange(3.0)
    fits = gf.fit_groups(y, y, np.array([-1, 7, 2**53 + 1]))
    for seven in ([7.0], np.array([7], np.uint8), [Decimal(7)], pl.Series([7], dtype=pl.UInt64)):
        assert fits.predict([0], groups=seven) == 1
    for near in (np.array([2.0**53]), np.array([2**64 - 1], np.uint64), [7.5], ["7"]):
        with pytest.raises(ValueError, match="there is no fit"):
            fits.predict([0], groups=near)


def test_zeros_are_one_key_and_nan_is_none():
    values = [0.0, -0.0, np.nan, 1.0]
    for keys in (values, np.array(values), pd.Series(values), pl.Series(values), pa.array(values)):
        fits = gf.fit_groups(np.arange(4), np.arange(4), keys, missing="drop")
        assert (list(fits.keys), list(fits.nobs)) == ([0, 1], [2, 1])


@pytest.mark.parametrize("keys", [pa.nulls(3), pl.Series([None] * 3), pd.Series([None] * 3)])
def test_keys_that_are_all_missing(keys):
    with pytest.raises(ValueError, match="every value of groups is missing"):
        gf.fit_groups([1, 2, 3], [1, 2, 3], keys, missing="drop")


@pytest.mark.parametrize("library", ["numpy", "pandas", "pandas on Arrow", "polars", "pyarrow"])
def test_int64_keys_are_not_copied(library):
    setup = f"""
        x, keys = rng.normal(size=3_000_000), np.arange(3_000_000) // 100_000
        if {library!r} != "numpy":
            keys = LIBRARIES[{library!r}](pa.table({{"k": keys}}))["k"]
        gf.fit_groups(x[:99], x[:99], keys[:99])
    """
    assert memory_added(setup, "gf.fit_groups(x, x, keys, threads=1)") < 12e6  # The keys are 24 MB.
