"""Data, and the other libraries' ways to fit it. `params` reads any of their results."""

from __future__ import annotations

from typing import Any

import numpy as np

from timing import Call


def make_data(n: int, p: int, order: str = "C", seed: int = 0) -> tuple[np.ndarray, np.ndarray]:
    """Independent Gaussian columns and noise. Every third true slope is 0."""
    rng = np.random.default_rng(seed)
    X = np.asarray(rng.standard_normal((n, p)), order=order)
    return X, response(X, rng)


def response(X: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    slopes = rng.standard_normal(X.shape[1]) * (np.arange(X.shape[1]) % 3 != 1)
    return 1 + X @ slopes + rng.standard_normal(len(X))


def normal_equations(X: np.ndarray, y: np.ndarray) -> Call:
    """The quickest honest numpy: BLAS products, no copy of X, no check for NaN."""
    n = len(y)
    ones = np.ones(n, X.dtype)

    def call() -> tuple[Any, ...]:
        sums, total = ones @ X, ones @ y
        means = sums / n
        gram = X.T @ X
        gram -= sums[:, None] * means
        right = (
            (y.T @ X - np.multiply.outer(total, means)).T if y.ndim > 1 else y @ X - total * means
        )
        slopes = np.linalg.solve(gram, right)
        if y.ndim > 1:
            return total / n - means @ slopes, slopes
        rss = y @ y - total * total / n - slopes @ right
        return total / n - means @ slopes, slopes, -n / 2 * (np.log(2 * np.pi * rss / n) + 1)

    return call


def weighted_normal_equations(X: np.ndarray, y: np.ndarray, weights: np.ndarray) -> tuple[Any, Any]:
    scaled = X.T * weights
    sums, total = scaled.sum(axis=1), weights.sum()
    right = scaled @ y - np.multiply.outer(sums, mean := weights @ y / total)
    slopes = np.linalg.solve(scaled @ X - np.outer(sums, sums / total), right)
    return mean - sums @ slopes / total, slopes


def stacked(X: np.ndarray, y: np.ndarray) -> np.ndarray:
    """The normal equations of many problems, in batched products."""
    X, n = np.asarray(X, np.float64), y.shape[1]
    ones = np.ones(n)
    sums, mean = ones @ X, y @ ones / n
    gram = X.mT @ X - sums[:, :, None] * sums[:, None] / n
    right = (y[:, None] @ X)[:, 0] - mean[:, None] * sums
    slopes = np.linalg.solve(gram, right[..., None])[..., 0]
    return np.column_stack([mean - np.vecdot(sums, slopes) / n, slopes])


def lstsq(X: np.ndarray, y: np.ndarray) -> Call:
    design = np.column_stack([np.ones(len(y)), X])
    return lambda: np.linalg.lstsq(design, y)[0]


def scikit_learn(X: Any, y: Any, model: str = "LinearRegression", **options: Any) -> Call:
    from sklearn import linear_model

    return lambda: getattr(linear_model, model)().fit(X, y, **options)


def intelex(X: Any, y: Any, model: str = "LinearRegression") -> Call:
    from sklearnex import linear_model

    return lambda: getattr(linear_model, model)().fit(X, y)


def statsmodels(X: np.ndarray, y: np.ndarray, **options: Any) -> Call:
    import statsmodels.api as sm

    design = sm.add_constant(X)
    return lambda: sm.OLS(y, design).fit(**options)


def params(result: Any) -> np.ndarray:
    if isinstance(result, tuple) and not hasattr(result, "params"):
        return np.concatenate([np.asarray(result[0])[None], result[1]])
    if hasattr(result, "coef_"):
        return np.concatenate([np.asarray(result.intercept_)[None], result.coef_.T])
    return np.asarray(getattr(result, "params", result))
