"""The Gaussian log-likelihood of rows, at any parameters."""

from __future__ import annotations

from typing import Any

import numpy as np

from gramfit import _gramfit
from gramfit._input.arrays import as_numbers
from gramfit._input.inputs import is_frame, prepare
from gramfit._input.labels import in_model_order, labels_of
from gramfit._types import Data, Missing


def log_likelihood(
    X: Data,
    y: Data,
    params: Data,
    sigma: Any = None,
    *,
    log_sigma: Any = None,
    weights: Data = None,
    counts: Data = None,
    intercept: bool = True,
    pointwise: bool = False,
    missing: Missing = "raise",
    threads: int | None = None,
) -> Any:
    """The Gaussian log-likelihood of some rows, at any parameters.

    To try many parameters on the same rows, `Moments.log_likelihood` is far quicker.

    Parameters
    ----------
    X, y, weights, counts, intercept, missing, threads
        As in `fit`.
    params : array of shape (parameters,) or (parameters, k)
        The intercept, and then the slopes. A series with the model's names is matched by name.
    sigma, log_sigma : float or array of shape (k,)
        The deviation of the noise, or its logarithm. Give one. A sigma of 0 or less gives -inf.
    pointwise : bool
        Whether to return each row's term, and not their sum.

    Examples
    --------
    >>> import gramfit as gf
    >>> round(gf.log_likelihood([0, 1, 2, 3], [2, 2, 4, 8], [1, 2], 1.0), 4)
    -5.6758
    """
    usual = counts is log_sigma is threads is None and missing == "raise" and not pointwise
    small = _gramfit.small_log_likelihood
    if usual and (value := small(X, y, weights, intercept, params, sigma)) is not None:
        return value
    rows = prepare(X, y, weights, counts, missing, threads)
    if usual and (rows.X is not X or rows.y is not y):
        value = small(rows.X, rows.y, rows.weights, intercept, params, sigma)
        if value is not None:
            return value
    scale, is_log = pick_sigma(sigma, log_sigma)
    if is_frame(params) or is_frame(scale):
        labels = labels_of(X, rows)
        outputs = labels.target_names(_gramfit.targets(rows))
        names = labels.param_names(len(labels.columns) or len(params) - bool(intercept), intercept)
        axes = (names,) if np.ndim(params) == 1 else (names, outputs)
        params = in_model_order(params, "params", *axes)
        scale = in_model_order(scale, "sigma", outputs)
    params, scales = as_numbers(params, "params").astype(np.float64), as_numbers(scale, "sigma")
    if params.ndim not in (1, 2) or scales.shape not in ((), params.shape[1:]):
        raise ValueError(
            f"params has shape {params.shape} and sigma {scales.shape}; they must be (parameters,) "
            "and a number, or (parameters, targets) and (targets,). For many points, use moments"
        )
    single, targets = params.ndim == 1, _gramfit.targets(rows)
    if single and targets != 1:
        raise ValueError(f"y has {targets} columns, but this call takes one, as params is 1-D")
    if not single and params.shape[1] != targets:
        raise ValueError(
            f"params has {params.shape[1]} columns but y has {targets}; "
            "for many points, use moments"
        )
    sigmas = np.full(targets, scales, np.float64)
    values = _gramfit.log_likelihood(rows, intercept, params.T, sigmas, is_log, pointwise)
    if not single:
        return values
    return values[:, 0] if pointwise else values.item()


def pick_sigma(sigma: Any, log_sigma: Any) -> tuple[Any, bool]:
    if (sigma is None) == (log_sigma is None):
        raise TypeError("give either sigma or log_sigma")
    return (log_sigma, True) if sigma is None else (sigma, False)
