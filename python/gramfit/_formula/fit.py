"""The way in."""

from __future__ import annotations

import sys
from collections import ChainMap
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any, overload

from gramfit._formula.results import FormulaFit, with_formula
from gramfit._models.fit import fit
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

    `using` is any call that takes X and y, such as `fit_map` or `fit_groups`, and `options` are its
    own. `weights`, `counts`, `clusters` and `groups` may be column names. Other names in the
    formula come from `context`, by default the caller's variables.

    A formula is Python code. Never take one from someone you do not trust.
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
