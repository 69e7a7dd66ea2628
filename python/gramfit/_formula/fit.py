"""The way in."""

from __future__ import annotations

import sys
from collections import ChainMap
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any, overload

from gramfit._formula.results import FormulaFit, with_formula
from gramfit._models.fitting import fit
from gramfit._report import advice
from gramfit._types import Data


@overload
def fit_formula(
    formula: str,
    frame: Data,
    using: Callable[..., Any],
    *,
    context: Mapping[str, Any] | None = None,
    **options: Any,
) -> Any: ...
@overload
def fit_formula(
    formula: str, frame: Data, *, context: Mapping[str, Any] | None = None, **options: Any
) -> FormulaFit: ...


def fit_formula(
    formula: str,
    frame: Data,
    using: Callable[..., Any] = fit,
    *,
    context: Mapping[str, Any] | None = None,
    **options: Any,
) -> Any:
    """Fits a formula such as "log(price) ~ area + C(ward)" to a data frame.

    A formula is Python code. Never take one from someone you do not trust. This call needs the
    `formula` extra.

    Parameters
    ----------
    formula : str
        The response, `~`, and the terms. Factors after a `|` are absorbed.
    frame : data frame or dict of columns
        From pandas, Polars or PyArrow.
    using : callable
        Any call that takes X and y, such as `fit_map` or `cross_validate`. One of your own is given
        pandas objects, and `intercept=False` if the formula has none.
    context : dict, optional
        The functions and constants that the formula names. By default, the caller's variables.
    **options
        Those of `using`. `weights`, `counts`, `clusters`, `groups`, `times` and `folds` may be
        column names, and `clusters` a list of them.

    Returns
    -------
    FormulaFit, or the like for another model
        Its methods take a frame in place of X and y.

    Examples
    --------
    >>> import gramfit as gf
    >>> frame = {"x": [0, 1, 2, 3, 4, 5], "g": list("ababab"), "y": [1, 4, 5, 9, 9, 12]}
    >>> gf.fit_formula("y ~ x + g", frame)
    FormulaFit(y: intercept=1, x=2, g[T.b]=1.33333; nobs=6)
    """
    from gramfit._formula.model import Model

    if not isinstance(formula, str):
        raise TypeError(
            f'the formula comes first, as text such as "y ~ x", not a {type(formula).__name__}'
        )
    if not callable(using):
        raise TypeError(f"using must be a call such as gf.fit_map, not {using!r}")
    if isinstance(using, partial) and not using.args:  # Its options may decide the rows.
        options, using = using.keywords | options, using.func
    written = advice.written(options | {"context": context})
    if context is None:
        caller = sys._getframe(1)
        context = ChainMap(dict(caller.f_locals), caller.f_globals)
    model, result = Model.fit(formula, frame, using, options, context, written)
    return with_formula(result, model, frame)
