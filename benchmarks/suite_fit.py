"""The whole `gf.fit` call on ordinary and on hard data, and the calls that only read rows."""

from __future__ import annotations

from functools import partial

import numpy as np

import gramfit as gf
import peers
from gramfit import reference
from timing import Job, Suite

SHAPES = [
    (100, 3),
    (1_000, 10),
    (300, 50),
    (10_000, 20),
    (5_000, 50),
    (5_000, 150),
    (100_000, 10),
    (5_000_000, 3),
    (2_000_000, 10),
    (1_000_000, 30),
    (500_000, 50),
    (200_000, 100),
    (100_000, 150),
    (50_000, 300),
    (50_000, 400),
    (600, 400),
    (20_000, 1_000),
    (1_500, 1_000),
    (6_000, 4_000),
]


def fit_job(n: int, p: int, order: str) -> Job:
    X, y = peers.make_data(n, p, order)
    return Job(
        lambda: gf.fit(X, y),
        {"numpy": partial(peers.normal_equations, X, y), "intelex": partial(peers.intelex, X, y)},
        {
            "lstsq": partial(peers.lstsq, X, y),
            "scikit-learn": partial(peers.scikit_learn, X, y),
            "statsmodels": partial(peers.statsmodels, X, y),
            "reference": lambda: partial(reference.fit, X, y),
        },
        answer=peers.params,
        arrays=(X, y),
        multiply_adds=n * (p + 1) * (p + 4) / 2,
    )


def likelihood_job(n: int, p: int, order: str) -> Job:
    X, y = peers.make_data(n, p, order)
    params = np.linspace(-1, 1, p + 1)
    return Job(
        lambda: gf.log_likelihood(X, y, params, 1.5),
        {"numpy": lambda: partial(residual_and_dot, X, y, params, 1.5)},
        {"reference": lambda: partial(reference.log_likelihood, X, y, params, 1.5)},
        arrays=(X, y),
    )


def predict_job(n: int, p: int, order: str) -> Job:
    X, y = peers.make_data(n, p, order)
    fit = gf.fit(X, y)
    intercept, slopes = fit.intercept, fit.coef
    peer = {"numpy": lambda: lambda: X @ slopes + intercept}
    return Job(lambda: fit.predict(X), peer, arrays=(X,))


def residual_and_dot(X: np.ndarray, y: np.ndarray, params: np.ndarray, sigma: float) -> float:
    residuals = y - X @ params[1:] - params[0]
    return -len(y) / 2 * np.log(2 * np.pi * sigma**2) - residuals @ residuals / (2 * sigma**2)


def hard_job(n: int, p: int, kind: str) -> Job:
    """Beside an easy fit of the same shape, and numpy, whose answer is not checked here."""
    easy_X, easy_y = peers.make_data(n, p)
    rng = np.random.default_rng(1)
    X = easy_X.copy()
    if kind == "collinear":
        X[:, -1] = X[:, 0] + 1e-6 * X[:, -1]
    elif kind == "correlated":  # Skewed, positive, in mixed units, and driven by a few factors.
        X = np.exp((X + rng.standard_normal((n, 3)) @ rng.standard_normal((3, p))) / 4)
    y = X.sum(axis=1) + 1e-7 * rng.standard_normal(n) if kind == "exact" else peers.response(X, rng)
    if kind == "correlated":
        X *= 10.0 ** rng.integers(-2, 5, p)
    return Job(
        lambda: gf.fit(X, y),
        {"numpy": lambda: np.errstate(invalid="ignore")(peers.normal_equations(X, y))},
        {"easy fit": lambda: lambda: gf.fit(easy_X, easy_y)},
        answer=peers.params,
        expected=np.linalg.lstsq(np.column_stack([np.ones(n), X]), y, rcond=1e-15)[0],
        unchecked=("numpy", "easy fit"),
        tolerance=1e-5,
        note="extended" if gf.fit(X, y).extended else "plain",
    )


def fit_suite(shapes: list[tuple[int, int]]) -> Suite:
    return {f"{n:,} x {p:,} {o}": partial(fit_job, n, p, o) for n, p in shapes for o in "CF"}


FIT = fit_suite(SHAPES)
ROWS: Suite = {
    f"{name}, {n:,} x {p:,} {order}": partial(job, n, p, order)
    for name, job in [("log_likelihood", likelihood_job), ("predict", predict_job)]
    for n, p in [(100, 5), (10_000, 10), (1_000_000, 5), (300_000, 100), (10_000, 2_000)]
    for order in "CF"
}
HARD: Suite = {
    f"{n:,} x {p} {kind}": partial(hard_job, n, p, kind)
    for n, p in [(1_000, 10), (10_000, 20), (2_000_000, 10), (500_000, 50), (200_000, 100)]
    for kind in ("collinear", "exact", "correlated")
}
