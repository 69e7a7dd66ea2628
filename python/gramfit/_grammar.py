"""Reads a formula: its two sides, and which columns and variables each uses.

formulaic confuses names that differ only in punctuation, are numbers, or hold full-width letters.
So it only ever sees plain identifiers, and the true names are put back in what it returns.
"""

from __future__ import annotations

import ast
import keyword
import re
import unicodedata
from collections.abc import Iterable
from typing import Any

from gramfit._extras import require

formulaic = require("formulaic", "formula")

_TOKEN = re.compile(
    r"""Q\((['"])(?P<q>.*?)\1\)|'[^']*'|"[^"]*"|`(?P<quoted>[^`]*)`|(?P<word>[^\W\d]\w*)"""
)
_STAND_IN = re.compile(r"_gramfit_\d+_")


class Formula:
    def __init__(self, text: str, columns: Iterable[str]) -> None:
        self.columns = {_stand_in(name, j): name for j, name in enumerate(columns)}
        """By the identifiers that formulaic knows them as."""
        keys = {name: key for key, name in self.columns.items()}

        def substitute(match: re.Match[str]) -> str:
            return keys.get(match["q"] or match["quoted"] or match["word"], match[0])

        try:
            context = {"__formulaic_variables_available__": list(self.columns)}
            parsed = formulaic.Formula(_TOKEN.sub(substitute, text), _context=context)
        except (formulaic.errors.FormulaicError, SyntaxError) as error:
            reason = restore(str(error).partition("\n")[0], self.columns)
            raise ValueError(
                f"the formula {text!r} cannot be read: {reason} Put names that are not Python "
                "identifiers in `backticks`."
            ) from None
        self.sides: list[Any] = [getattr(parsed, side, None) for side in ("rhs", "lhs")]
        """The terms of X and of y."""
        if not all(isinstance(side, formulaic.SimpleFormula) for side in self.sides):
            raise ValueError(f'the formula must have the form "y ~ terms", unlike {text!r}')


def restore(text: str, columns: dict[str, str]) -> str:
    """Puts the true names back: in backticks within a call, as they would be written there."""

    def substitute(match: re.Match[str]) -> str:
        name, before = columns.get(match[0], match[0]), text[: match.start()]
        quoted = before.count("(") > before.count(")") and not name.isidentifier()
        return f"`{name}`" if quoted else name

    return _STAND_IN.sub(substitute, text)


def names_in(factor: Any) -> list[str]:
    """Of variables and functions, and of attributes with a dot before them."""
    if factor.eval_method.value != "python":
        return [factor.expr] if factor.eval_method.value == "lookup" else []
    nodes = list(ast.walk(ast.parse(re.sub("`[^`]*`", "(0)", factor.expr))))
    attributes = [f".{node.attr}" for node in nodes if isinstance(node, ast.Attribute)]
    return [node.id for node in nodes if isinstance(node, ast.Name)] + attributes


def _stand_in(name: str, position: int) -> str:
    plain = name.isidentifier() and unicodedata.is_normalized("NFKC", name)
    return name if plain and not keyword.iskeyword(name) else f"_gramfit_{position}_"
