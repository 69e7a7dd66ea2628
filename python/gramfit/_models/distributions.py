"""Tails and quantiles. scipy is imported on first use, since it is slow to load."""

from __future__ import annotations

from typing import Any

import numpy as np


def t_values(params: Any, std_errors: Any) -> Any:
    with np.errstate(divide="ignore", invalid="ignore"):
        return params / std_errors


def t_tails(t: Any, df: Any) -> Any:
    """P(|T| > |t|), from the lower tail so that it keeps its digits far out."""
    from scipy import special

    return 2 * special.stdtr(df, -np.abs(t))


def t_multiplier(level: float, df: Any) -> Any:
    """Half the width, in standard errors, of a central interval. `df` may be infinite."""
    from scipy import special

    if not 0 < level < 1:
        raise ValueError(f"level is {level}; it must lie between 0 and 1, such as 0.95")
    return -special.stdtrit(df, (1 - level) / 2)


def f_tail(f: Any, df_num: Any, df_den: Any) -> Any:
    from scipy import special

    return _plain(special.fdtrc(df_num, df_den, f))


def chi2_tail(x: Any, df: Any) -> Any:
    from scipy import special

    return _plain(special.chdtrc(df, x))


def _plain(values: Any) -> Any:
    """One number as a float, which prints without the name of its type."""
    return values if np.ndim(values) else float(values)
