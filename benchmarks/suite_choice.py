"""Cross-validation, selection, windows of time and fits by target."""

from __future__ import annotations

from functools import partial
from typing import Any

import numpy as np

import gramfit as gf
import peers
from timing import Call, Job, Suite

ALPHAS = np.logspace(-3, 5, 50)


def cross_val_score(X: Any, y: Any, folds: np.ndarray) -> Call:
    from sklearn import linear_model, model_selection

    options = {"cv": model_selection.PredefinedSplit(folds), "scoring": "neg_mean_squared_error"}
    return lambda: (
        -model_selection.cross_val_score(linear_model.LinearRegression(), X, y, **options)
    )


def folds_job(X: Any, y: Any) -> Job:
    ours = partial(gf.cross_validate, X, y)
    return Job(
        lambda: ours().fold_mse, {"scikit-learn": partial(cross_val_score, X, y, ours().folds)}
    )


def penalties_job() -> Job:
    ours = partial(gf.cross_validate, *peers.make_data(500_000, 30))
    return Job(lambda: ours(alpha=ALPHAS).mse[0], {"one penalty": lambda: lambda: ours().mse})


def ridge_cv_job(X: Any, y: Any, alphas: Any = ALPHAS) -> Job:
    from sklearn import linear_model

    from gramfit.sklearn import RidgeCV

    return Job(
        lambda: RidgeCV(alphas).fit(X, y),
        {"scikit-learn": lambda: lambda: linear_model.RidgeCV(alphas).fit(X, y)},
        answer=lambda model: model.best_score_,
    )


def stepwise_job(X: Any, values: np.ndarray, rng: np.random.Generator) -> Job:
    """Five columns matter. The peer stops at those, and gramfit goes on until no step helps."""
    from sklearn import feature_selection, linear_model

    count = min(5, values.shape[1] - 1)
    y = values[:, :count] @ np.linspace(2, 1, count) + 0.1 * values.std() * rng.normal(
        size=len(values)
    )
    selector = feature_selection.SequentialFeatureSelector(
        linear_model.LinearRegression(), n_features_to_select=count
    )

    def ours() -> list[int]:
        path = gf.select_columns(X, y, by="cv", folds=5).path
        return sorted(int(step.term[1:]) + 1 for step in path[1 : count + 1])

    return Job(ours, {"scikit-learn": lambda: lambda: selector.fit(X, y).get_support(True) + 1})


def wide_stepwise_job() -> Job:
    X = peers.make_data(50_000, 40)[0]
    return stepwise_job(X, X, np.random.default_rng(1))


def best_subset_job() -> Job:
    """Every slope is near the threshold, which is the hard case. No peer finishes."""
    rng, places = np.random.default_rng(0), np.arange(30)
    X = rng.normal(size=(1000, 30)) @ np.linalg.cholesky(0.7 ** abs(places - places[:, None])).T
    y = X @ rng.choice([-0.12, 0.12], 30) + rng.normal(size=1000)
    ours = partial(gf.select_columns, X, y, method="best")
    chosen = np.c_[np.ones(1000), X[:, ours().columns]]
    rss = np.linalg.lstsq(chosen, y)[1][0]
    bic = 1000 * (np.log(2 * np.pi * rss / 1000) + 1) + np.log(1000) * (chosen.shape[1] + 1)
    return Job(lambda: ours().path[-1].score, {}, expected=bic)


def time_window_job(X: Any, y: Any, window: int) -> Job:
    times = np.random.default_rng(1).exponential(size=len(y)).cumsum()
    last = times > times[-1] - window
    return Job(
        lambda: gf.fit_rolling(X, y, times=times, window=window).params[-1],
        {"window of rows": lambda: lambda: gf.fit_rolling(X, y, window=window).params[-1]},
        expected=peers.lstsq(np.asarray(X, np.float64)[last], y[last])(),
        unchecked=("window of rows",),
    )


def targets_job(X: Any, Y: np.ndarray) -> Job:
    Y[np.random.default_rng(1).random(Y.shape) < 0.02] = np.nan

    def numpy() -> np.ndarray:
        design, found = np.column_stack([np.ones(len(Y)), np.asarray(X, np.float64)]), []
        for y in Y.T:
            rows = design[present := ~np.isnan(y)]
            found.append(np.linalg.solve(rows.T @ rows, y[present] @ rows))
        return np.array(found)

    return Job(lambda: gf.fit_targets(X, Y).params, {"numpy": lambda: numpy})


def assets_job(order: str) -> Job:
    return targets_job(peers.make_data(2500, 5)[0], peers.make_data(2500, 3000, order, 1)[0])


CHOICE: Suite = {
    "10 folds, 500,000 x 30": lambda: folds_job(*peers.make_data(500_000, 30)),
    "the same with 50 penalties": penalties_job,
    "RidgeCV, 50 penalties, 500,000 x 30": lambda: ridge_cv_job(*peers.make_data(500_000, 30)),
    "stepwise by 5 folds, 50,000 x 40": wide_stepwise_job,
    "best subset of 30 correlated columns": best_subset_job,
    **{
        f"window of time, 1,000,000 x 5, {w:,} rows": lambda w=w: time_window_job(
            *peers.make_data(1_000_000, 5), w
        )
        for w in (250, 100_000)
    },
    **{f"fit_targets, 2,500 x 5, 3,000 targets {o}": partial(assets_job, o) for o in "CF"},
}
