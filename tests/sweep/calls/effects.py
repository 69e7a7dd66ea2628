"""Absorbed effects against the model with dummies, and sparse columns against dense ones."""

import copy

import numpy as np

import gramfit as gf
from panels import dummies
from sweep import results
from sweep.calls import gaussian
from sweep.design import swept
from sweep.expected import LeastSquares, design, posterior
from sweep.problems import FRAMES, Problem
from sweep.results import same

LEVERAGE = ("HC2", "HC3")
OF_THE_MODEL = ["rss", "sigma", "residual_std", "log_likelihood", "r2", "adj_r2", "aic", "bic"]


class Panel(Problem):
    """`written` is the same problem with an intercept and dummies before X."""

    parts = 2

    def __init__(self, **case):
        super().__init__(**case)
        # Each level has more rows than are ever spoilt.
        sizes = [7, 3, 5][: self.ways]
        self.keys = np.column_stack([self.rng.permutation(self.n) % size for size in sizes])
        self.dummies = np.column_stack([dummies(column[:, None])[:, 1:] for column in self.keys.T])
        self.written = copy.copy(self)
        self.written.X, self.written.intercept = np.c_[self.dummies, self.X], True


def check_slopes(fit, e, problem):
    p = problem.width
    for name in ("params", "std_errors", "t_values"):
        same(getattr(fit, name), problem.shaped(getattr(e, name)[-p:]), name)
    same(fit.cov, problem.shaped(e.cov[-p:, -p:]), "cov")
    same(fit.aliased, e.aliased[-p:], "aliased")
    for name in OF_THE_MODEL:
        same(getattr(fit, name), problem.shaped(getattr(e, name)), name)
    for name in ("nobs", "rank", "df_resid", "df_model", "df_test"):
        same(getattr(fit, name), getattr(e, name), name)
    alone = LeastSquares(problem.written, columns=slice(-p))
    same(fit.within_r2, problem.shaped(1 - e.rss / alone.rss), "within_r2", 1e-6)
    assert fit.rank_is_exact
    assert fit.dropped == problem.dropped.sum()
    first, *others = (
        table.to_numpy()[:, 1:].astype(float) for table in fit.effects(library="polars").values()
    )
    found = np.vstack([first[:1], first[1:] - first[0], *(table[1:] for table in others)])
    same(found, e.params[:-p], "effects")


@swept(
    make=Panel,
    ways=(1, 2, 3),
    block=(8, 64, 256, 1024),
    cov=gaussian.COVARIANCES,
    never=gaussian.NEVER + [{"ways": ways, "cov": cov} for ways in (2, 3) for cov in LEVERAGE],
    widest=129,
)
def absorb(problem):
    (options, e), keys = gaussian.covariance(problem.written), problem.keys
    fit = problem.fit(gf.fit, absorb=keys, **options)
    check_slopes(fit, e, problem)
    X, y = problem.data()
    mean = e.design @ e.params
    same(fit.predict(X, absorb=keys, unseen="nan"), problem.shaped(mean), "predict")
    rows = problem.present
    same(fit.residuals(X, y, absorb=keys)[rows], problem.shaped(e.residuals), "residuals")
    draws = np.random.default_rng(5).standard_normal(problem.Y.shape)
    same(fit.sample(X, rng=5, absorb=keys), problem.shaped(mean + draws * e.sigma), "sample")
    if problem.ways > 1:
        return
    if problem.cov != "classical":
        fit, e = problem.fit(gf.fit, absorb=keys), LeastSquares(problem.written)
    same(fit.f_statistic, problem.shaped(e.f_statistic), "f_statistic")
    variances = np.column_stack([((e.design @ cov) * e.design).sum(axis=1) for cov in e.covs])
    bounds = problem.shaped(e.bounds(mean, np.sqrt(variances), 0.95))
    same(fit.interval(X, kind="mean", absorb=keys, unseen="nan"), bounds, "interval")
    results.check_influence(fit.influence(X, y, absorb=keys, **problem.factors()), e, problem)


@swept(make=Panel, ways=(1,), targets=("vector",), block=(8,), width=(1, 2, 9), widest=9)
def noise_beside_effects(problem):
    fit, e = problem.fit(gf.fit, absorb=problem.keys), LeastSquares(problem.written)
    check = fit.check_noise(*problem.data(), absorb=problem.keys, **problem.factors())
    same(check.residuals, e.spread(e.residuals[:, 0] * np.sqrt(e.w)), "residuals")
    for name, value in results.noise_statistics(e, e.residuals[:, 0] * np.sqrt(e.w)).items():
        same(getattr(check, name) + 1, value + 1, name, 1e-6)


@swept(
    make=Panel,
    ways=(1, 3),
    width=(2, 7),
    widest=7,
    block=(8,),
    targets=("vector", 2),
    layout=tuple(FRAMES),
    dtype=("f8",),
)
def formula_with_effects(problem):
    series, frame = FRAMES[problem.layout]
    sides = {"y": problem.Y, "x": problem.X, "k": problem.keys}
    names = {side: [f"{side}{j}" for j in range(part.shape[1])] for side, part in sides.items()}
    columns = {
        n: c
        for side, part in sides.items()
        for n, c in zip(names[side], part.T.copy(), strict=True)
    }
    formula = "{} ~ {} | {}".format(*map(" + ".join, names.values()))
    data = frame({name: series(column) for name, column in columns.items()})
    fit, e = gf.fit_formula(formula, data, **problem.options()), LeastSquares(problem.written)
    check_slopes(fit, e, problem)
    same(fit.predict(data), problem.shaped(e.design @ e.params), "predict")


class Scattered(Problem):
    """Each row has some two entries, and the last column is dense, so that the entries are read."""

    parts = 4

    def __init__(self, **case):
        super().__init__(**case)
        p, rows = self.width, np.arange(self.n)
        kept = (rows[:, None] % p == np.arange(p)) | (self.rng.random(self.X.shape) < 1 / p)
        kept[:, -1] = True
        self.X = np.where(kept | np.isnan(self.X), np.where(self.X == 0, 1, self.X), 0)
        if self.kind == "aliased" and p > 2:
            self.X[:, 1] = np.where(np.isnan(self.X[:, 1]), np.nan, self.X[:, 0])


@swept(make=Scattered, layout=("sparse",), kind=("ordinary", "aliased"), block=(8, 64, 1024))
def sparse_columns(problem):
    (X, observed), e = problem.rows(), LeastSquares(problem)
    fit = problem.fit(gf.fit)
    results.check_fit(fit, e, problem)
    results.check_rows(fit, e, problem, X, observed)
    moments = gf.moments(*observed, **problem.options(without=("intercept",)))
    same(moments.fit(intercept=problem.intercept).params, fit.params, "moments")
    prior = problem.fit(gf.fit_map, alpha=3.0)
    mean = design(problem.X, problem.intercept) @ posterior(problem, 3.0).params
    same(prior.predict(X), problem.shaped(mean), "fit_map")
