"""From the scale of the model back to that of a logged response."""

from __future__ import annotations

import ast
import math

import numpy as np

from gramfit._formula.design import Design
from gramfit._formula.factor import Factor
from gramfit._formula.program import compiled

_LOGARITHMS = ((np.log, 1.0), (np.log2, math.log(2)), (np.log10, math.log(10)))


def log_units(design: Design, scale: str) -> list[float] | None:
    """For each target, what turns it into a natural logarithm. None if nothing is to be undone."""
    if scale not in ("model", "response"):
        raise ValueError(f'scale must be "model" or "response", not {scale!r}')
    terms = design.terms.response
    factors = [design.factors[code] for term in terms for code in term.factors]
    single = all(len(term.factors) == 1 and term.scale == 1 for term in terms)
    if scale == "model" or (single and all(factor.bare for factor in factors)):
        return None
    units = [_unit_of(factor) if single else 0 for factor in factors]
    if not all(units):
        raise ValueError(
            'scale="response" undoes only log, log2 or log10 of a column, not '
            f"{factors[units.index(0)].name!r}; predict on the model's scale, and transform that"
        )
    return units


def _unit_of(factor: Factor) -> float:
    """0 if the factor is not the logarithm of a column."""
    node = ast.parse(factor.code, mode="eval").body
    uses = list(compiled(factor.code).uses)
    while isinstance(node, ast.Call) and len(node.args) == 1 and uses[0].name == "I":
        node, uses = node.args[0], uses[1:]
    if not (isinstance(node, ast.Call) and not node.keywords and len(uses) == 2):
        return 0
    if list(map(type, node.args)) != [ast.Name] or uses[1].name not in factor.columns:
        return 0
    function = factor.meaning(uses[0])
    if uses[0].role == "base":
        function = getattr(function, uses[0].attribute, None)
    return next((unit for known, unit in _LOGARITHMS if function is known), 0)
