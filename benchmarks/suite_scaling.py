"""Groups, windows, streams and Dask. Each job returns its slopes."""

from __future__ import annotations

from functools import partial
from typing import Any

import numpy as np

import gramfit as gf
import peers
from timing import Call, Job, Suite

NAMES = [f"x{j}" for j in range(5)]


def _frame(X: np.ndarray, y: np.ndarray, **more: Any) -> Any:
    import polars as pl

    return pl.DataFrame(dict(zip(NAMES, X.T, strict=True)) | {"y": y} | more)


def _slopes(result: Any) -> np.ndarray:
    """From gramfit's array, or from a Polars frame with a list or a struct of coefficients."""
    if isinstance(result, np.ndarray):
        return result[-1000:, 1:]
    ordered = result.sort("key") if "key" in result.columns else result
    rows = ordered["fit"].tail(1000).to_list()
    return np.array([list(row.values()) if isinstance(row, dict) else row for row in rows])[:, :5]


def groups_job(kind: str) -> Job:
    X, y = peers.make_data(1_000_000, 5)
    keys = np.repeat(np.arange(10_000), 100)
    if kind != "sorted":
        keys = np.random.default_rng(1).permutation(keys)

    def polars_ds() -> Call:
        import polars_ds

        frame, fit = _frame(X, y, key=keys), polars_ds.lin_reg(*NAMES, target="y", add_bias=True)
        return lambda: frame.group_by("key").agg(fit=fit)

    def polars_ols() -> Call:
        import polars as pl
        import polars_ols  # noqa: F401

        frame = _frame(X, y, key=keys)
        fit = pl.col("y").least_squares.ols(*NAMES, add_intercept=True, mode="coefficients")
        return lambda: frame.group_by("key").agg(fit=fit)

    rivals = {"polars-ds": polars_ds, "polars-ols": polars_ols}
    return Job(lambda: gf.fit_groups(X, y, keys).params, rivals, answer=_slopes)


def stack_job() -> Job:
    X, y = peers.make_data(1_000_000, 5)
    X, y = X.reshape(10_000, 100, 5), y.reshape(10_000, 100)
    return Job(lambda: gf.fit_many(X, y).params, {"numpy": lambda: partial(peers.stacked, X, y)})


def rolling_job(window: int) -> Job:
    X, y = peers.make_data(1_000_000, 5)

    def polars_ds() -> Call:
        import polars_ds

        frame = _frame(X, y)
        fit = polars_ds.rolling_lin_reg(*NAMES, target="y", window_size=window, add_bias=True)
        return lambda: frame.select(fit=fit.struct.field("coeffs"))

    def polars_ols() -> Call:
        import polars as pl
        import polars_ols  # noqa: F401

        frame = _frame(X, y)
        fit = pl.col("y").least_squares.rolling_ols(
            *NAMES, window_size=window, add_intercept=True, mode="coefficients"
        )
        return lambda: frame.select(fit=fit)

    rivals = {"polars-ds": polars_ds, "polars-ols": polars_ols}
    return Job(lambda: gf.fit_rolling(X, y, window=window).params, rivals, answer=_slopes)


def stream_job() -> Job:
    chunks = [peers.make_data(100_000, 10, seed=seed) for seed in range(20)] * 50

    def numpy() -> np.ndarray:
        gram, right = 0, 0
        for X, y in chunks:
            gram, right = gram + X.T @ X, right + y @ X
        return np.linalg.solve(gram, right)

    return Job(lambda: gf.fit_stream(chunks, intercept=False).params, {"numpy": lambda: numpy})


def dask_job() -> Job:
    import dask.array as da

    import gramfit.dask

    X, y = peers.make_data(20_000_000, 10)
    X, y = (
        da.from_array(a, chunks=(1_000_000, *a.shape[1:]), name=False).persist() for a in (X, y)
    )
    return Job(
        lambda: gramfit.dask.fit(X, y, intercept=False).params,
        {"dask lstsq": lambda: lambda: da.linalg.lstsq(X, y)[0].compute()},
    )


SCALING: Suite = {
    **{f"10,000 groups x 100 x 5, {k}": partial(groups_job, k) for k in ("sorted", "shuffled")},
    "10,000 x 100 x 5, stacked": stack_job,
    **{f"rolling 1,000,000 x 5, window {w:,}": partial(rolling_job, w) for w in (250, 100_000)},
    "stream 100,000,000 x 10": stream_job,
    "Dask 20,000,000 x 10": dask_job,
}
