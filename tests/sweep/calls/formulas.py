"""The checks of the other calls, through `fit_formula`."""

import numpy as np
import pandas as pd

from sweep.calls import gaussian, many, moments, robust
from sweep.design import swept
from sweep.problems import FRAMES, FormulaProblem
from sweep.results import same

FORMULAS = {
    "make": FormulaProblem,
    "layout": tuple(FRAMES),
    "dtype": ("f8", "f4", "i4"),
    "logged": (False, True),
    "block": (8,),
    "over": (0, 1),
}
TOO_LARGE_TO_RAISE = [{"logged": True, "dtype": "f4"}]
# A formula's methods encode the frame, and then are those of a result that meets every width.
METHODS = FORMULAS | {"width": (2, 7), "widest": 7, "targets": ("vector", 2)}
METHODS["never"] = TOO_LARGE_TO_RAISE
RESPONSE = {"unseen": "nan", "scale": "response"}


def check_formula(problem, noise=None, **options):
    """`noise` is the log of the mean of the exponential of the noise."""
    result, frame = problem.result, problem.frame
    assert result.formula == problem.formula
    X, y = result.design(frame)
    rows = problem.present
    same(X[rows], problem.X[rows], "the design")
    same(pd.DataFrame(y)[rows], problem.Y[rows], "the response")
    mean = result.predict(frame, **options)
    mean = np.exp(mean + noise) if problem.logged else mean
    same(result.predict(frame, **options, **RESPONSE), mean, "the mean of the response")


def check_intervals(problem):
    bounds = problem.result.interval(problem.frame)
    bounds = np.exp(bounds) if problem.logged else bounds
    same(problem.result.interval(problem.frame, **RESPONSE), bounds, "the response's bounds")


@swept(
    targets=("vector", 2, 9),
    cov=("classical", "HC3", "cluster", "HAC"),
    never=gaussian.NEVER + TOO_LARGE_TO_RAISE,
    **FORMULAS,
)
def fit_formula(problem):
    gaussian.fit(problem)


@swept(cov=("classical",), **METHODS)
def formula_methods(problem):
    if problem.single:
        gaussian.check_noise(problem)
    gaussian.fit_methods(problem)
    check_formula(problem, problem.result.residual_std**2 / 2)
    check_intervals(problem)


@swept(alpha=("evidence", 3.0), **METHODS)
def formula_map(problem):
    moments.fit_map(problem)
    check_formula(problem, problem.result.sigma**2 / 2)
    check_intervals(problem)


@swept(df=(None, 5.0), **METHODS | {"targets": ("vector",), "logged": (False,), "never": ()})
def formula_student_t(problem):
    robust.fit_student_t(problem)
    check_formula(problem)
    check_intervals(problem)


@swept(**METHODS | {"targets": ("vector",), "kind": ("little noise",)})
def formula_laplace(problem):
    robust.fit_laplace(problem)
    check_formula(problem, -np.log(1 - problem.result.scale**2) if problem.logged else None)


@swept(order=("shuffled",), keys=("integers", "text"), parts=(1, 3), **METHODS)
def formula_groups(problem):
    many.fit_groups(problem)
    fits = problem.result
    noise = fits.residual_std[-1] ** 2 / 2
    check_formula(problem, noise, groups=np.full(problem.n, fits.keys[-1]))


@swept(
    parts=(1, 2),
    window=(False, True),
    min_rows=(False,),
    half_life=(False, True),
    keep_cov=(True,),
    timed=(False, True),
    **METHODS,
)
def formula_rolling(problem):
    many.fit_rolling(problem)
    check_formula(problem, problem.result.residual_std**2 / 2)
