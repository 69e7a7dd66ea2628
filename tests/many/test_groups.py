import datetime

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import gramfit as gf
from samples import D

NUMBERS = (
    "params std_errors cov sigma residual_std rss log_likelihood nobs rank df_resid condition r2 "
    "adj_r2 aic bic t_values p_values f_statistic f_p_value intercept coef aliased"
)


def assert_member(fits, index, fit):
    for name in NUMBERS.split():
        assert_allclose(getattr(fits, name)[index], getattr(fit, name), 1e-8, 1e-13, err_msg=name)
    assert_allclose(fits.conf_int(0.9)[index], fit.conf_int(0.9), 1e-8)


@pytest.mark.parametrize(("p", "targets"), [(1, ()), (5, (2,)), (13, ()), (40, ())])
@pytest.mark.parametrize("shuffle", [False, True])
def test_each_group_equals_its_own_fit(p, targets, shuffle, rng):
    sizes = [*rng.integers(p + 5, 300, 20), 150_000 // p]
    keys = np.repeat(np.arange(21) * (10**15 if p == 5 else 1) - 7, sizes)
    keys = rng.permutation(keys) if shuffle else keys
    X, y = rng.normal(size=(len(keys), p)) + 1e6, rng.normal(size=(len(keys), *targets))
    weights = rng.uniform(0.5, 2, len(keys))
    fits = gf.fit_groups(X, y, keys, weights=weights)
    assert_array_equal(fits.keys, np.unique(keys))
    predictions = fits.predict(X, groups=keys)
    for index, key in enumerate(fits.keys):
        rows = keys == key
        fit = gf.fit(X[rows], y[rows], weights=weights[rows])
        assert_member(fits, index, fit)
        assert_allclose(predictions[rows], fit.predict(X[rows]), atol=1e-11)
    for threads in (1, 5):
        assert_array_equal(
            gf.fit_groups(X, y, keys, weights=weights, threads=threads).params, fits.params
        )


def test_predictions_need_the_fitted_width(data):
    X, y = data
    stacked = X[:, :1].reshape(20, 10, 1), y.reshape(20, 10)
    for fits, given in [
        (gf.fit_rolling(X[:, 0], y, window=20), X),
        (gf.fit_many(*stacked), X[:20]),
        (gf.fit_many(*stacked), X.reshape(20, 10, 3)),
    ]:
        with pytest.raises(ValueError, match="X has 3 columns but the model has 1"):
            fits.predict(given)
    with pytest.raises(ValueError, match="X has 3 dimensions"):
        gf.fit_rolling(X, y, window=20).predict(np.stack([X, X], axis=1))
    flat = gf.fit_many(stacked[0][..., 0], stacked[1])
    assert_allclose(flat.predict(X[:20]), flat.params[:, :1] + flat.coef * X[:20])


def test_one_bad_group_spoils_no_other():
    x, y = [*D[0], 5, 2, 2, 2, np.nan], [*D[1], 9, 1, 2, 6, 0]
    fits = gf.fit_groups(x, y, list("aaaabcccd"), missing="drop")
    assert_allclose(fits.params, [[1, 2], [9, np.nan], [3, np.nan], [np.nan, np.nan]], 1e-15)
    assert_array_equal(fits.aliased[:, 1], [False, True, True, False])
    assert_array_equal(fits.nobs, [4, 1, 3, 0])
    assert_allclose(
        fits.predict([1, 1, 1, 1], groups=["a", "c", "d", None]), [3, 3, np.nan, np.nan]
    )
    with pytest.raises(ValueError, match="key 'z'"):
        fits.predict([1], groups=["z"])


DAYS = [datetime.date(2020, 1, day) for day in (9, 3, 5)]
KEYS = {
    "list": ["é", "a", "b"],
    "text": np.array(["é", "a", "b"]),
    "floats": np.array([2.5, -1, 0]),
    "huge": np.array([2**64 - 1, 0, 2**63], np.uint64),
    "extremes": np.array([2**63 - 1, -(2**63), 0]),
    "days": np.array(DAYS, "M8[D]"),
    "tuples": [(2, "a"), (1, "a"), (1, "b")],
    "levels": pd.MultiIndex.from_tuples([(2, "a"), (1, "a"), (1, "b")]),
    "pandas text": pd.Series(["é", "a", "b"]),
    "pandas category": pd.Series(pd.Categorical(["c", "a", "b"], ["c", "b", "a", "unused"])),
    "pandas zone": pd.Series(pd.to_datetime(DAYS, utc=True)).dt.tz_convert("Asia/Tokyo"),
    "pandas nullable": pd.Series([9, 3, 5], dtype="Int16"),
    "pandas period": pd.Series(pd.to_datetime(DAYS)).dt.to_period("D"),
    "polars text": pl.Series(["é", "a", "b"]),
    "polars category": pl.Series(["c", "a", "b"], dtype=pl.Categorical),
    "polars date": pl.Series(DAYS),
    "polars unsigned": pl.Series([9, 3, 5], dtype=pl.UInt8),
    "arrow text": pa.chunked_array([["é"], ["a", "b"]]),
    "arrow dictionary": pa.array(["c", "a", "b"]).dictionary_encode(),
}


@pytest.mark.parametrize("kind", KEYS)
def test_keys_of_any_type(kind, data):
    three, picks = KEYS[kind], np.arange(200) % 3
    if isinstance(three, list):
        keys = [three[i] for i in picks]
    else:
        keys = three[picks] if isinstance(three, pl.Series) else three.take(picks)
    fits = gf.fit_groups(*data, keys)
    expected = gf.fit_groups(*data, (picks + 2) % 3)
    assert_array_equal(fits.params, expected.params)
    assert_array_equal(
        fits.predict(data[0][:3], groups=three), expected.predict(data[0][:3], groups=[2, 0, 1])
    )


@pytest.mark.parametrize(
    "convert", [list, pd.Series, pl.Series, pa.array, lambda v: np.array(v, float)]
)
def test_a_missing_key_is_missing_data(convert, data):
    keys = convert([1, 1, 1, None] + [1, 2] * 98)
    with pytest.raises(ValueError, match="groups has a missing value at row 3"):
        gf.fit_groups(*data, keys)
    fits = gf.fit_groups(*data, keys, counts=convert([1.0] * 200), missing="drop")
    assert (list(fits.nobs), fits.dropped) == ([101, 98], 1)


@pytest.mark.parametrize("order", ["C", "F"])
def test_stacked_problems(order, rng):
    X, y = np.asarray(rng.normal(size=(1001, 30, 4)), order=order), rng.normal(size=(1001, 30))
    counts = rng.integers(1, 3, y.shape)
    fits = gf.fit_many(X, y, counts=counts, intercept=False)
    for index in (0, 500, 1000):
        fit = gf.fit(X[index], y[index], counts=counts[index], intercept=False)
        assert_member(fits, index, fit)
        assert_allclose(fits.predict(X)[index], fit.predict(X[index]))
    X[700, 3, 1] = np.nan
    with pytest.raises(ValueError, match=r"in problem 700, X has NaN .* row 3, column 1"):
        gf.fit_many(X, y)
    with pytest.raises(ValueError, match="1001 problems but y has 1000"):
        gf.fit_many(X, y[1:])


@pytest.mark.filterwarnings("ignore::gramfit.RankWarning")
@pytest.mark.parametrize("p", [1, 2, 5, 11])
@pytest.mark.parametrize("intercept", [True, False])
@pytest.mark.parametrize("weighted", [False, True])
def test_short_neighbours_of_every_kind_keep_their_digits(p, intercept, weighted, rng):
    """Short groups are summed side by side, so each must be safe from the next one's values."""
    spoilers = [
        lambda X: X,
        lambda X: X + 1e9,
        lambda X: X * 1e-200,
        lambda X: X * 1e200,
        lambda X: X * (np.arange(p) > 0),
        lambda X: X[:, :1] + 1e-6 * X,
        lambda X: np.where(np.arange(len(X))[:, None] == 1, np.nan, X),
    ]
    groups = []
    for spoil in rng.choice(spoilers, 37):
        n = rng.integers(p + 6, 70)
        weights = rng.uniform(0.1, 9, n) * (np.arange(n) != 2) if weighted else np.ones(n)
        groups.append((spoil(rng.normal(size=(n, p))), 50 + rng.normal(size=n), weights))
    X, y, weights = map(np.concatenate, zip(*groups, strict=True))
    keys = np.repeat(np.arange(37), [len(group[1]) for group in groups])
    options = {"intercept": intercept, "missing": "drop"}
    fits = gf.fit_groups(X, y, keys, weights=weights if weighted else None, **options)
    for index, (X, y, weights) in enumerate(groups):
        fit = gf.fit(X, y, weights=weights, **options)
        assert_allclose(fits.coef[index], np.where(fit.aliased[-p:], np.nan, fit.coef), 1e-10)
        for name in ("intercept", "std_errors", "rss", "log_likelihood", "nobs", "aliased"):
            assert_allclose(getattr(fits, name)[index], getattr(fit, name), 1e-10, err_msg=name)
