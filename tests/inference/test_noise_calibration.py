"""The check of the noise raises false alarms rarely, on any design, and still finds real faults."""

import warnings

import numpy as np
import pytest
from matplotlib import pyplot
from numpy.testing import assert_allclose, assert_array_equal
from scipy import signal, stats

import gramfit as gf
from noise_designs import GAUSSIAN, dummies, plain, table

STATISTICS = ("skewness", "kurtosis", "jarque_bera", "breusch_pagan", "log_response_aic")
P_VALUES = ("normality_p_value", "variance_p_value", "serial_p_value")


def checked(X, y, options):
    given = {name: options[name] for name in ("weights", "counts") if name in options}
    with warnings.catch_warnings(action="ignore", category=gf.RankWarning):
        return gf.fit(X, y, **options).check_noise(X, y, **given)


def values(check, names):
    return [getattr(check, name) for name in names]


@pytest.mark.parametrize("design", GAUSSIAN)
def test_gaussian_noise_raises_few_alarms_and_has_uniform_p_values(design, rng):
    checks = [checked(*GAUSSIAN[design](rng)) for _ in range(600)]
    assert np.mean([bool(check.findings) for check in checks]) <= 0.02
    # These statistics are fixed by the design, or by the sorting.
    fixed = {"5 x 3": P_VALUES, "pairs": ["variance_p_value"], "sorted": ["serial_p_value"]}
    fixed["sorted small table"] = P_VALUES  # Its y has only a few values.
    for name in set(P_VALUES).difference(fixed.get(design, fixed.get(design.split()[0], ()))):
        chances = [getattr(check, name) for check in checks]
        assert stats.kstest(chances, "uniform").statistic < 0.15, name


def test_p_values_match_a_simulation_in_numpy(rng):
    X = np.exp(rng.normal(size=(40, 12)))
    basis = np.linalg.qr(np.c_[np.ones(40), X])[0]
    e = rng.normal(size=(40, 20_000))
    e -= basis @ (basis.T @ e)
    squares = e**2 - np.mean(e**2, axis=0)
    drawn = [
        stats.skew(e) ** 2 / 6 + stats.kurtosis(e) ** 2 / 24,
        np.sum((basis.T @ squares) ** 2, axis=0) / np.sum(squares**2, axis=0),
        np.sum(e[1:] * e[:-1], axis=0) / np.sum(e**2, axis=0),
    ]
    for i in range(10):
        normality, variance, serial = (np.mean(each >= each[i]) for each in drawn)
        expected = [normality, variance, 2 * min(serial, 1 - serial)]
        assert_allclose(values(checked(X, e[:, i], {}), P_VALUES), expected, 0.35, 0.005)


@pytest.mark.parametrize("p", [1, 2, 5, 8])
def test_many_rows_have_the_chi_squared_laws(p, rng):
    check = checked(*plain(rng, 5000, p))
    expected = stats.chi2.sf([check.jarque_bera, check.breusch_pagan], [2, p])
    assert_allclose(values(check, P_VALUES[:2]), expected, 1e-10)


@pytest.mark.parametrize("law", ["student_t", "laplace"])
@pytest.mark.parametrize("design", ["plain", "singletons", "counts", "table"])
def test_heavy_tails_are_named_at_a_thousand_rows(law, design, rng):
    named = 0
    for _ in range(20):
        y = rng.standard_t(3, 1000) if law == "student_t" else rng.laplace(size=1000)
        X = rng.normal(size=(1000, 3))
        problem = {
            "plain": (X, y, {}),
            "singletons": (dummies(np.minimum(np.arange(1000), 40)), y, {}),
            "counts": (X, y, {"counts": rng.integers(1, 5, 1000)}),
            "table": table(rng, y),
        }
        named += checked(*problem[design]).best == law
    assert named >= 17


@pytest.mark.parametrize("memory", [0.8, -0.5])
@pytest.mark.parametrize("trend", [0, 0.1, 0.5, 5])
def test_serial_correlation_is_found_in_rows_with_counts(trend, memory, rng):
    found, t = 0, np.arange(500.0)
    for most in [1, 3] * 10:
        y = trend * t + signal.lfilter([1], [1, -memory], rng.normal(size=500))
        check = checked(t, y, {"counts": rng.integers(most, size=500) + 1})
        found += any("serial correlation" in finding for finding in check.findings)
    assert found >= 18


def test_heavy_tails_are_never_named_against_the_statistics(rng):
    for _ in range(100):
        check = checked(rng.normal(size=(60, 15)), rng.standard_t(4, 60), {})
        assert check.best == "gaussian" or (check.kurtosis > 0 and check.normality_p_value < 0.002)


def test_rows_of_leverage_one_are_left_out(rng):
    levels = np.r_[np.arange(50), 50 + np.arange(150) % 3]
    y, counts = 9 + rng.normal(size=200), rng.integers(1, 4, 200)
    whole = checked(dummies(levels), y, {"counts": counts})
    rest = checked(dummies(levels[50:]), y[50:], {"counts": counts[50:]})
    assert_array_equal(np.isnan(whole.residuals), levels < 50)
    names = (*STATISTICS, "durbin_watson")
    assert_allclose(values(whole, names), values(rest, names))
    assert_allclose(list(whole.aic.values()), list(rest.aic.values()))
    figure = whole.plot()
    assert len(figure.axes[0].collections[0].get_offsets()) == 150
    pyplot.close(figure)


def test_a_frequency_table_is_checked_and_drawn_as_its_observations(rng):
    X, y, options = table(rng, 9 + rng.normal(size=5000))
    each = np.repeat(np.arange(len(y)), options["counts"])
    tallied, whole = checked(X, y, options), checked(X[each], y[each], {})
    names = (*STATISTICS, *P_VALUES[:2])
    assert_allclose(values(tallied, names), values(whole, names))
    figure = tallied.plot()
    expected, seen = np.asarray(figure.axes[2].collections[0].get_offsets()).T
    below = stats.percentileofscore(whole.residuals / whole.scales["gaussian"], seen + 1e-9)
    assert np.all(np.abs(stats.norm.cdf(expected) - below / 100) < options["counts"].max() / 5000)
    pyplot.close(figure)


@pytest.mark.parametrize("wild", [1e8, 1e16, 9.97e36])
def test_a_wild_row_that_the_fit_passes_through_is_left_out(wild, data):
    X, y = data
    check = checked(np.r_[X, [[wild, 1, 0]]], np.r_[y, wild], {})
    names = (*STATISTICS, *P_VALUES)
    assert_allclose(values(check, names), values(checked(X, y, {}), names))
