"""Inference, the prior and the robust fits."""

from __future__ import annotations

import contextlib
import warnings
from functools import partial

import numpy as np

import gramfit as gf
import peers
from suite_fit import residual_and_dot
from timing import Call, Job, Suite


def moments_job() -> Job:
    X, y = peers.make_data(1_000_000, 5)
    moments, params = gf.moments(X, y), np.linspace(-1, 1, 6)
    return Job(
        lambda: moments.log_likelihood(params, 1.5),
        {"numpy": lambda: partial(residual_and_dot, X, y, params, 1.5)},
    )


def sandwich_job(cov: str) -> Job:
    X, y = peers.make_data(1_000_000, 5)
    clusters = np.random.default_rng(1).integers(1000, size=len(y))
    ours = {"cluster": {"clusters": clusters}, "HAC": {"lags": 10}}.get(cov, {})
    theirs = {"cluster": {"groups": clusters}, "HAC": {"maxlags": 10}}.get(cov)

    def statsmodels() -> Call:
        call = peers.statsmodels(X, y, cov_type=cov, cov_kwds=theirs)
        return lambda: call().bse

    return Job(lambda: gf.fit(X, y, cov=cov, **ours).std_errors, {"statsmodels": statsmodels})


def prior_job() -> Job:
    X, y = peers.make_data(1_000_000, 5)
    peer = partial(peers.scikit_learn, X, y, "BayesianRidge")
    return Job(lambda: gf.fit_map(X, y), {"scikit-learn": peer}, answer=peers.params)


def robust_job(law: str) -> Job:
    X, y = peers.make_data(100_000, 5)
    y += 2 * np.random.default_rng(1).standard_t(3, len(y))
    design = np.column_stack([np.ones(len(y)), X])

    def statsmodels() -> Call:
        from statsmodels.miscmodels.tmodel import TLinearModel
        from statsmodels.regression.quantile_regression import QuantReg

        warnings.filterwarnings("ignore", module="statsmodels")
        if law == "laplace":
            return lambda: QuantReg(y, design).fit().params
        quiet = contextlib.redirect_stdout(None)  # It prints as it starts.

        def student_t() -> np.ndarray:
            with quiet:
                return TLinearModel(y, design).fit(method="bfgs", disp=False).params[:6]

        return student_t

    fit = getattr(gf, f"fit_{law}")
    return Job(lambda: fit(X, y).params, {"statsmodels": statsmodels}, tolerance=1e-3)


MODELS: Suite = {
    "Moments.log_likelihood, 1,000,000 x 5": moments_job,
    **{
        f"{cov} errors, 1,000,000 x 5": partial(sandwich_job, cov)
        for cov in ("HC3", "cluster", "HAC")
    },
    "fit_map, 1,000,000 x 5": prior_job,
    **{f"fit_{law}, 100,000 x 5": partial(robust_job, law) for law in ("student_t", "laplace")},
}
