"""The results of tests and of the influence measures."""

from __future__ import annotations

from typing import NamedTuple

from gramfit._types import Array, PerTarget


class FTest(NamedTuple):
    """A Wald test of linear restrictions."""

    statistic: PerTarget
    p_value: PerTarget
    df_num: float
    df_den: float


class Comparison(NamedTuple):
    """Two nested fits. Small p-values and negative differences favour the large one."""

    likelihood_ratio: PerTarget
    """Twice the gain in log-likelihood."""
    lr_p_value: PerTarget
    f_statistic: PerTarget
    f_p_value: PerTarget
    df_num: float
    df_den: float
    delta_aic: PerTarget
    """The large model's less the small one's."""
    delta_bic: PerTarget


class Influence(NamedTuple):
    """A value for each row, NaN where it is missing. With counts, each describes one copy."""

    leverage: Array
    standardized: Array
    """Residuals over their standard errors."""
    studentized: Array
    """The same, with sigma estimated without the row."""
    cooks_distance: Array
    loo_residuals: Array
    """y less its prediction from the other rows."""
    loo_error: PerTarget
    """The weighted mean of their squares."""
