"""Student's t, Laplace, and the check of the noise."""

import numpy as np
import pytest
import statsmodels.api as sm
from matplotlib import pyplot
from numpy.testing import assert_allclose
from scipy import optimize, stats
from statsmodels.stats.diagnostic import het_breuschpagan

import gramfit as gf
from noise_designs import dummies


@pytest.mark.parametrize("df", [None, 1, 5.5, 300])
def test_student_t_is_at_the_maximum(df, data, rng):
    X, weights = data[0], rng.uniform(0.5, 2, 200)
    y = X @ [1, 2, 3] + rng.standard_t(3, 200)
    fit = gf.fit_student_t(X, y, df=df, weights=weights)

    def loss(point):
        scale, freedom = np.exp(point[4]) / np.sqrt(weights), df or np.exp(point[5])
        return -stats.t.logpdf(y, freedom, point[0] + X @ point[1:4], scale).sum()

    point = np.r_[fit.params, np.log([fit.scale, fit.df])]
    assert_allclose(fit.log_likelihood, -loss(point), 1e-12)
    assert optimize.minimize(loss, point + 0.05).fun >= loss(point) - 1e-9
    assert_allclose(fit.aic, 2 * (5 + (df is None)) - 2 * fit.log_likelihood)


@pytest.mark.parametrize(("n", "p"), [(5, 1), (10, 2), (10, 8), (30, 10), (100, 20), (150, 50)])
@pytest.mark.parametrize("kind", ["gaussian", "t3", "weights", "counts", "dummies"])
def test_a_free_df_stays_where_the_likelihood_is_bounded(n, p, kind, rng):
    for _ in range(1 + 300 // n):
        X = dummies(np.arange(n) % (p + 1)) if kind == "dummies" else rng.normal(size=(n, p))
        y = rng.normal(size=n) if kind == "gaussian" else rng.standard_t(3, n)
        options = {kind: rng.uniform(0.2, 5, n)} if kind in ("weights", "counts") else {}
        fit = gf.fit_student_t(X, y, **options)
        counts, weights = options.get("counts", np.ones(n)), options.get("weights", 1)
        touched = np.sort(counts)[-p - 1 :].sum()
        assert fit.df > 4.99 * touched / (counts.sum() - touched)
        densities = stats.t.logpdf(y, fit.df, fit.predict(X), fit.scale / np.sqrt(weights))
        assert_allclose(fit.log_likelihood, counts @ densities, 1e-7, 1e-7)
        assert fit.log_likelihood > gf.fit(X, y, **options).log_likelihood - 1e-3


def test_ties_raise_the_least_df(data):
    X, y = data
    y[:100] = X[:100] @ [1, 2, 3]
    assert gf.fit_student_t(X, y).df > 1  # The bound, with half of the rows on a plane.


@pytest.mark.parametrize("df", [0.3, 1])
def test_a_given_df_without_a_maximum_is_refused(df, rng):
    X, y = rng.normal(size=(10, 4)), rng.normal(size=10)
    with pytest.raises(gf.ConvergenceError, match="unless df exceeds 1;"):
        gf.fit_student_t(X, y, df=df)


def test_student_t_of_light_tails_is_the_gaussian_fit(data, rng):
    X, y = data[0], rng.random(200)
    fit, gaussian = gf.fit_student_t(X, y), gf.fit(X, y)
    assert fit.df > 9e5
    assert_allclose(
        [*fit.params, fit.log_likelihood], [*gaussian.params, gaussian.log_likelihood], atol=1e-3
    )


@pytest.mark.parametrize("fit", [gf.fit_laplace, lambda x, y: gf.fit_student_t(x, y, df=4)])
@pytest.mark.parametrize("wild", [1e13, 1e20, 9.97e36])
def test_the_size_of_a_wild_value_does_not_matter(fit, wild, data):
    X, y = data
    assert_allclose(fit(X, np.r_[wild, y[1:]]).params, fit(X, np.r_[1e8, y[1:]]).params, atol=1e-6)


def test_a_robust_summary_names_the_law(data):
    assert "Noise: Laplace, scale" in gf.fit_laplace(*data).summary()


def test_an_unbounded_likelihood_is_never_silent(data):
    X, y = data
    y[:180] = X[:180] @ [1, 2, 3]
    with pytest.raises(gf.ConvergenceError, match="did not converge"):
        gf.fit_student_t(X, y)
    assert_allclose(gf.fit_laplace(X, y).params, [0, 1, 2, 3], atol=1e-9)
    assert "did not converge" in str(gf.fit(X, y).check_noise(X, y))


@pytest.mark.parametrize("seed", range(24))
def test_laplace_reaches_the_linear_programs_optimum(seed):
    rng = np.random.default_rng(seed)
    n, p = rng.integers(10, 600), rng.integers(1, 7)
    X, y = rng.normal(size=(n, p)), rng.standard_cauchy(n)
    if seed % 2:  # Ties, so that the optimum is degenerate.
        X, y = X.round(), (X[:, 0] + y).round()
    weights = 10 ** rng.uniform(-3, 3, n) if seed % 3 == 0 else np.ones(n)
    counts = rng.integers(0, 4, n) if seed % 4 == 1 else np.ones(n)
    cost, A = counts * np.sqrt(weights), np.c_[np.ones(n), X]
    program = optimize.linprog(-y, A_eq=A.T, b_eq=np.zeros(p + 1), bounds=np.c_[-cost, cost])
    fit = gf.fit_laplace(X, y, weights=weights, counts=counts)
    assert_allclose(cost @ np.abs(fit.residuals(X, y)), -program.fun, 1e-10)
    densities = stats.laplace.logpdf(y, fit.predict(X), fit.scale / np.sqrt(weights))
    assert_allclose(fit.log_likelihood, counts @ densities, 1e-10)


@pytest.mark.parametrize("fit", [gf.fit_student_t, gf.fit_laplace])
def test_robust_fits_take_offsets_gaps_and_aliased_columns(fit, data):
    X, y = np.round(data[0] * 64), data[1]
    messy = np.c_[X[:, 0], X + 1.7e12]
    messy[0, 0] = np.nan
    with pytest.warns(gf.RankWarning):
        found = fit(messy, y, missing="drop")
    assert_allclose(found.predict(messy[1:]), fit(X[1:], y[1:]).predict(X[1:]), atol=1e-7)
    assert fit(X, X @ [1, 2, 3]).scale == 0


@pytest.mark.parametrize("law", ["student_t", "laplace"])
def test_robust_standard_errors_match_the_spread(law, rng):
    x = rng.normal(size=1000)
    noise = rng.standard_t(4, (300, 1000)) if law == "student_t" else rng.laplace(size=(300, 1000))
    fits = [getattr(gf, f"fit_{law}")(x, y) for y in noise]
    assert_allclose(
        np.std([f.params for f in fits], axis=0),
        np.mean([f.std_errors for f in fits], axis=0),
        0.17,
    )


@pytest.mark.parametrize("law", ["gaussian", "student_t", "laplace"])
def test_the_true_law_is_named(law, rng):
    draw = {"gaussian": rng.normal, "laplace": rng.laplace}.get(
        law, lambda size: rng.standard_t(4, size)
    )
    checks = []
    for _ in range(100):
        X = rng.normal(size=(2000, 2))
        y = X @ [1, 2] + draw(size=2000)
        checks.append(gf.fit(X, y).check_noise(X, y))
    assert sum(check.best == law for check in checks) >= 90
    expected = (
        (lambda c: not c.findings) if law == "gaussian" else (lambda c: f"fit_{law}" in str(c))
    )
    assert sum(map(expected, checks)) >= 90


def test_statistics_match_scipy_and_statsmodels(data):
    X, y = data[0], np.exp(data[1] / 5)
    check, residuals = gf.fit(X, y).check_noise(X, y), gf.fit(X, y).residuals(X, y)
    assert_allclose(
        [check.skewness, check.kurtosis], [stats.skew(residuals), stats.kurtosis(residuals)]
    )
    assert_allclose([check.jarque_bera, check.normality_p_value], stats.jarque_bera(residuals))
    assert_allclose(
        [check.breusch_pagan, check.variance_p_value],
        het_breuschpagan(residuals, sm.add_constant(X))[:2],
    )
    assert_allclose(check.durbin_watson, sm.stats.durbin_watson(residuals))
    logged = gf.fit(X, np.log(y))
    density = stats.lognorm.logpdf(y, logged.sigma, scale=np.exp(logged.predict(X))).sum()
    assert_allclose(check.log_response_aic, 10 - 2 * density)


def test_a_million_nearly_gaussian_rows_raise_no_alarm(rng):
    x, e = rng.normal(size=1_000_000), rng.standard_t(40, 1_000_000)
    y = x + (1 + 0.01 * x) * (e + 0.01 * np.roll(e, 1))
    check = gf.fit(x, y).check_noise(x, y)
    assert max(check.normality_p_value, check.variance_p_value, check.serial_p_value) < 1e-6
    assert (check.best, check.findings) == ("gaussian", ())


@pytest.mark.parametrize(
    ("make", "advice"),
    [
        (lambda x, e: np.exp(x + e / 2), "np.log(y)"),
        (lambda x, e: x + e > 0.5, "classifier"),
        (lambda x, e: x + e * (0.2 + x), 'cov="HC3"'),
        (lambda x, e: x + e + np.roll(e, 1), "order of the rows"),
        (lambda x, e: x - e**2, "skewed"),
    ],
)
def test_findings_name_the_cure(make, advice, rng):
    x = rng.random(2000)
    y = make(x, rng.normal(size=2000))
    assert advice in " ".join(gf.fit(x, y).check_noise(x, y).findings)


def test_the_plot_has_four_panels_and_three_densities(data):
    figure = gf.fit(*data).check_noise(*data).plot()
    assert [bool(axes.collections) for axes in figure.axes] == [True, True, True, False]
    assert len(figure.axes[3].lines) == 3
    pyplot.close(figure)
