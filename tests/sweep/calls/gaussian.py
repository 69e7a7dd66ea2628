"""`fit`, `log_likelihood`, and what a `Fit` can be asked."""

import numpy as np
from matplotlib import pyplot
from scipy import special

import gramfit as gf
from sweep import results
from sweep.design import swept
from sweep.expected import LeastSquares, design, log_densities
from sweep.results import same

COVARIANCES = ("classical", "HC0", "HC1", "HC2", "HC3", "cluster", "HAC")
NEVER = [{"cov": "HAC", "counts": counts} for counts in ("whole", "fractional")]


def covariance(problem):
    """The options that ask for the case's covariance, and the reference under it."""
    options, e = {"cov": problem.cov}, LeastSquares(problem)
    if problem.cov == "cluster":
        options["clusters"] = problem.rng.permutation(problem.n) // 2 * 3 - 7
    if problem.cov == "HAC":
        options["lags"] = int(problem.rng.integers(10))
    if problem.cov != "classical":
        e.use_sandwich(**options)
    return options, e


@swept(cov=COVARIANCES, never=NEVER)
def fit(problem):
    options, e = covariance(problem)
    result = problem.fit(gf.fit, **options)
    results.check_fit(result, e, problem)
    assert result.cov_type == problem.cov
    assert result.extended or problem.kind != "little noise" or problem.width >= 64


@swept(cov=COVARIANCES, never=NEVER)
def fit_methods(problem):
    (options, e), (X, observed) = covariance(problem), problem.rows()
    result = problem.fit(gf.fit, **options)
    results.check_rows(result, e, problem, X, observed)
    results.check_intervals(result, e, problem, X, e.residual_std)
    results.check_questions(result, e, problem, X)
    results.check_influence(result.influence(*observed, **problem.factors()), e, problem)
    results.check_terms(result, e, problem)
    results.check_frame(result, e, problem)
    results.check_summary(result, e, problem)


@swept(targets=("vector",), block=(8, 64, 256))
def check_noise(problem):
    check = problem.fit(gf.fit).check_noise(*problem.rows()[1], **problem.factors())
    results.check_noise(check, LeastSquares(problem))
    if problem.width == 1:  # The picture is given one value for each row, whatever the width.
        figure = check.plot()
        points = figure.axes[0].collections[0].get_offsets()
        same(np.sort(points[:, 0]), np.sort(check.fitted[problem.present]), "the plot")
        pyplot.close(figure)


@swept(
    kind=("ordinary", "little noise"), layout=("C", "F"), block=(8, 64, 256), vouched=(False, True)
)
def compare(problem):
    if problem.width == 1 and not problem.intercept:
        return  # No smaller model has a parameter.
    columns = slice(problem.width // 2)
    X, y = problem.data()
    options = problem.options() | {"counts": problem.c * problem.present}
    found = gf.compare(
        gf.fit(X[:, columns], y, **options), gf.fit(X, y, **options), assume_nested=problem.vouched
    )
    small, large = LeastSquares(problem, columns=columns), LeastSquares(problem)
    extra, ratio = large.rank - small.rank, 2 * (large.log_likelihood - small.log_likelihood)
    f = (small.rss - large.rss) / extra / large.residual_std**2
    for name, values in {
        "likelihood_ratio": ratio,
        "lr_p_value": special.chdtrc(extra, ratio),
        "f_statistic": f,
        "f_p_value": special.fdtrc(extra, large.df_resid, f),
        "delta_aic": large.aic - small.aic,
        "delta_bic": large.bic - small.bic,
    }.items():
        same(getattr(found, name), problem.shaped(values), name, 1e-6)
    same([found.df_num, found.df_den], [extra, large.df_resid], "df")


@swept(
    kind=("ordinary",),
    pointwise=(False, True),
    in_log=(False, True),
)
def log_likelihood(problem):
    A, k = design(problem.X, problem.intercept), problem.Y.shape[1]
    params = problem.rng.normal(size=(A.shape[1], k))
    sigma = problem.rng.uniform(1, 2, k) * np.nanstd(problem.Y)
    scale = {"log_sigma": np.log(sigma)} if problem.in_log else {"sigma": sigma}
    found = gf.log_likelihood(
        *problem.data(),
        problem.shaped(params),
        **{name: value[0] if problem.single else value for name, value in scale.items()},
        pointwise=problem.pointwise,
        **problem.options(),
    )
    rows = problem.present
    terms = np.zeros_like(problem.Y)
    densities = log_densities((problem.Y - A @ params)[rows], problem.w[rows], sigma)
    terms[rows] = problem.c[rows, None] * densities
    total = terms.sum(axis=0)
    terms[problem.dropped] = np.nan
    same(found, problem.shaped(terms if problem.pointwise else total), "log_likelihood", 1e-12)
