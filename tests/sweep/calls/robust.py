"""Student's t and Laplace noise. Each answer is shown to be a maximum by its own conditions."""

import numpy as np
from scipy import special

import gramfit as gf
from sweep import results
from sweep.design import swept
from sweep.expected import LeastSquares, criteria
from sweep.results import same

ONE_TARGET = {"targets": ("vector",), "block": (8, 64, 256, 1024)}


def at_the_answer(found, problem):
    """The reference with these parameters, and their weighted residuals."""
    e = LeastSquares(problem)
    e.params, e.df_test = found.params[:, None] * ~e.aliased[:, None], np.inf
    return e, (e.Y - e.A @ e.params)[:, 0] * np.sqrt(e.w)


def check_robust(found, e, problem, log_densities, variance, noise_parameters):
    log_likelihood = e.c @ (log_densities + np.log(e.w) / 2)
    expected = [log_likelihood, *criteria(log_likelihood, e.rank + noise_parameters, e.nobs)]
    same([found.log_likelihood, found.aic, found.bic], expected, "the likelihood")
    e.scale_covariance(np.array([variance]))
    results.check_estimate(found, e, problem)
    results.check_rows(found, e, problem, *problem.rows())
    tail = -np.log(0.05) if np.isnan(found.df) else special.stdtrit(found.df, 0.975)
    noise = np.array([found.scale * tail / special.ndtri(0.975)])
    results.check_intervals(found, e, problem, problem.rows()[0], noise)
    results.check_frame(found, e, problem)
    results.check_summary(found, e, problem)


@swept(df=(None, 5.0), **ONE_TARGET)
def fit_student_t(problem):
    found = problem.fit(gf.fit_student_t, df=problem.df)
    e, residuals = at_the_answer(found, problem)
    df, z = found.df, residuals / found.scale
    assert df == (problem.df or df)
    # The derivatives in the parameters and in the scale vanish, in units of their deviations.
    pull = e.c * z * (df + 1) / (df + z**2)
    assert np.abs((pull * np.sqrt(e.w)) @ e.A @ e.root).max() < 1e-5
    assert abs(pull @ z - e.nobs) < 1e-5 * np.sqrt(e.nobs)
    constant = -special.betaln(df / 2, 0.5) - np.log(df * found.scale**2) / 2
    densities = constant - (df + 1) / 2 * np.log1p(z**2 / df)
    variance = found.scale**2 * (df + 3) / (df + 1)
    check_robust(found, e, problem, densities, variance, 1 if problem.df else 2)


@swept(**ONE_TARGET)
def fit_laplace(problem):
    found = problem.fit(gf.fit_laplace)
    e, residuals = at_the_answer(found, problem)
    scale = e.c @ np.abs(residuals) / e.nobs
    same([found.scale, found.df], [scale, np.nan], "scale and df")
    # The rows on the plane can balance the signs of the others, each pulling by at most 1.
    pulls = (e.A @ e.root).T * e.c * np.sqrt(e.w)
    on = np.abs(residuals) <= min(1e-6 * scale, np.sort(np.abs(residuals))[e.rank - 1])
    needed = pulls[:, ~on] @ np.sign(residuals[~on])
    shares = np.linalg.lstsq(pulls[:, on], needed)[0]
    assert np.abs(pulls[:, on] @ shares - needed).max() < 1e-8
    assert np.abs(shares).max(initial=0) <= 1 + 1e-6
    densities = -np.log(2 * scale) - np.abs(residuals) / scale
    check_robust(found, e, problem, densities, scale**2, 1)
