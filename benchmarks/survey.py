"""Times calls on random shapes, layouts, types and conditioning, and lists the worst first."""

from __future__ import annotations

import sys
import warnings
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np

import gramfit as gf
import peers
import suite_choice
from suite_fit import residual_and_dot
from timing import OURS, Job, race

MOST_VALUES, MOST_PRODUCTS = 2e7, 2e10
"""They keep a job within a second or so."""
LAYOUTS = {"C": 4, "F": 3, "strided": 1, "pandas": 1.5, "Polars": 1.5}
DTYPES = {"float64": 7, "float32": 2, "int64": 1, "int8": 0.5}
EASY = ("easy", "correlated")
CONDITIONS = {"easy": 5, "offset": 1, "correlated": 1, "weak": 1, "aliased": 1, "close": 1}


class Draw(NamedTuple):
    call: str
    rows: int
    columns: int
    targets: int
    layout: str
    dtype: str
    condition: str
    seed: int

    def __str__(self) -> str:
        targets = f", {self.targets} targets" if self.targets > 1 else ""
        shape = f"{self.rows:,} x {self.columns:,}{targets}"
        return f"{self.call}, {shape}, {self.layout} {self.dtype}, {self.condition}"


class Data(NamedTuple):
    given: Any
    """X as the user holds it."""
    X: np.ndarray
    """The same values in float64."""
    y: np.ndarray
    rng: np.random.Generator

    def converted(self) -> np.ndarray:
        """What a peer has to do first, since float32 products would not give the answer."""
        return np.asarray(self.given, np.float64)


def make_data(draw: Draw) -> Data:
    rng, (n, p) = np.random.default_rng(draw.seed), (draw.rows, draw.columns)
    X = rng.standard_normal((n, p))
    a, b = rng.choice(p, 2, replace=p == 1)
    if draw.condition == "offset" and draw.dtype != "int8":
        X += 10 ** rng.uniform(0, 3, p)
    elif draw.condition == "correlated":
        X = np.exp((X + rng.standard_normal((n, 3)) @ rng.standard_normal((3, p))) / 4)
    elif draw.condition == "weak" and a != b:
        X[:, a] = X[:, b] + (1e-6 if draw.dtype == "float64" else 0.1) * X[:, a]
    elif draw.condition == "aliased":
        X[:, a] = X[:, b]
    X = (
        np.clip(10 * X, -127, 1e9 if "64" in draw.dtype else 127) if "int" in draw.dtype else X
    ).astype(draw.dtype)
    exact = X.astype(np.float64)
    noise = (1e-7 if draw.condition == "close" else 1) * rng.standard_normal((n, draw.targets))
    y = 1 + exact @ rng.standard_normal((p, draw.targets)) + exact[:, 0].std() * noise
    return Data(arranged(X, draw.layout), exact, y[:, 0] if draw.targets == 1 else y, rng)


def arranged(X: np.ndarray, layout: str) -> Any:
    if layout == "pandas":
        import pandas as pd

        return pd.DataFrame(X).add_prefix("x")
    if layout == "Polars":
        import polars as pl

        return pl.DataFrame({f"x{j}": column.copy() for j, column in enumerate(X.T)})
    return np.repeat(X, 2, axis=1)[:, ::2] if layout == "strided" else np.asarray(X, order=layout)


def least_squares(data: Data, weights: Any = None, alpha: float = 0) -> np.ndarray:
    """By a stable method, on centred columns."""
    X, y, root = data.X, data.y, np.sqrt(np.ones(len(data.y)) if weights is None else weights)
    means, level = np.average(X, 0, root**2), np.average(y, 0, root**2)
    left, values, right = np.linalg.svd((X - means) * root[:, None], full_matrices=False)
    kept = values > 1e-11 * values[0]
    gains = np.divide(values, values**2 + alpha, out=np.zeros_like(values), where=kept)
    slopes = right.T * gains @ (left.T * root @ (y - level))
    return np.concatenate([(level - means @ slopes)[None], slopes])


def fit_job(data: Data, weighted: bool = False) -> Job:
    """The peer is numpy's normal equations if they give 6 digits, and else its `lstsq`."""
    weights = data.rng.uniform(0.5, 2, len(data.y)) if weighted else None
    expected = least_squares(data, weights)
    aliased = np.linalg.matrix_rank(data.X[:4000] - data.X[0]) < data.X.shape[1]

    def normal() -> Any:
        if weighted:
            return peers.weighted_normal_equations(data.converted(), data.y, weights)
        return peers.normal_equations(data.converted(), data.y)()

    def lstsq() -> np.ndarray:
        root = np.sqrt(weights if weighted else np.ones(len(data.y)))
        design = np.column_stack([root, data.converted() * root[:, None]])
        return np.linalg.lstsq(design, (data.y.T * root).T, 1e-13)[0]

    def agrees() -> bool:
        return np.abs(peers.params(normal()) - expected).max() < 1e-6 * np.abs(expected).max()

    name, peer = ("numpy", normal) if not aliased and agrees() else ("lstsq", lstsq)
    return Job(
        lambda: gf.fit(data.given, data.y, weights=weights),
        {name: lambda: peer},
        answer=lambda fit: fitted(data, peers.params(fit)),
        expected=fitted(data, expected),
    )


def fitted(data: Data, params: np.ndarray) -> np.ndarray:
    """These are the same for any answer, even if columns are aliased."""
    return params[0] + data.X[:100] @ params[1:]


def robust_errors_job(data: Data) -> Job:
    def numpy() -> np.ndarray:
        X = data.converted()
        X = X - X.mean(axis=0)
        bread = np.linalg.inv(X.T @ X)
        scores = X * (data.y - data.y.mean() - X @ (bread @ (data.y @ X)))[:, None]
        variances = np.einsum("ij,ij->i", bread @ (scores.T @ scores), bread)
        return np.sqrt(variances * len(X) / (len(X) - X.shape[1] - 1))

    ours = partial(gf.fit, data.given, data.y, cov="HC1")
    return Job(lambda: ours().std_errors[1:], {"numpy": lambda: numpy}, tolerance=1e-4)


def predict_job(data: Data) -> Job:
    rows = max(2 * data.X.shape[1], 50)
    known = np.resize(data.X, (rows, data.X.shape[1]))
    known = known + data.X[:1000].std() * data.rng.standard_normal(known.shape)
    slopes = data.rng.standard_normal((known.shape[1], *data.y.shape[1:]))
    target = known @ slopes + known.std() * data.rng.standard_normal((rows, *data.y.shape[1:]))
    fit = gf.fit(known, target)
    intercept, slopes = fit.intercept, fit.coef.copy()
    peer = {"numpy": lambda: lambda: data.converted() @ slopes + intercept}
    return Job(lambda: fit.predict(data.given), peer)


def likelihood_job(data: Data) -> Job:
    params = np.linspace(-1, 1, data.X.shape[1] + 1)
    return Job(
        lambda: gf.log_likelihood(data.given, data.y, params, 1.5),
        {"numpy": lambda: lambda: residual_and_dot(data.converted(), data.y, params, 1.5)},
    )


def penalised_job(data: Data, call: str) -> Job:
    import gramfit.sklearn

    model = "Ridge" if call == "fit_map" else call
    estimator = getattr(gramfit.sklearn, model)

    ours = partial(gf.fit_map, alpha=1.0) if call == "fit_map" else lambda *a: estimator().fit(*a)
    return Job(
        lambda: ours(data.given, data.y),
        {"scikit-learn": partial(peers.scikit_learn, data.given, data.y, model)},
        answer=lambda fit: fitted(data, peers.params(fit)),
        expected=fitted(data, least_squares(data, alpha=model == "Ridge")),
        unchecked=("scikit-learn",),  # It drops weak columns, and keeps float32.
    )


def stack_job(data: Data) -> Job:
    n, p = data.X.shape
    rows = int(np.exp(data.rng.uniform(np.log(3 * p + 10), np.log(max(n / 2, 3 * p + 10)))))
    X = np.asarray(data.given)[: n // rows * rows].reshape(-1, rows, p)
    y = data.y[: n // rows * rows].reshape(-1, rows)
    return Job(lambda: gf.fit_many(X, y).params, {"numpy": lambda: partial(peers.stacked, X, y)})


def laplace_job(data: Data) -> Job:
    """The minimum need not be unique, so the answer is the sum of absolute residuals."""
    from statsmodels.regression.quantile_regression import QuantReg

    def statsmodels() -> np.ndarray:
        design = np.column_stack([np.ones(len(data.y)), data.converted()])
        return QuantReg(data.y, design).fit().params

    return Job(
        lambda: gf.fit_laplace(data.given, data.y).params,
        {"statsmodels": lambda: statsmodels},
        answer=lambda params: np.abs(data.y - params[0] - data.X @ params[1:]).sum(),
        tolerance=1e-3,
    )


def in_double(data: Data) -> Any:
    """scikit-learn would keep float32, and lose the digits that the answers are compared to."""
    return data.given if np.asarray(data.given).dtype != np.float32 else data.converted()


def targets_job(data: Data) -> Job:
    count = int(np.clip(MOST_VALUES / data.X.size, 2, 10 ** data.rng.uniform(0.5, 3)))
    return suite_choice.targets_job(
        data.given, data.y[:, None] + data.rng.normal(size=(len(data.y), count))
    )


def time_window_job(data: Data) -> Job:
    """The peer keeps running sums, and subtracts what has left."""
    (n, p), y = data.X.shape, data.y
    window, times = (
        data.rng.uniform(4 * p + 20, max(n / 2, 4 * p + 21)),
        data.rng.uniform(0.5, 1.5, n).cumsum(),
    )

    def numpy() -> np.ndarray:
        A = np.column_stack([np.ones(n), data.converted(), y])
        sums = np.concatenate(
            [np.zeros((1, p + 1, p + 2)), (A[:, :-1, None] * A[:, None]).cumsum(axis=0)]
        )
        firsts = np.searchsorted(times, times - window, "right")
        own = (sums[1:] - sums[firsts])[np.flatnonzero(firsts)]
        return np.linalg.solve(own[..., :-1], own[..., -1:])[-1, :, 0]

    ours = partial(gf.fit_rolling, data.given, y, times=times, window=window)
    return Job(lambda: ours().params[-1], {"numpy": lambda: numpy})


def anova_job(data: Data) -> Job:
    from statsmodels.api import OLS, add_constant

    def statsmodels() -> np.ndarray:
        fit = OLS(data.y, add_constant(data.converted())).fit()
        return np.array([fit.f_test(row).fvalue for row in np.eye(len(fit.params))[1:]])

    return Job(
        lambda: gf.fit(data.given, data.y).anova()["f_statistic"],
        {"statsmodels": lambda: statsmodels},
    )


class Kind(NamedTuple):
    share: float
    job: Callable[[Data], Job]
    least_rows: float = 1.5
    """For each column."""
    many_targets: bool = True
    conditions: tuple[str, ...] = tuple(CONDITIONS)
    passes: float = 1
    """About how often the peer reads the data."""
    columns: range = range(1, 10_001)


CALLS = {
    "fit": Kind(6, fit_job),
    "weighted fit": Kind(1, partial(fit_job, weighted=True)),
    "HC1 errors": Kind(1, robust_errors_job, 3, False, ("easy", "offset", "correlated")),
    "fit_many": Kind(1, stack_job, 6, False, EASY),
    "fit_laplace": Kind(0.5, laplace_job, 3, False, EASY, 200),
    "cross_validate": Kind(
        0.7, lambda d: suite_choice.folds_job(in_double(d), d.y), 3, False, EASY, 10
    ),
    "RidgeCV": Kind(
        0.7, lambda d: suite_choice.ridge_cv_job(in_double(d), d.y, (0.1, 1, 10)), 0, True, EASY, 5
    ),
    "select_columns": Kind(
        0.4,
        lambda d: suite_choice.stepwise_job(d.given, d.X, d.rng),
        40,
        False,
        ("easy",),
        100,
        range(2, 40),
    ),
    "fit_targets": Kind(0.5, targets_job, 4, False, EASY, 2),
    "time window": Kind(0.5, time_window_job, 40, False, EASY, 30, range(1, 30)),
    "anova": Kind(0.3, anova_job, 3, False, EASY, 10, range(1, 300)),
    "predict": Kind(2, predict_job, 0),
    "log_likelihood": Kind(2, likelihood_job, 0, False),
    **{
        call: Kind(1, partial(penalised_job, call=call), 0)
        for call in ("LinearRegression", "Ridge", "fit_map")
    },
}


def draw_from(rng: np.random.Generator) -> Draw:
    def pick(shares: dict[str, float]) -> str:
        return str(rng.choice(list(shares), p=np.divide([*shares.values()], sum(shares.values()))))

    call = pick({name: kind.share for name, kind in CALLS.items()})
    kind = CALLS[call]
    while True:
        n, p, k = (int(10 ** rng.uniform(*ends)) for ends in [(1.3, 7), (0, 4), (0.3, 3)])
        k = k if kind.many_targets and rng.random() < 0.2 else 1
        products = n * p * (min(n, p) + k) + (p**3 if call == "predict" else 0)
        if (
            p in kind.columns
            and kind.least_rows * p + 10 < n
            and n * (p + k) * kind.passes <= MOST_VALUES
            and products * kind.passes <= MOST_PRODUCTS
        ):
            condition = pick({name: CONDITIONS[name] for name in kind.conditions})
            return Draw(call, n, p, k, pick(LAYOUTS), pick(DTYPES), condition, rng.integers(2**31))


def measure(draw: Draw) -> tuple[float, float, str]:
    """The ratio, gramfit's time and the peer's name."""
    job = CALLS[draw.call].job(make_data(draw))
    (name,) = job.peers
    calls = {contender: job.contender(contender) for contender in (OURS, name)}
    job.check({contender: call() for contender, call in calls.items()})
    times = race(calls, 2)
    return times[name] / times[OURS], times[OURS], name


def survey(seed: int, count: int) -> dict[Draw, tuple[float, float, str]]:
    """The worst first."""
    rng, found = np.random.default_rng(seed), {}
    for _ in range(count):
        draw = draw_from(rng)
        with warnings.catch_warnings(action="ignore"):
            found[draw] = measure(draw)
        print(f"{found[draw][0]:.2f} {draw}", file=sys.stderr, flush=True)
    return dict(sorted(found.items(), key=lambda item: item[1]))
