"""The accuracy promise, against exact arithmetic."""

from fractions import Fraction

import numpy as np
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

import gramfit as gf
from hard_problems import SHAPES, either_side_of_the_switch, make_problem, near_the_threshold
from oracle import exact_fit
from samples import pattern

seeds, shapes = st.integers(0, 2**32), st.sampled_from(SHAPES)
may_warn = pytest.mark.filterwarnings(
    "ignore::gramfit.RankWarning", "ignore::gramfit.AccuracyWarning"
)


def promised(X, y, options):
    """The exact fit, unless a column is on the very threshold of being aliased."""
    exact = exact_fit(X, y, **options)
    return None if exact.doubtful else exact


def assert_promise(X, y, **options):
    assert exact_fit(X, y, **options).error_of(gf.fit(X, y, **options)) <= 1e-10


def assert_kept(exact, fit):
    assert_array_equal(fit.aliased, exact.aliased)
    assert exact.error_of(fit) <= exact.allowed_error


@may_warn
@settings(max_examples=400)
@given(seeds, shapes, st.floats(-9, 0), st.floats(-13, 1))
def test_the_promise_holds(seed, shape, log_margin, log_noise):
    X, y, options = make_problem(seed, shape, log_margin, log_noise)
    exact = promised(X, y, options)
    assume(exact)
    assert_kept(exact, gf.fit(X, y, **options))


@may_warn
@pytest.mark.parametrize("shape", SHAPES)
def test_the_promise_holds_on_both_sides_of_the_switch(shape):
    passes = []
    for seed in range(16):
        for X, y, options in either_side_of_the_switch(seed, shape):
            if exact := promised(X, y, options):
                fit = gf.fit(X, y, **options)
                assert_kept(exact, fit)
                passes.append(fit.extended)
    assert 5 <= sum(passes) <= len(passes) - 5


@may_warn
@pytest.mark.parametrize("columns", [7, 8, 15, 17, 24, 33, 40, 47, 49, 65, 97, 129, 193, 400])
def test_the_promise_holds_at_any_width(columns):
    """At the switch between the passes, with a weak column, and with an aliased one."""
    rows, judged = 3 * columns + 200, []
    for seed in range(columns, columns + (8 if columns <= 40 else 1)):
        shape = SHAPES[seed % len(SHAPES)]
        problems = either_side_of_the_switch(seed, shape, rows, columns)
        problems += [make_problem(seed, shape, m, -2, rows, columns) for m in (-6, -17)]
        for X, y, options in problems:
            if exact := promised(X, y, options):
                assert_kept(exact, gf.fit(X, y, **options))
                assert_kept(exact, moments_fit(X, y, **options))
                judged.append(exact.aliased.any())
    assert set(judged) == {False, True}


def moments_fit(X, y, intercept, **factors):
    return gf.moments(X, y, **factors).fit(intercept=intercept)


@may_warn
@pytest.mark.parametrize("dtype", ["f8", "f4", "i8", "u8"])
def test_columns_are_aliased_by_the_documented_rule(dtype):
    verdicts = []
    for seed in range(200):
        X, y, options = near_the_threshold(seed, dtype)
        if exact := promised(X, y, options):
            assert_kept(exact, gf.fit(X, y, **options))
            assert_kept(exact, moments_fit(X, y, **options))
            stacked = {k: v if k == "intercept" else v[None] for k, v in options.items()}
            assert_array_equal(gf.fit_many(X[None], y[None], **stacked).aliased[0], exact.aliased)
            verdicts.append(exact.aliased.any())
    assert min(sum(verdicts), len(verdicts) - sum(verdicts)) >= 30


@may_warn
@settings(max_examples=100)
@given(seeds, shapes, st.floats(-9, 0), st.floats(-9, 0))
def test_the_promise_holds_for_merged_parts_and_windows(seed, shape, log_margin, log_noise):
    X, y, options = make_problem(seed, shape, log_margin, log_noise, rows=700)
    exact = promised(X, y, options)
    assume(exact)
    fit_options = {"intercept": options.pop("intercept")}
    cuts = np.split(np.arange(700), np.sort(np.random.default_rng(seed).integers(700, size=9)))
    parts = [gf.moments(X[c], y[c], **{k: v[c] for k, v in options.items()}) for c in cuts]
    assert_kept(exact, sum(reversed(parts)).fit(**fit_options))
    # The window must also forget what came before it.
    twice = {name: np.tile(values, 2) for name, values in options.items()}
    fits = gf.fit_rolling(np.r_[1e3 * X, X], np.r_[-y, y], window=700, **twice, **fit_options)
    assert_array_equal(fits.aliased[-1], exact.aliased)
    assert exact.error(fits.params[-1], fits.std_errors[-1], fits.rss[-1]) <= exact.allowed_error


@settings(max_examples=60)
@given(seeds, shapes, st.floats(-7, 0), st.floats(-7, 0))
def test_row_order_and_powers_of_two_change_nothing(seed, shape, log_margin, log_noise):
    X, y, options = make_problem(seed, shape, log_margin, log_noise)
    exact = promised(X, y, options)
    assume(exact and exact.margin >= 1e-9 and not exact.aliased.any())
    fit, rng = gf.fit(X, y, **options), np.random.default_rng(seed)
    powers = 2.0 ** rng.integers(-200, 200, X.shape[1])
    scaled = gf.fit(X * powers, y, **options)
    assert_array_equal(scaled.coef * powers, fit.coef)
    assert (scaled.rss, scaled.intercept, scaled.condition) == (
        fit.rss,
        fit.intercept,
        fit.condition,
    )

    order = rng.permutation(len(y))
    shuffled = {k: v if k == "intercept" else v[order] for k, v in options.items()}
    difference = gf.fit(X[order], y[order], **shuffled).params - fit.params
    assume(fit.rss > 0)
    assert np.all(np.abs(difference) <= 2e-10 * np.maximum(np.abs(fit.params), fit.std_errors))


@pytest.mark.parametrize("shape", [(200_000, 3), (20_000, 100)])
def test_ordinary_data_takes_the_plain_pass(shape, rng):
    X = rng.normal(size=shape) + 100
    assert not gf.fit(X, X[:, 0] - 100 + 0.3 * rng.normal(size=len(X))).extended


def test_rank_does_not_depend_on_units():
    k, e = pattern(80)
    a, b = 2015 + k % 4, 1e6 * (k // 4)
    fit = gf.fit(np.c_[a, b], -3000 + 2 * a + 1e-6 * b + e / 2)
    assert fit.rank == 3
    assert_allclose([*fit.params, fit.rss], [-3000, 2, 1e-6, 20], 1e-12)


def test_polynomial_in_large_units():
    x = np.linspace(0, 2000, 21)
    fit = gf.fit(np.c_[x, x**2, x**3], 5 + 1e-2 * x - 3e-6 * x**2 + 1e-9 * x**3)
    assert_allclose(fit.params, [5, 1e-2, -3e-6, 1e-9], 1e-12)


@pytest.mark.parametrize("dtype", [float, np.int64])
def test_timestamps(dtype):
    k, e = pattern(40)
    fit = gf.fit((1.7e9 + k).astype(dtype), 3 + k / 4 + e)
    assert (fit.coef[0], fit.rss) == (0.25, 40)


def test_a_large_offset_with_a_small_spread():
    k, e = pattern(400)
    fit = gf.fit(1e9 + k % 4, 2 * (k % 4) + e)
    assert_allclose([fit.coef[0], fit.rss], [2, 400], 1e-14)


def test_float32_is_summed_in_float64():
    x = (4000 + np.arange(5_000_000) % 1000).astype(np.float32)
    assert_allclose(gf.fit(x, 2 * x + 7).params, [7, 2], 1e-14)


@pytest.mark.parametrize("weight", [1, 1e-12])
def test_one_zero_among_timestamps(weight):
    k, e = pattern(100_000)
    t, weights = 1.7e9 + k, np.ones(len(k))
    t[0], weights[0] = 0, weight
    assert_promise(t, 3 + k / 4 + e, weights=weights)


def test_weights_over_a_wide_range(rng):
    x = np.geomspace(1e-6, 1e6, 3000)
    assert_promise(x, 2 + 3 * x + 1e-6 * x * rng.normal(size=len(x)), weights=1 / x**2)


def test_a_few_rows_carry_nearly_all_the_weight(rng):
    X, weights = rng.normal(size=(5000, 2)), np.full(5000, 1e-30)
    X[100:110] = 1e6 + 1e-3 * X[100:110]
    weights[100:110] = 1
    assert_promise(X, X @ [1, -1] + 1e-9 * rng.normal(size=5000), weights=weights)


@pytest.mark.parametrize("n", [40, 40_000])
@pytest.mark.parametrize("own_ones", [False, True])
def test_rows_keep_their_digits_on_offset_columns(n, own_ones, rng):
    t = 1.7e12 + np.arange(n) * 1.001
    y = (t - 1.7e12) / 30_000 + rng.normal(size=n)
    X = np.c_[np.ones(n), t] if own_ones else t
    fit, near = gf.fit(X, y, intercept=not own_ones), gf.fit(t - 1.7e12, y)
    assert_allclose(
        fit.residuals(X, y), near.residuals(t - 1.7e12, y), 0, 1e-8 if own_ones else 1e-12
    )
    intercept, slope = map(Fraction, fit.params)
    rss = sum(
        (Fraction(b) - intercept - slope * Fraction(a)) ** 2 for a, b in zip(t, y, strict=True)
    )
    expected = -n / 2 * np.log(2 * np.pi) - float(rss) / 2
    assert_allclose(gf.log_likelihood(t, y, fit.params, 1.0), expected, 1e-13)
    assert_allclose(gf.moments(t, y).log_likelihood(fit.params, 1.0), expected, 1e-13)


@pytest.mark.parametrize("n", [50, 5000])
@pytest.mark.parametrize("power", [-1000, -600, -450, 450, 600, 1000])
def test_columns_whose_squares_leave_the_range(n, power, rng):
    X = rng.normal(size=(n, 2)) + np.array([0, 50])
    y = X @ [1, 2] + rng.normal(size=n)
    scale = np.array([2.0**power, 2.0**-power])
    fit, expected = gf.fit(X * scale, y), gf.fit(X, y)
    assert_allclose(fit.coef * scale, expected.coef, 1e-12)
    assert_allclose(fit.std_errors[1:] * scale, expected.std_errors[1:], 1e-12)
    if abs(power) < 1000:
        assert_allclose(fit.interval(X * scale), expected.interval(X), 1e-10)
    for call in (gf.moments, gf.fit_rolling):
        with pytest.raises(ValueError, match="rescale"):
            call(X * scale, y)


def test_results_that_float64_cannot_hold_are_refused(data):
    X, y = data
    for scale in (1e200, 1e-200):
        with pytest.raises(ValueError, match=r"y has values so large or so small.*rescale"):
            gf.fit(X, y * scale)
        with pytest.raises(ValueError, match="variance of parameter 1"):
            _ = gf.fit(X * scale, y).cov
    with pytest.raises(ValueError, match="rescale"):
        gf.fit(X * 1e-250, y * 1e100)
    with pytest.raises(ValueError, match="weights or counts are too large"):
        gf.fit(X, y, weights=np.full(len(y), 1e307))
    assert_allclose(gf.fit(X, y * 1e150).sigma, gf.fit(X, y).sigma * 1e150, 1e-13)


def test_tiny_values_that_cancel_are_not_taken_for_zeros():
    _, e = pattern(40)
    assert_allclose(gf.fit(e * 1e-200, e).coef, [1e200], 1e-14)
