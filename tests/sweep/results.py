"""Compares each attribute and method of a result with what is expected of it."""

import numpy as np
from matplotlib import pyplot
from scipy import special

import gramfit as gf
from sweep.expected import noise_statistics

TOLERANCE = 1e-8
"""Of the largest value in an array. The promise is 1e-10; the rest is for the reference's error."""

STATISTICS = ["rss", "sigma", "residual_std", "log_likelihood", "r2", "adj_r2", "aic", "bic"]
STATISTICS += ["f_statistic", "f_p_value"]
ERRORS = ["std_errors", "cov", "t_values", "p_values"]
SHARED = ["nobs", "rank", "condition", "aliased"]


def same(actual, expected, what="", tolerance=TOLERANCE):
    """In shape, in where they are NaN, and in value. Quicker than numpy's assertions."""
    actual, expected = np.asarray(actual, float), np.asarray(expected, float)
    assert actual.shape == expected.shape, f"{what}: shape {actual.shape}, not {expected.shape}"
    known = ~np.isnan(expected)
    slack = tolerance * np.abs(expected).max(where=known, initial=1e-200)
    right = np.where(known, np.abs(actual - expected) <= slack, np.isnan(actual))
    assert right.all(), (
        f"{what}: {actual[~right][:4]} for {expected[~right][:4]} at {np.argwhere(~right)[:4]}"
    )


def check_estimate(result, e, problem, names=None):
    """What every model knows without being given rows."""
    for name in ("params", *ERRORS):
        same(getattr(result, name), problem.shaped(getattr(e, name)), name)
    for name in SHARED:
        same(getattr(result, name), getattr(e, name), name)
    params = result.params
    same(result.coef, params[e.lead :], "coef")
    same(result.intercept, params[0] * e.lead, "intercept")
    same(
        result.conf_int(level=0.9), problem.shaped(e.bounds(e.params, e.std_errors, 0.9)), "bounds"
    )
    assert result.names == (names or problem.names())
    assert result.dropped == problem.dropped.sum()


def check_fit(fit, e, problem, names=None):
    check_estimate(fit, e, problem, names)
    for name in STATISTICS:
        # A tail's relative error is that of its statistic, times up to its logarithm.
        slack = 100 if name == "f_p_value" else 1
        same(getattr(fit, name), problem.shaped(getattr(e, name)), name, slack * TOLERANCE)
    same(fit.within_r2, fit.r2, "within_r2")
    same([fit.df_resid, fit.df_model, fit.df_test], [e.df_resid, e.df_model, e.df_test], "df")


def check_rows(result, e, problem, X, observed):
    """`observed` are the arguments that stand for X and y."""
    predictions = e.design @ e.params
    same(result.predict(X), problem.shaped(predictions), "predict")
    # Where one target of a row is missing, the others may have residuals or not.
    rows = np.isnan(problem.Y).any(axis=1) == np.isnan(problem.Y).all(axis=1)
    residuals = problem.shaped(problem.Y - predictions)
    same(result.residuals(*observed)[rows], residuals[rows], "residuals")


def check_intervals(result, e, problem, X, noise):
    mean = e.design @ e.params
    variances = np.column_stack([((e.design @ cov) * e.design).sum(axis=1) for cov in e.covs])
    bounds = e.bounds(mean, np.sqrt(variances), 0.8)
    same(result.interval(X, level=0.8, kind="mean"), problem.shaped(bounds), "mean's interval")
    weights = problem.rng.uniform(1, 2, problem.n)
    bounds = e.bounds(mean, np.sqrt(variances + noise**2 / weights[:, None]), 0.95)
    same(result.interval(X, weights=weights), problem.shaped(bounds), "interval")


def check_frame(result, e, problem):
    frame = result.to_frame(level=0.9, library="polars")
    assert frame["term"].to_list() == list(problem.names()) * e.Y.shape[1]
    lower, upper = np.moveaxis(e.bounds(e.params, e.std_errors, 0.9), 1, 0)
    columns = {"estimate": e.params, "std_error": e.std_errors, "lower": lower, "upper": upper}
    for name, values in (columns | {"t_value": e.t_values, "p_value": e.p_values}).items():
        same(frame[name].to_numpy(), values.T.ravel(), name)


def check_summary(result, e, problem):
    """The first number after a parameter's name is its estimate."""
    rows = [line.split() for line in str(result.summary(fold=5)).splitlines()]
    name = problem.names()[e.kept[-1]]
    shown = [float(row[1]) for row in rows if row[:1] == [name]]
    same(shown, e.params[e.kept[-1]], "summary", 1e-3)


def check_terms(fit, e, problem):
    """`anova`, `vif` and a table. Equal columns stand in for each other."""
    frame, k = fit.anova(library="polars"), e.Y.shape[1]
    assert frame["term"].to_list() == problem.terms * k
    alone = (e.A[:, :, None] == e.A[:, None, e.aliased]).all(axis=0).sum(axis=1)[e.lead :] == 0
    expected = np.where(alone[:, None], e.t_values[e.lead :] ** 2, np.nan)
    same(frame["f_statistic"].to_numpy(), expected.T.ravel(), "anova")
    X = e.A[:, e.lead :] - e.lead * np.average(e.A[:, e.lead :], 0, e.v)
    inflation = e.v @ X**2 * (e.root**2).sum(axis=1)[e.lead :]
    same(1 / fit.vif(), np.where(alone, 1 / (inflation + 1e-300), 0), "vif")
    table = gf.table([fit], digits=9, fold=3)
    for text in (table.to_html(), table.to_latex(), table.to_markdown()):
        assert f"({np.ravel(fit.std_errors)[0]:.9g})" in text


def check_questions(fit, e, problem, X):
    """`sample` and `test`."""
    weights = problem.rng.uniform(1, 2, problem.n)
    draws = np.random.default_rng(5).standard_normal(problem.Y.shape)
    drawn = e.design @ e.params + draws * e.sigma / np.sqrt(weights)[:, None]
    same(fit.sample(X, rng=5, weights=weights), problem.shaped(drawn), "sample")

    R = problem.rng.normal(size=(problem.rng.integers(e.rank // 2 + 1) + 1, e.size)) * ~e.aliased
    r = R @ (e.params[:, 0] + np.nan_to_num(e.std_errors[:, 0]))
    test, statistic = fit.test(R, r=r), e.wald(R, r)
    same(test.statistic, problem.shaped(statistic), "test")
    same(test.p_value, problem.shaped(special.fdtrc(len(R), e.df_test, statistic)), "p", 1e-6)
    same([test.df_num, test.df_den], [len(R), e.df_test], "the test's df")


def check_influence(found, e, problem):
    h, weighted = e.leverage[:, None], e.residuals * np.sqrt(e.w)[:, None]
    standardized = weighted / (e.residual_std * np.sqrt(1 - h))
    without = np.sqrt((e.rss - weighted**2 / (1 - h)) / (e.df_resid - 1))
    loo = e.residuals / (1 - h)
    used = ~problem.absent
    same(found.leverage[used], e.spread(e.leverage)[used], "leverage")
    for name, values in {
        "standardized": standardized,
        "studentized": weighted / (without * np.sqrt(1 - h)),
        "cooks_distance": standardized**2 * h / ((1 - h) * e.rank),
        "loo_residuals": loo,
    }.items():
        same(getattr(found, name)[used], problem.shaped(e.spread(values))[used], name)
    same(found.to_frame(library="polars")["leverage"].to_numpy(), found.leverage, "to_frame")
    if problem.width == 1 and problem.single:
        figure = found.plot()
        same(figure.axes[0].collections[0].get_offsets()[:, 0].max(), h.max(), "the plot")
        pyplot.close(figure)
    same(found.loo_error, problem.shaped(np.average(loo**2, 0, e.v)), "loo_error")


def check_noise(check, e):
    """The statistics by their definitions, and what any calibration of the verdict must keep."""
    r = e.residuals[:, 0] * np.sqrt(e.w)
    same(check.fitted, e.spread(e.A @ e.params)[:, 0], "fitted")
    same(check.residuals, e.spread(r), "residuals")
    same(check.counts, np.nan_to_num(e.spread(e.c)), "counts")
    same([check.aic["gaussian"], check.scales["gaussian"]], [e.aic[0], e.sigma[0]], "gaussian")
    for name, value in noise_statistics(e, r).items():
        same(getattr(check, name) + 1, value + 1, name, 1e-6)
    assert np.isnan(check.log_response_aic) == (e.Y.min() <= 0)
    for p_value in (check.normality_p_value, check.variance_p_value, check.serial_p_value):
        assert 0 <= p_value <= 1
    assert check.aic[check.best] <= check.aic["gaussian"]
    assert check.best == "gaussian" or check.findings
    # No law fits worse at its maximum than at the least-squares parameters.
    assert check.scales["laplace"] <= e.c @ np.abs(r) / e.nobs
    assert check.aic["student_t"] <= e.aic[0] + 2.1
    assert check.df > 0


def check_fits(fits, expected, problem, has_cov=True):
    """`expected` maps the numbers of some of the fits to their references."""
    picked, references = list(expected), list(expected.values())

    def gather(value):
        return problem.shaped(np.stack([value(e) for e in references]))

    params = gather(lambda e: np.where(e.aliased[:, None], np.nan, e.params))
    same(fits.params[picked], params, "params")
    same(fits.coef, fits.params[:, int(problem.intercept) :], "coef")
    same(fits.intercept[picked], np.nan_to_num(params[:, 0]) * problem.intercept, "intercept")
    for name in (*STATISTICS, *ERRORS):
        if has_cov or name != "cov":
            slack = 100 if name == "f_p_value" else 1
            values = gather(lambda e, name=name: getattr(e, name))
            same(getattr(fits, name)[picked], values, name, slack * TOLERANCE)
    for name in (*SHARED, "df_resid", "df_model"):
        same(getattr(fits, name)[picked], [getattr(e, name) for e in references], name)
    bounds = gather(lambda e: e.bounds(e.params, e.std_errors, 0.9))
    same(fits.conf_int(level=0.9)[picked], bounds, "conf_int")
    if has_cov:
        same(fits[picked[-1]].cov, problem.shaped(references[-1].cov), "one fit")
    assert fits.names == problem.names()
    assert fits.dropped == problem.dropped.sum()
