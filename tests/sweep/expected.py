"""The right answers, from the textbook by Householder QR. Nothing here calls gramfit.

What differs by target has the targets as its last axis.
"""

from functools import cached_property

import numpy as np
from scipy import linalg, special


def design(X, intercept):
    return np.column_stack([np.ones(len(X)), X]) if intercept else X


class LeastSquares:
    """The fit of a problem's rows that are present, with a penalty of `alpha` on the slopes."""

    def __init__(self, problem, rows=True, *, columns=slice(None), fade=1.0, alpha=0.0):
        self.rows = rows = problem.present & rows
        self.lead = lead = int(problem.intercept)
        self.design = design(problem.X[:, columns], lead)
        self.A, self.Y = self.design[rows], problem.Y[rows]
        self.w, self.c = problem.w[rows], (problem.c * fade)[rows]
        self.v, self.size = self.w * self.c, self.A.shape[1]

        stacked = np.column_stack([self.A, self.Y]) * np.sqrt(self.v)[:, None]
        if alpha:
            stacked = np.vstack([stacked, np.eye(self.size, stacked.shape[1])[lead:] * alpha**0.5])
        R = np.linalg.qr(stacked, "r")
        self.aliased = np.zeros(self.size, bool)
        while True:
            self.kept = np.flatnonzero(~self.aliased)
            self.rank = rank = len(self.kept)
            lost = np.abs(R.diagonal()[:rank]) <= 1e-12 * np.linalg.norm(R[:, :rank], axis=0)
            if not lost.any():
                break
            self.aliased[self.kept[lost.argmax()]] = True
            R = np.linalg.qr(np.delete(R, lost.argmax(), axis=1), "r")
        self.R = R[:rank, :rank]
        # A square root of the inverse of A'VA, with rows of 0 for the aliased columns.
        self.root = np.zeros((self.size, rank))
        self.root[self.kept] = linalg.lapack.dtrtri(self.R)[0]
        self.params = self.root @ R[:rank, rank:]
        # Margins are measured against the columns' own norms, which the penalty is no part of.
        norms = np.sqrt((self.R[lead:, lead:] ** 2).sum(axis=0) - alpha)
        self.condition = (norms @ np.abs(self.root[self.kept][lead:, lead:])).max(initial=1)

        self.residuals = self.Y - self.A @ self.params
        self.nobs, self.rss = self.c.sum(), self.v @ self.residuals**2
        self.df_resid = self.df_test = self.nobs - rank
        self.df_model = rank - lead
        self.sigma = np.sqrt(self.rss / self.nobs)
        self.residual_std = np.sqrt(self.rss / self.df_resid)
        self.log_likelihood = self.c @ log_densities(self.residuals, self.w, self.sigma)
        self.aic, self.bic = criteria(self.log_likelihood, rank + 1, self.nobs)
        total = self.v @ (self.Y - lead * np.average(self.Y, 0, self.v)) ** 2
        self.r2 = 1 - self.rss / total
        self.adj_r2 = 1 - (1 - self.r2) * (self.nobs - lead) / self.df_resid
        self.f_statistic = (total - self.rss) / (self.df_model or np.nan) / self.residual_std**2
        self.scale_covariance(self.residual_std**2)

    def scale_covariance(self, variances):
        self.covs = np.multiply.outer(variances, self.root @ self.root.T)

    def use_sandwich(self, cov, clusters=None, lags=None):
        n, influence = self.nobs, self.A @ self.root @ self.root.T
        factor = {"HC1": n / self.df_resid}.get(cov, 1)
        power = {"HC2": 0.5, "HC3": 1}.get(cov)
        terms = (
            self.residuals * (self.w / (1 - self.leverage) ** power if power else self.w)[:, None]
        )
        if cov == "cluster":
            keys, numbers = np.unique(clusters[self.rows], return_inverse=True)
            self.df_test = len(keys) - 1
            factor = len(keys) / self.df_test * (n - 1) / self.df_resid
        for t, term in enumerate(terms.T):
            if cov == "cluster":
                scores = np.zeros((len(keys), self.size))
                np.add.at(scores, numbers, influence * (term * self.c)[:, None])
            else:
                scores = influence * (term * np.sqrt(self.c))[:, None]
            near = scores.copy()
            for lag in range(1, (lags or 0) + 1):
                near[lag:] += (1 - lag / (lags + 1)) * scores[:-lag]
                near[:-lag] += (1 - lag / (lags + 1)) * scores[lag:]
            self.covs[t] = factor * scores.T @ near
        self.f_statistic = self.wald(np.eye(self.size)[self.kept[self.lead :]], 0)

    def wald(self, R, r):
        gaps = (R @ self.params).T - r
        solved = np.linalg.solve(R @ self.covs @ R.T, gaps[..., None])[..., 0]
        return (gaps * solved).sum(axis=1) / len(R)

    @cached_property
    def leverage(self):
        """Of one copy of each row."""
        return self.w * ((self.A @ self.root) ** 2).sum(axis=1)

    @property
    def cov(self):
        gaps = np.where(self.aliased, np.nan, 0)
        return np.moveaxis(self.covs + gaps + gaps[:, None], 0, -1)

    @property
    def std_errors(self):
        variances = self.covs.diagonal(axis1=1, axis2=2).T
        return np.sqrt(np.where(self.aliased[:, None], np.nan, variances))

    @property
    def t_values(self):
        return self.params / self.std_errors

    @property
    def p_values(self):
        return 2 * special.stdtr(self.df_test, -np.abs(self.t_values))

    @property
    def f_p_value(self):
        return special.fdtrc(self.df_model, self.df_test, self.f_statistic)

    def bounds(self, centre, errors, level):
        tail = (1 + level) / 2
        reach = (
            special.ndtri(tail) if self.df_test == np.inf else special.stdtrit(self.df_test, tail)
        )
        return np.stack([centre - reach * errors, centre + reach * errors], axis=1)

    def spread(self, values):
        """A value for each row of the problem, from those of the rows that took part."""
        out = np.full((len(self.rows), *values.shape[1:]), np.nan)
        out[self.rows] = values
        return out


def log_densities(residuals, weights, sigma):
    variances = sigma**2 / weights[:, None]
    return -(np.log(2 * np.pi * variances) + residuals**2 / variances) / 2


def criteria(log_likelihood, parameters, nobs):
    return 2 * parameters - 2 * log_likelihood, np.log(nobs) * parameters - 2 * log_likelihood


def noise_statistics(e, residuals):
    centred = residuals - np.average(residuals, weights=e.c)
    second, third, fourth = (np.average(centred**power, weights=e.c) for power in (2, 3, 4))
    skewness, kurtosis = third / second**1.5, fourth / second**2 - 3
    columns = design(e.A[:, e.kept[e.lead :]], True)
    effects = np.linalg.qr(np.c_[columns, residuals**2] * np.sqrt(e.c)[:, None], "r")[1:, -1] ** 2
    return {
        "skewness": skewness,
        "kurtosis": kurtosis,
        "jarque_bera": e.nobs * (skewness**2 / 6 + kurtosis**2 / 24),
        "breusch_pagan": e.nobs * effects[:-1].sum() / effects.sum(),
        "durbin_watson": (np.diff(residuals) ** 2).sum() / (residuals @ residuals),
        "autocorrelation": residuals[1:] @ residuals[:-1] / (residuals @ residuals),
    }


def posterior(problem, alpha, **which):
    """The formulas of docs/model.md."""
    e = LeastSquares(problem, alpha=alpha, **which)
    m, slopes = e.nobs - e.lead, e.size - e.lead
    e.sigma = np.sqrt((e.rss + alpha * (e.params[e.lead :] ** 2).sum(axis=0)) / m)
    volume = np.log(np.abs(e.R.diagonal())).sum() - slopes * np.log(alpha) / 2
    e.log_evidence = -m / 2 * (np.log(2 * np.pi * e.sigma**2) + 1) - volume + e.c @ np.log(e.w) / 2
    e.effective_params = slopes - alpha * (e.root[e.lead :] ** 2).sum()
    e.df_test = np.inf
    e.scale_covariance(e.sigma**2)
    return e


def relative_evidence(e, alphas):
    """The log evidence at each alpha, summed over the targets, but for a constant."""
    X, Y = (a - e.lead * np.average(a, 0, e.v) for a in (e.A[:, e.lead :], e.Y))
    values, vectors = np.linalg.eigh((X.T * e.v) @ X)
    shifted = np.maximum(values, 0) + alphas[:, None]
    S = e.v @ Y**2 - (1 / shifted) @ (vectors.T @ ((X.T * e.v) @ Y)) ** 2
    volume = np.log(shifted / alphas[:, None]).sum(axis=1)
    return -((e.nobs - e.lead) * np.log(S) + volume[:, None]).sum(axis=1) / 2


def derivatives(e, params, sigma, in_log):
    """The log-likelihood, its gradient and its Hessian, over the parameters and then sigma."""
    residuals = e.Y - e.A @ params
    value = e.c @ log_densities(residuals, e.w, sigma)
    pull, misfit = (e.A.T * e.v) @ residuals / sigma**2, e.v @ residuals**2 / sigma**2
    step = 1 if in_log else 1 / sigma
    hessian = np.empty((e.size + 1, e.size + 1, len(sigma)))
    hessian[:-1, :-1] = -((e.A.T * e.v) @ e.A)[..., None] / sigma**2
    hessian[-1, :-1] = hessian[:-1, -1] = -2 * pull * step
    hessian[-1, -1] = -2 * misfit if in_log else (e.nobs - 3 * misfit) / sigma**2
    return value, np.vstack([pull, (misfit - e.nobs) * step]), hessian
