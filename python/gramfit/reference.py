"""The fit and the log-likelihood in plain numpy: slow, short, and what the core is tested against.

It assumes clean, well-conditioned input of full rank.
"""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from gramfit._types import Array, Data, PerTarget


class Fit(NamedTuple):
    params: Array
    std_errors: Array
    sigma: PerTarget
    rss: PerTarget
    log_likelihood: PerTarget
    nobs: float


def fit(
    X: Data, y: Data, *, weights: Data = None, counts: Data = None, intercept: bool = True
) -> Fit:
    """Solves the normal equations X'WX w = X'Wy by Cholesky.

    Parameters
    ----------
    X, y, weights, counts, intercept
        As in `gramfit.fit`.

    Examples
    --------
    >>> from gramfit import reference
    >>> reference.fit([0, 1, 2, 3], [2, 2, 4, 8]).params.round(6)
    array([1., 2.])
    """
    A, b, w, c = _arrays(X, y, weights, counts, intercept)
    weighted = A.T * (w * c)
    inverse = np.linalg.inv(np.linalg.cholesky(weighted @ A))
    params = inverse.T @ (inverse @ (weighted @ b))
    rss, nobs = (w * c) @ (b - A @ params) ** 2, c.sum()
    sigma = np.sqrt(rss / nobs)
    errors = np.sqrt(np.multiply.outer((inverse**2).sum(axis=0), rss / (nobs - len(params))))
    maximum = -nobs / 2 * (np.log(2 * np.pi * sigma**2) + 1) + c @ np.log(w) / 2
    return Fit(params, errors, sigma, rss, maximum, nobs)


def log_likelihood(
    X: Data,
    y: Data,
    params: Data,
    sigma: Any,
    *,
    weights: Data = None,
    counts: Data = None,
    intercept: bool = True,
    pointwise: bool = False,
) -> Any:
    """The sum over rows of `count * log N(y; w'x, sigma^2 / weight)`.

    Parameters
    ----------
    X, y, params, sigma, weights, counts, intercept, pointwise
        As in `gramfit.log_likelihood`.

    Examples
    --------
    >>> from gramfit import reference
    >>> print(reference.log_likelihood([0, 1, 2, 3], [2, 2, 4, 8], [1, 2], 1.0).round(4))
    -5.6758
    """
    A, b, w, c = _arrays(X, y, weights, counts, intercept)
    variance = np.multiply.outer(1 / w, np.broadcast_to(sigma, b.shape[1:]) ** 2)
    densities = -(np.log(2 * np.pi * variance) + (b - A @ params) ** 2 / variance) / 2
    terms = (c * densities.T).T
    return terms if pointwise else terms.sum(axis=0)


def _arrays(X: Data, y: Data, weights: Data, counts: Data, intercept: bool) -> tuple[Array, ...]:
    """The design, y, the weights and the counts, with count 0 for a row of weight 0."""
    b = np.asarray(y, dtype=np.float64)
    ones = np.ones(len(b))
    A = np.column_stack([ones, X] if intercept else [X]).astype(np.float64, copy=False)
    w = ones if weights is None else np.asarray(weights, dtype=np.float64)
    c = ones if counts is None else np.asarray(counts, dtype=np.float64)
    return A, b, np.where(w > 0, w, 1), np.where(w > 0, c, 0)
