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
    """The log-likelihood at `params` (the intercept first) and `sigma` or `log_sigma`.

    With `pointwise`, each row's term. A sigma of 0 or less gives -inf. For k targets, `params`
    has a last axis of k, and so has the result.
    """
    if counts is log_sigma is threads is None and missing == "raise" and not pointwise:
        value = _gramfit.small_log_likelihood(X, y, weights, intercept, params, sigma)
        if value is not None:
            return value
    rows = prepare(X, y, weights, counts, missing, threads)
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
