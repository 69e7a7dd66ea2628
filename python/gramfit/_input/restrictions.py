"""Linear restrictions written as text, such as "a = 0, b = 2*c"."""

from __future__ import annotations

import itertools
import re
from collections.abc import Sequence

import numpy as np

from gramfit._extras import require
from gramfit._types import Array

_NUMBER = r"(?:\d+\.?\d*|\.\d+)(?:[eE][+-]?\d+)?"


def restrictions(text: str, names: Sequence[str]) -> tuple[Array, Array]:
    """R and r. Names stand as they are, or in backticks."""
    constraints = require("formulaic.utils.constraints", "formula")
    used: dict[int, str] = {}
    # formulaic would read a = b = c as one restriction.
    equations = [
        "=".join(pair)
        for one in _plain(text, names, used).split(",")
        for pair in (itertools.pairwise(one.split("=")) if "=" in one else [[one]])
    ]
    if bare := next((e for e in equations if e and "p" not in e), None):
        raise ValueError(
            f"{text!r} has a part without a parameter, {bare}; a comma starts a new restriction"
        )
    try:
        found = constraints.LinearConstraints.from_spec(",".join(equations), list(used.values()))
        matrix = np.zeros((len(equations), len(names)))
        matrix[:, list(used)] = found.constraint_matrix
    except Exception:
        raise ValueError(
            f"{text!r} cannot be read as linear restrictions; write sums of multiples of the "
            'parameters, as in "a = 0, b = 2*c"'
        ) from None
    return matrix, np.asarray(found.constraint_values, np.float64)


def _plain(text: str, names: Sequence[str], used: dict[int, str]) -> str:
    """With each name as an identifier, and without the exponents and signs that formulaic lacks."""
    # A formula's terms are respaced in their names, so I(x**2) is found as I(x ** 2).
    places = {
        re.sub(r" ([-+*/]+) ", r"\1", name): place
        for place, name in enumerate(names)
        if "(" in name
    }
    places |= {name: place for place, name in enumerate(names)}
    bare = [
        n
        for n in places
        if n.strip() and n in text and not re.fullmatch(rf"{_NUMBER}|[-+*/()=,]", n)
    ]
    known = "|".join(
        re.escape(n) + r"(?![\w.])" * n[-1].isalnum() for n in sorted(bare, key=len, reverse=True)
    )
    token = re.compile(
        rf"(?P<name>{known or '(?!)'})|`(?P<quoted>[^`]*)`|(?P<number>{_NUMBER})(?!\w)"
        r"|(?P<mark>==|[-+*/()=,])|(?P<other>[^\s=,+*/-]+)"
    )
    pieces = [","]
    for match in token.finditer(text):
        mark = match["mark"]
        if mark in ("+", "-") and pieces[-1][-1] in ",=+-*/(":
            if mark == "-":
                pieces.append("(0-1)/" if pieces[-1][-1] == "/" else "(0-1)*")
        elif mark:
            pieces.append(mark[0])
        elif match["number"]:
            pieces.append(f"({np.format_float_positional(float(match[0]), trim='0')})")
        elif (name := match[match.lastgroup or 0]) in places:
            pieces.append(f" {used.setdefault(places[name], f'p{places[name]}')}")
        else:
            raise ValueError(f"there is no parameter {name!r}; see the fit's names")
    return "".join(pieces[1:])
