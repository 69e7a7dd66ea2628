"""Many columns or many targets: the fit on hard data, its relatives, and predictions."""

from __future__ import annotations

import warnings
from functools import partial

import numpy as np

import gramfit as gf
import peers
from suite_doors import estimator_job
from timing import Job, Suite


def beside_a_fit(n: int, p: int, kind: str) -> Job:
    """The ratio is the time of an easy `fit` of the same shape over this job's."""
    easy_X, easy_y = peers.make_data(n, p)
    X, y, rng = easy_X.copy(), easy_y, np.random.default_rng(1)
    if kind == "an aliased column":
        X[:, -1] = X[:, 0] + X[:, 1]
    elif kind == "a weak column":
        X[:, p // 2] = X[:, 0] + 1e-6 * X[:, p // 2]
    elif kind == "R² near 1":
        y = X.sum(axis=1) + 1e-7 * rng.standard_normal(n)

    def fit(**options: str) -> gf.Fit:
        with warnings.catch_warnings(action="ignore", category=gf.RankWarning):
            return gf.fit(X, y, **options)

    def summary() -> gf.Fit:
        (robust := fit(cov="HC1")).summary()
        return robust

    def noise() -> gf.Fit:
        done.check_noise(X, y)
        return done

    def fitted(result: gf.Fit | gf.Moments) -> np.ndarray:
        return (result.fit() if isinstance(result, gf.Moments) else result).predict(X[:100])

    done, design = fit(), np.c_[np.ones(n), X]
    calls = {"moments": partial(gf.moments, X, y), "HC1 summary": summary, "check_noise": noise}
    return Job(
        calls.get(kind, fit),
        {"easy fit": lambda: partial(gf.fit, easy_X, easy_y)},
        answer=fitted,
        expected=design[:100] @ np.linalg.lstsq(design, y, 1e-13)[0],
        unchecked=("easy fit",),
    )


def targets_job(n: int, p: int, k: int, predict: bool) -> Job:
    rng = np.random.default_rng(0)
    X = rng.standard_normal((n, p))
    Y = 1 + X @ rng.standard_normal((p, k)) + rng.standard_normal((n, k))
    if not predict:
        peer = {"numpy": partial(peers.normal_equations, X, Y)}
        return Job(partial(gf.fit, X, Y), peer, answer=peers.params)
    fit = gf.fit(X, Y)
    intercept, slopes = fit.intercept, fit.coef.copy()
    return Job(partial(fit.predict, X), {"numpy": lambda: lambda: X @ slopes + intercept})


WIDE: Suite = {
    **{
        f"20,000 x 400, {kind}": partial(beside_a_fit, 20_000, 400, kind)
        for kind in ("an aliased column", "a weak column", "R² near 1", "moments")
    },
    **{
        f"{n:,} x {p:,}, HC1 summary": partial(beside_a_fit, n, p, "HC1 summary")
        for n, p in [(100_000, 100), (30_000, 400), (20_000, 1_000)]
    },
    "1,000,000 x 5, check_noise": partial(beside_a_fit, 1_000_000, 5, "check_noise"),
    **{
        f"{n:,} x {p:,}, {model}": partial(estimator_job, n, p, model)
        for n, p in [(100, 2_000), (1_000, 5_000), (300, 50_000)]
        for model in ("Ridge", "LinearRegression")
    },
    "5,000 x 200, 2,000 targets": partial(targets_job, 5_000, 200, 2_000, False),
    "5,000 x 200, 2,000 targets, predict": partial(targets_job, 5_000, 200, 2_000, True),
}
