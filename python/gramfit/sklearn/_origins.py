"""Moves targets and predictions to an origin near the targets, before either is rounded.

Residuals and R^2 do not depend on the origin, but near 1.7e18 a float64 is a multiple of 256.
"""

from __future__ import annotations

from math import fsum

import numpy as np
from sklearn.utils.validation import _check_sample_weight, check_array

from gramfit._input.inputs import readable
from gramfit._input.integers import EXACT
from gramfit._types import Array, Data
from gramfit.sklearn._reading import predict_rows

_FAR = 100
"""An offset of fewer times the targets' spread costs R^2 under two of its sixteen digits."""


def far_origins(y: Data, weights: Data) -> Array:
    """For each target, one of its values if they lie far from 0 and are not all equal; else 0."""
    rounded = _rounded(y)
    weights = _check_sample_weight(weights, rounded, dtype=np.float64)
    origins = rounded[weights.argmax()]
    spreads = np.sqrt(
        np.abs(weights / weights.max()) @ less_origins(y, origins) ** 2 / len(weights)
    )
    return np.where((spreads > 0) & (np.abs(origins) > _FAR * spreads), origins, 0.0)


def less_origins(y: Data, origins: Array) -> Array:
    """A column for each target. The core subtracts where floats would round integers."""
    rounded = _rounded(y)
    if np.abs(rounded).max() < EXACT:
        differences: Array = rounded - origins
        return differences
    identity = np.zeros((2, len(origins), 1 + len(origins)))
    identity[0] = np.c_[-origins, np.eye(len(origins))]
    return predict_rows(readable(y, "y"), identity, 0)


def lowered(coefficients: Array, origins: Array) -> Array:
    """The coefficients that predict each target less its origin."""
    result = coefficients.copy()
    for target, origin in enumerate(origins):
        terms = [*coefficients[:, target, 0], -origin]
        high = fsum(terms)
        result[:, target, 0] = high, fsum([*terms, -high])
    return result


def _rounded(y: Data) -> Array:
    values: Array = check_array(y, ensure_2d=False, dtype=np.float64, input_name="y")
    return values.reshape(len(values), -1)
