"""`moments` and all that is made from them: streams, Dask and the prior."""

import dask
import dask.array as da
import dask.dataframe as dd
import numpy as np

import gramfit as gf
import gramfit.dask
from sweep import results
from sweep.design import swept
from sweep.expected import LeastSquares, derivatives, posterior, relative_evidence
from sweep.results import same


def pieces(problem):
    """Three ranges of rows, of which one may be empty."""
    a, b = np.sort(problem.rng.integers(problem.n, size=2))
    return slice(a), slice(a, b), slice(b, None)


def moments_of(problem, rows=slice(None)):
    return gf.moments(*problem.data(rows), **problem.options(rows, without=["intercept"]))


def selection(problem):
    """The options of a fit of moments, the columns that they choose, and the parameters' names."""
    options = {"intercept": problem.intercept, "threads": problem.threads}
    if not problem.select:
        return options, slice(None), problem.names()
    columns = problem.rng.permutation(problem.width)[: problem.width * 3 // 4 + 1].tolist()
    names = ("intercept",) * problem.intercept + tuple(f"x{j}" for j in columns)
    return options | {"columns": columns}, columns, names


@swept(select=(False, True))
def moments(problem):
    first, *rest = (moments_of(problem, rows) for rows in pieces(problem))
    total = gf.Moments.from_bytes((first + sum(rest)).to_bytes())
    options, columns, names = selection(problem)
    e = LeastSquares(problem, columns=columns)
    results.check_fit(total.fit(**options), e, problem, names)
    same([total.nobs, total.dropped], [e.nobs, problem.dropped.sum()], "nobs and dropped")
    same(total.decayed(0.5).fit(**options).rss, problem.shaped(e.rss / 2), "decayed")
    assert total.names == problem.names()[e.lead :]


@swept(in_log=(False, True), batch=(False, True), layout=("C",), block=(8,), dtype=("f8",))
def likelihood_of_moments(problem):
    total, e = moments_of(problem), LeastSquares(problem)
    points = [
        (e.params * problem.rng.uniform(0.5, 1.5, e.params.shape), e.sigma * factor)
        for factor in (1.5, 0.7, 2)[: 3 if problem.batch else 1]
    ]

    def stack(values):
        return problem.shaped(np.stack(values) if problem.batch else values[0])[()]

    params, sigma = map(stack, zip(*points, strict=True))
    scale = {"log_sigma": np.log(sigma)} if problem.in_log else {"sigma": sigma}
    expected = zip(*(derivatives(e, *point, problem.in_log) for point in points), strict=True)
    for name, values in zip(("log_likelihood", "gradient", "hessian"), expected, strict=True):
        found = getattr(total, name)(params, **scale, intercept=problem.intercept)
        same(found, stack(values), name)


@swept(counts=(None,), block=(8, 64, 256))
def fit_stream(problem):
    chunks = (
        (*problem.data(rows), problem.factors(rows)["weights"])[: 3 if problem.weights else 2]
        for rows in pieces(problem)
    )
    found = gf.fit_stream(chunks, **problem.options(without=["weights", "counts"]))
    results.check_fit(found, LeastSquares(problem), problem)


def check_posterior(found, problem, names=None, **which):
    e = posterior(problem, found.alpha, **which)
    if problem.alpha == "evidence":
        alphas = np.r_[found.alpha, 1.01 * found.alpha, found.alpha / 1.01, np.logspace(-3, 9, 25)]
        best, *others = relative_evidence(e, alphas)
        assert best >= max(others) - 1e-3
    else:
        assert found.alpha == problem.alpha
    results.check_estimate(found, e, problem, names)
    for name in ("sigma", "log_evidence", "rss"):
        same(getattr(found, name), problem.shaped(getattr(e, name)), name)
    same(found.effective_params + 1, e.effective_params + 1, "effective_params")
    return e


@swept(alpha=("evidence", 3.0, 1e5), block=(8, 64, 256))
def fit_map(problem):
    X, observed = problem.rows()
    found = problem.fit(gf.fit_map, alpha=problem.alpha)
    e = check_posterior(found, problem)
    results.check_rows(found, e, problem, X, observed)
    results.check_intervals(found, e, problem, X, e.sigma)
    results.check_frame(found, e, problem)
    results.check_summary(found, e, problem)


@swept(alpha=("evidence", 40.0), select=(False, True), layout=("C",), block=(8,), dtype=("f8",))
def fit_map_of_moments(problem):
    options, columns, names = selection(problem)
    found = moments_of(problem).fit_map(problem.alpha, **options)
    check_posterior(found, problem, names, columns=columns)


def check_dask(problem, lazy):
    options = problem.options(without=["threads", "intercept"])
    options |= {name: lazy(value) for name, value in problem.factors().items() if value is not None}
    X, y = map(lazy, problem.data())
    with dask.config.set(scheduler="synchronous"):
        if problem.call == "fit":
            found = gramfit.dask.fit(X, y, **options, intercept=problem.intercept)
        else:
            found = gramfit.dask.moments(X, y, **options).fit(intercept=problem.intercept)
    results.check_fit(found, LeastSquares(problem), problem)


DASK = {"call": ("fit", "moments"), "threads": (None,), "block": (8,), "over": (0, 1)}


@swept(targets=("vector", 1, 9), layout=("C", "F"), dtype=("f8", "f4", "i8"), **DASK)
def dask_arrays(problem):
    def lazy(values):
        rows = problem.rng.integers(problem.n // 3, problem.n)
        return da.from_array(values, chunks=(rows, 50)[: values.ndim])

    check_dask(problem, lazy)


# Dask takes long to plan for each column, and hands the core what `dask_arrays` does.
@swept(width=(1, 7), widest=7, layout=("pandas",), dtype=("f8",), targets=("vector", 2), **DASK)
def dask_frames(problem):
    check_dask(problem, lambda values: dd.from_pandas(values, npartitions=2))
