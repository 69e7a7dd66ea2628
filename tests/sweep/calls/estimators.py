"""The scikit-learn estimators."""

import numpy as np
from scipy import linalg
from sklearn import linear_model, metrics

import gramfit.sklearn
from samples import non_negative
from sweep.design import SHARED, swept
from sweep.results import same

ESTIMATORS = {
    "weights": (None,),
    "missing": ("raise",),
    "gaps": (False,),
    "block": (8, 64, 256),
    "layout": (*(name for name in SHARED["layout"] if name != "pyarrow"), "sparse"),
    "in_parts": (False, True),
    "idle_options": (False, True),
}


def learn(name, problem, options, idle):
    """`idle` are the options that must change nothing."""
    model = getattr(gramfit.sklearn, name)
    idle = {k: v for k, v in idle.items() if problem.idle_options and k in model().get_params()}
    model = model(fit_intercept=problem.intercept, **options, **idle)
    if not problem.in_parts:
        return model.fit(*problem.data(), sample_weight=problem.factors()["counts"])
    for rows in (slice(problem.n // 2), slice(problem.n // 2, None)):
        model.partial_fit(*problem.data(rows), sample_weight=problem.factors(rows)["counts"])
    return model


def check_score(model, problem, predictions):
    expected = metrics.r2_score(problem.Y, predictions, sample_weight=problem.c)
    score = model.score(*problem.data(), sample_weight=problem.factors()["counts"])
    same(1 - score, 1 - expected, "the unexplained share", 1e-6)


def check_penalised(model, problem, alphas):
    """Against the shortest least-squares solution, with rows added for the penalty."""
    means = [problem.intercept * np.average(a, 0, problem.c) for a in (problem.X, problem.Y)]
    X, Y = (
        (a - mean) * np.sqrt(problem.c)[:, None]
        for a, mean in zip((problem.X, problem.Y), means, strict=True)
    )
    Q, R = np.linalg.qr(X)
    slopes = []
    for y, alpha in zip((Q.T @ Y).T, np.broadcast_to(alphas, Y.shape[1]), strict=True):
        A, b = np.vstack([R, np.sqrt(alpha) * np.eye(len(R))]), np.r_[y, 0 * y]
        if problem.positive:
            slopes.append(non_negative(A, b))
        else:
            slopes.append(linalg.lstsq(A, b, cond=1e-12, lapack_driver="gelsy")[0])
    slopes = np.array(slopes)
    # Equal columns may share a positive slope in any way.
    if not (problem.positive and problem.kind == "aliased" and not np.any(alphas)):
        same(np.atleast_2d(model.coef_), slopes, "coef_", 1e-7)
    predictions = (problem.X - means[0]) @ slopes.T + means[1]
    same(model.predict(problem.data()[0]).reshape(problem.n, -1), predictions, "predict")
    check_score(model, problem, predictions)
    return R


@swept(positive=(False, True), **ESTIMATORS)
def linear_regression(problem):
    options = {"positive": problem.positive, "n_jobs": problem.threads}
    model = learn("LinearRegression", problem, options, {"copy_X": False, "tol": 0.1})
    values = np.linalg.svd(check_penalised(model, problem, 0), compute_uv=False)
    same(model.singular_**2, values**2, "singular_")
    assert model.rank_ == np.sum(values > 1e-12 * values[0])


@swept(positive=(False, True), alpha=("one", "each"), threads=(None,), **ESTIMATORS)
def ridge(problem):
    alpha = 30.0 if problem.alpha == "one" else problem.rng.choice([20.0, 900], problem.Y.shape[1])
    idle = {"copy_X": False, "max_iter": 1, "tol": 0.1, "solver": "lbfgs", "random_state": 1}
    model = learn("Ridge", problem, {"alpha": alpha, "positive": problem.positive}, idle)
    check_penalised(model, problem, alpha)


@swept(targets=("vector",), threads=(None,), priors=(False, True), **ESTIMATORS)
def bayesian_ridge(problem):
    options = {"compute_score": True}
    if problem.priors:
        options |= {"alpha_1": 0.1, "alpha_2": 0.2, "lambda_1": 0.3, "lambda_2": 0.4}
        options |= {"alpha_init": 2.0, "lambda_init": 3.0, "max_iter": 4, "tol": 1e-5}
    model = learn("BayesianRidge", problem, options, {"copy_X": False, "verbose": True})
    theirs = linear_model.BayesianRidge(fit_intercept=problem.intercept, **options)
    theirs.fit(problem.X, problem.Y[:, 0], problem.c if problem.counts else None)
    for name in ("coef_", "alpha_", "lambda_", "sigma_", "n_iter_"):
        same(getattr(model, name), getattr(theirs, name), name, 1e-6)
    found = model.predict(problem.data()[0], return_std=True)
    same(found[0], theirs.predict(problem.X), "predict", 1e-6)
    check_score(model, problem, theirs.predict(problem.X))
    centred = problem.X - theirs.X_offset_
    variances = ((centred @ theirs.sigma_) * centred).sum(axis=1) + 1 / theirs.alpha_
    same(found[1], np.sqrt(variances), "the predictive deviation", 1e-6)


@swept(
    cv=(None, 3),
    threads=(None,),
    positive=(False,),
    **ESTIMATORS | {"in_parts": (False,), "parts": (2,)},
)
def ridge_cv(problem):
    options = {"alphas": (3.0, 300.0, 3e4), "cv": problem.cv}
    if problem.idle_options and problem.cv is None:
        options |= {"store_cv_results": True, "gcv_mode": "svd"}
        options |= {"alpha_per_target": problem.Y.shape[1] > 1, "scoring": "neg_mean_squared_error"}
    model = learn("RidgeCV", problem, options, {})
    # scikit-learn predicts NaN for a row of weight 0.
    theirs = linear_model.RidgeCV(fit_intercept=problem.intercept, **options)
    theirs.fit(problem.X, problem.shaped(problem.Y), np.maximum(problem.c, 1e-13))
    same(model.best_score_, theirs.best_score_, "best_score_", 1e-6)
    check_penalised(model, problem, model.alpha_)
