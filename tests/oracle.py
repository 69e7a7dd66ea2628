"""Least squares in exact rational arithmetic, and how far a fit is from the accuracy promise."""

from dataclasses import dataclass
from fractions import Fraction
from math import sqrt

import numpy as np


def _integers(values):
    """Integers m and one exponent e with values == m * 2**e."""
    mantissas, exponents = np.frexp(np.asarray(values, np.float64))
    lowest = int(exponents.min())
    whole = np.ldexp(mantissas, 53).astype(np.int64).astype(object)
    return whole << (exponents - lowest).astype(object), Fraction(2) ** (lowest - 53)


def _gram(columns, weights, counts):
    parts = [_integers(column) for column in columns]
    factor, unit = 1, 1
    for values in (weights, counts):
        if values is not None:
            whole, scale = _integers(values)
            factor, unit = factor * whole, unit * scale
    size = len(parts)
    gram = [[None] * size for _ in range(size)]
    for i, (a, a_unit) in enumerate(parts):
        weighted = a * factor
        for j, (b, b_unit) in enumerate(parts[: i + 1]):
            gram[i][j] = gram[j][i] = np.dot(weighted, b) * a_unit * b_unit * unit
    return gram


def _sweep(a, k):
    pivot, row = a[k][k], list(a[k])
    for i in range(len(a)):
        for j in range(i + 1):
            if k not in (i, j):
                a[i][j] = a[j][i] = a[i][j] - row[i] * row[j] / pivot
    for i in range(len(a)):
        a[i][k] = a[k][i] = row[i] / pivot
    a[k][k] = -1 / pivot


@dataclass
class Exact:
    params: np.ndarray
    std_errors: np.ndarray
    rss: float
    margin: float
    """The smallest of any column."""
    y_margin: float
    noise_free_scale: np.ndarray

    def error(self, params, std_errors, rss):
        """The largest error, in the units in which the promise allows 1e-10."""
        if self.y_margin < 1e-9:
            return np.max(np.abs(params - self.params) / self.noise_free_scale)
        scale = np.maximum(np.abs(self.params), self.std_errors)
        relative = np.abs(np.r_[std_errors / self.std_errors, rss / self.rss] - 1)
        return np.max(np.r_[np.abs(params - self.params) / scale, relative])

    def error_of(self, fit):
        return self.error(fit.params, fit.std_errors, fit.rss)


def exact_fit(X, y, weights=None, counts=None, intercept=True):
    """None if a column is exactly a combination of the earlier ones."""
    X = np.asarray(X, np.float64).reshape(len(y), -1)
    a = _gram([np.ones(len(y))] * intercept + [*X.T, y], weights, counts)
    lead, last = int(intercept), len(a) - 1
    if intercept:
        _sweep(a, 0)
    means = np.array([abs(float(value)) for value in a[0]])
    norms = np.array([sqrt(a[j][j]) if j >= lead else 0 for j in range(last + 1)])
    margins = []
    for j in range(lead, last + 1):
        if a[j][j] == 0 and j < last:
            return None
        spread = norms[j] + sum(abs(float(a[k][j])) * norms[k] for k in range(lead, j))
        margins.append(sqrt(a[j][j]) / spread if spread else 0)
        if j < last:
            _sweep(a, j)

    present = np.ones(len(y)) if weights is None else np.asarray(weights) > 0
    nobs = float(np.sum(present * (1 if counts is None else counts)))
    params = np.array([float(a[j][last]) for j in range(last)])
    variance = a[last][last] / Fraction(nobs - last) if nobs > last else 0
    scale = np.maximum(np.abs(params[lead:]), norms[last] / norms[lead:last])
    if intercept:
        scale = np.r_[means[last] + np.abs(params[1:]) @ means[1:last], scale]
    errors = np.array([sqrt(-a[j][j] * variance) for j in range(last)])
    return Exact(
        params, errors, float(a[last][last]), min(margins[:-1], default=1), margins[-1], scale
    )
