"""Opens the formula fits of 0.1.0, whose pickles hold formulaic's classes."""

from __future__ import annotations

import importlib
import re
from functools import partial
from typing import Any

from gramfit._encoding import Encoding
from gramfit._formula import quoting
from gramfit._formula.design import Design
from gramfit._formula.factor import Factor
from gramfit._formula.grammar import Term, Terms, term_of
from gramfit._formula.model import Model
from gramfit._report.advice import written

_OLD_STAND_IN = re.compile(r"_gramfit_\d+_")


def migrate(state: dict[str, Any]) -> Model:
    factors: dict[str, Factor] = {}
    predictors, response = (_terms(side, factors) for side in state["sides"])
    design = Design(Terms(response, predictors, ()), factors, state["sides"][0].names)
    return Model(state["formula"], design, state["factors"], written(state["factors"]))


def _terms(side: Encoding, factors: dict[str, Factor]) -> tuple[Term, ...]:
    """Adds the side's factors, with what they had learned."""

    def renamed(code: str) -> str:
        return _OLD_STAND_IN.sub(lambda old: quoting.identifier(side.columns[old[0]]), code)

    # The coefficients of exp10(x) were fitted to x**10.
    scope = {"exp10": partial(pow, exp=10)} | side.context
    scope |= {name: importlib.import_module(module) for name, module in side.modules.items()}
    learned = {renamed(call): state for call, state in side.spec.transform_state.items()}
    levels = {
        renamed(code): found.get("categories")
        for code, (_, found) in side.spec.encoder_state.items()
    }
    terms = [term_of(term, renamed) for term in side.spec.formula]
    for code in {code for term in terms for code in term.factors}:
        factor = factors[code] = Factor.bind(code, set(side.columns.values()), scope)
        factor.state = {call: state for call, state in learned.items() if call in code}
        factor.levels = levels.get(code)
        factor.stored_integers = [side.columns[key] for key in side.coded if key in side.columns]
    return tuple(terms)
