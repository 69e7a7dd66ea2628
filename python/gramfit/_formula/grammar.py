"""Reads a formula into terms, by formulaic's grammar, and refuses what that would ignore."""

from __future__ import annotations

import ast
import re
from collections.abc import Callable, Iterable, Iterator
from functools import lru_cache
from typing import Any, NamedTuple

from gramfit._formula import quoting
from gramfit._formula.libraries import formulaic
from gramfit._formula.program import compiled

_PARSER = formulaic.parser.DefaultFormulaParser()
_COLUMN = re.compile(r"(?P<bare>[^\W\d][\w.]*)|C\(\s*(?P<wrapped>[^\W\d][\w.]*)\s*\)")


class Term(NamedTuple):
    """The product of some factors, each given by its code. The intercept has none."""

    factors: tuple[str, ...]
    scale: float = 1


class Terms(NamedTuple):
    response: tuple[Term, ...]
    predictors: tuple[Term, ...]
    offsets: tuple[Term, ...]


INTERCEPT = Term(())


@lru_cache(maxsize=256)
def parse(formula: str, columns: tuple[str, ...]) -> Terms:
    """`columns` are those that a dot stands for, less the ones in the response."""
    try:
        return _parse(formula, columns)
    except (formulaic.errors.FormulaicError, SyntaxError, RecursionError) as error:
        reason = quoting.restore(str(error).partition("\n")[0])
        raise ValueError(
            f"the formula {formula!r} cannot be read: {reason} Put arithmetic in I(), and names "
            "that are not Python identifiers in `backticks`."
        ) from None


@lru_cache(maxsize=256)
def right_side(formula: str) -> str:
    _, *rest = _pieces(quoting.hide(formula), "~")
    return quoting.restore("~".join(rest), quoted=True).strip() if rest else formula


@lru_cache(maxsize=256)
def absorbed(formula: str) -> tuple[tuple[str, ...], ...]:
    """The factors after a bar, each as the columns whose combinations are its levels."""
    model, *rest = _pieces(quoting.hide(formula), "|")
    if len(rest) > 1 or (rest and "~" not in model):
        raise ValueError(
            f'the formula must have the form "y ~ terms" or "y ~ terms | keys", unlike {formula!r}'
        )
    factors: dict[frozenset[str], tuple[str, ...]] = {}
    for term in _pieces(rest[0], "+") if rest else ():
        names = [_COLUMN.fullmatch(piece.strip()) for piece in _pieces(term, ":")]
        if not all(names):
            raise ValueError(
                f"after | a formula takes columns, joined by + or as a:b for their pairs, unlike "
                f"{quoting.restore(term, quoted=True).strip()!r}; add such a key to the frame first"
            )
        columns = (quoting.name_of(_whole_name(m["bare"] or m["wrapped"])) for m in names if m)
        factor = tuple(dict.fromkeys(columns))
        factors.setdefault(frozenset(factor), factor)
    return tuple(factors.values())


def written(terms: Terms) -> str:
    """A formula with these terms."""

    def listed(side: Iterable[Term]) -> list[str]:
        return [
            ":".join(
                [f"{term.scale:g}"] * (term.scale != 1)
                + [quoting.restore(code, quoted=True) for code in term.factors]
            )
            for term in side
            if term.factors
        ]

    right = listed(terms.predictors + terms.offsets)
    lead = ["0"] if INTERCEPT not in terms.predictors else [] if right else ["1"]
    return f"{' + '.join(listed(terms.response))} ~ {' + '.join(lead + right)}"


def _pieces(code: str, separator: str) -> list[str]:
    """Splits at a mark where it is outside all brackets."""
    pieces, depth = [""], 0
    for mark in code:
        depth += (mark in "({[") - (mark in ")}]")
        if mark == separator and depth == 0:
            pieces.append("")
        else:
            pieces[-1] += mark
    return pieces


def _parse(formula: str, columns: tuple[str, ...]) -> Terms:
    tree = _PARSER.get_ast(_pieces(quoting.hide(formula), "|")[0])
    if _symbol(tree) != "~" or len(tree.args) != 2 or "|" in map(_symbol, tree.args):
        raise ValueError(f'the formula must have the form "y ~ terms", unlike {formula!r}')
    left, right = tree.args
    for node in _nodes(tree):  # Outside a call, a dot is part of a name.
        if not _symbol(node) and node.kind.value == "name":
            node.token = _whole_name(node.token)
    for node in _nodes(left):
        if _symbol(node) not in ("", "+", ":") or (
            not _symbol(node) and node.kind.value == "value"
        ):
            raise ValueError(
                f"the response is read as a list of terms, not as arithmetic; write "
                f"I({_written(left)}) ~ ..., or join several responses with +"
            )
    response = tuple(map(term_of, left.to_terms()))
    used = {name for term in response for code in term.factors for name in _reads(code)}
    context = {
        "__formulaic_variables_available__": [
            quoting.identifier(name) for name in columns if name not in used
        ],
        "__formulaic_variables_used_lhs__": [],
    }
    outermost = _outermost(right)
    for node in _nodes(right):
        _refuse_ignored(node, context, response, any(node is other for other in outermost))
    # As in R, main effects come first, then pairs, and so on.
    found = _PARSER.get_terms_from_ast(tree, context=context).rhs
    terms = sorted(map(term_of, found), key=lambda term: len(term.factors))
    offsets = [term for term in terms if any(map(_is_offset, term.factors))]
    if mixed := [term for term in offsets if len(term.factors) > 1]:
        shown = quoting.restore(":".join(mixed[0].factors))
        raise ValueError(f"an offset has no coefficient, so it cannot be in the term {shown!r}")
    if any(not term.factors and term.scale != 1 for term in terms):
        raise ValueError(f"the formula {formula!r} has a number as a term; only 1 and 0 can be")
    return Terms(response, tuple(term for term in terms if term not in offsets), tuple(offsets))


def _refuse_ignored(
    node: Any, context: dict[str, Any], response: tuple[Term, ...], outermost: bool
) -> None:
    """Formula operators work on sets of terms, so some arithmetic is valid and does nothing."""
    symbol = _symbol(node)
    if symbol not in ("-", "**", "^", "*", ":", "/"):
        return
    *left, right = (set(map(term_of, part.to_terms(context=context))) for part in node.args)
    if symbol == "-" and not outermost and INTERCEPT in right:
        raise ValueError(
            "within brackets, - 1 and 0 remove nothing; put them at the end of the formula"
            + (_or_arithmetic(_written(node)) if left else "")
        )
    if symbol == "-" and (absent := right - set().union(*left, response, [INTERCEPT])):
        term, taken = min(absent), _written(node.args[-1])
        last = _last_term(node.args[0], outermost) if left else ""
        advice = _or_arithmetic(f"{last} - {taken}" if last else f"-{taken}")
        if any(map(_is_offset, term.factors)):
            advice = "; put the minus sign inside offset()"
        shown = quoting.restore(":".join(term.factors), quoted=True)
        raise ValueError(f"the formula removes {shown}, which is not among its terms{advice}")
    if symbol == "-":
        return
    power = symbol in ("**", "^")
    if len(left[0]) == 1 and (power or left[0] == right):
        same = f" is just {_written(node.args[0])}"
    elif symbol == "/" and any(not term.factors for term in left[0] | right):
        same = " does not divide"
    elif not power and (names := _multiplied(node)) and len(set(names)) < len(names):
        same = " counts a repeated name once"
    else:
        return
    raise ValueError(
        f"in a formula {_written(node, '^')}{same}, since its operators join terms"
        + _or_arithmetic(_written(node).replace(":", "*"))
    )


def _or_arithmetic(code: str) -> str:
    try:
        ast.parse(quoting.hide(code))
    except SyntaxError:
        return ""
    return f"; for arithmetic, write I({code})"


def _outermost(node: Any) -> list[Any]:
    """The additions and subtractions that are within no brackets."""
    found = []
    while _symbol(node) in ("+", "-"):
        found.append(node)
        node = node.args[0]
    return found


def _multiplied(node: Any) -> list[str]:
    """The factors of a plain product; none if it is anything else."""
    if not _symbol(node):
        return [str(node)]
    parts = [_multiplied(part) for part in node.args] if _symbol(node) in ("*", ":") else [[]]
    return [name for part in parts for name in part] if all(parts) else []


def term_of(term: Any, renamed: Callable[[str], str] = str) -> Term:
    """Of one of formulaic's. `renamed` may change the code of each factor."""
    codes, scale = [], 1.0
    for factor in term.factors:
        if factor.eval_method.value == "literal":
            value = ast.literal_eval(factor.expr)
            if isinstance(value, str):
                raise ValueError(f"the formula has the text {value!r}; put a name in `backticks`")
            scale *= value
        elif factor.eval_method.value == "lookup":
            codes.append(_whole_name(renamed(factor.expr)))
        else:
            codes.append(renamed(factor.expr))
    return Term(tuple(codes), scale)


def _whole_name(word: str) -> str:
    first, dot, rest = word.partition(".")
    return quoting.identifier(quoting.name_of(first) + dot + rest)


def _reads(code: str) -> Iterable[str]:
    return (use.name for use in compiled(code).uses if use.role != "call")


def _is_offset(code: str) -> bool:
    return compiled(code).outer == "offset"


def _symbol(node: Any) -> str:
    return str(node.operator.symbol) if hasattr(node, "operator") else ""


def _nodes(tree: Any) -> Iterator[Any]:
    waiting = [tree]
    while waiting:
        yield (node := waiting.pop())
        waiting.extend(getattr(node, "args", ()))


def _last_term(node: Any, outermost: bool) -> str:
    """The parser puts an intercept before the outermost terms."""
    while _symbol(node) in ("+", "-") and len(node.args) == 2:
        node = node.args[_symbol(node) == "+"]
    return "" if outermost and str(node) == "1" else _written(node)


def _written(node: Any, caret: str = "**") -> str:
    """As arithmetic."""
    symbol = _symbol(node)
    if not symbol or not node.args:
        return symbol or quoting.restore(str(node), quoted=True)
    parts = [
        f"({_written(part)})"
        if _symbol(part) and part.operator.precedence < node.operator.precedence + place
        else _written(part)
        for place, part in enumerate(node.args)
    ]
    joint = {"^": caret, "**": "**", ":": ":"}.get(symbol, f" {symbol} ")
    return joint.join(parts) if len(parts) > 1 else symbol + parts[0]
