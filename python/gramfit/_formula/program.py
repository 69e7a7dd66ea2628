"""Compiles the code of a factor, so that its operators and calls go through `Evaluation`.

A name is resolved by its role. So a column called `C` or `np` does not hide the function or module.
"""

from __future__ import annotations

import ast
from functools import lru_cache
from types import CodeType
from typing import Any, Literal, NamedTuple

from gramfit._formula import quoting

EVALUATION = "_gramfit_evaluation"
"""The name under which compiled code finds its `Evaluation`."""

_MOVING = {"lag", "shift", "roll"}
"""Functions and methods whose result in a row comes from other rows only."""
_LAGGING = _MOVING | {"diff", "pct_change", "rolling"}
"""Those that reach a bounded distance, which a prediction may depend on."""
_FILLING = {"fillna", "fill_value", "min_periods", "bfill", "ffill", "nan_to_num", "isna", "isnan"}
"""Words that give a value where a lag has none."""


class Use(NamedTuple):
    """One occurrence of a name."""

    alias: str
    """What the compiled code calls it."""
    name: str
    role: Literal["value", "keys", "call", "base"]
    """"keys" is the first argument of `C`, and "base" has `attribute` after it."""
    attribute: str
    moved: bool
    """It is within a lag, so a row does not read its own value."""
    passed: bool
    """It is within the arguments of a function."""


class Program(NamedTuple):
    code: CodeType
    uses: tuple[Use, ...]
    bare: bool
    """The code is one name."""
    outer: str
    """The function that is called last, if it is called by a plain name."""
    lagging: bool
    filling: bool
    indexing: bool
    """It has subscripts or loops, which may reach other rows."""


@lru_cache(maxsize=4096)
def compiled(code: str) -> Program:
    tree = ast.parse(code, mode="eval")
    top = tree.body
    outer = top.func.id if isinstance(top, ast.Call) and isinstance(top.func, ast.Name) else ""
    nodes = list(ast.walk(tree))
    lagging = any(_called(node) in _LAGGING for node in nodes)
    filling = any(_called(n) in _FILLING or getattr(n, "arg", "") in _FILLING for n in nodes)
    indexing = any(
        isinstance(node, ast.Subscript | ast.comprehension | ast.MatMult) for node in nodes
    )
    rewriter = _Rewriter()
    rewritten = ast.fix_missing_locations(rewriter.visit(tree))
    executable = compile(rewritten, "<formula>", "eval")
    bare = isinstance(top, ast.Name)
    return Program(executable, tuple(rewriter.uses), bare, outer, lagging, filling, indexing)


def _called(node: ast.AST) -> str:
    function = getattr(node, "func", None)
    return str(getattr(function, "id", getattr(function, "attr", "")))


def _through(method: str, *arguments: Any, keywords: Any = ()) -> ast.Call:
    """A call of a method of `Evaluation`."""
    function = ast.Attribute(ast.Name(EVALUATION, ast.Load()), method, ast.Load())
    parts = [a if isinstance(a, ast.expr) else ast.Constant(a) for a in arguments]
    return ast.Call(function, parts, list(keywords))


class _Rewriter(ast.NodeTransformer):
    def __init__(self) -> None:
        self.uses: list[Use] = []
        self._local: set[str] = set()
        self._moved = self._passed = False
        self._lagged = False
        """Whether other rows will read the value that is being visited."""

    def _use(self, node: ast.expr, role: Any, attribute: str = "") -> Any:
        if not isinstance(node, ast.Name):
            return self.visit(node)
        if node.id in self._local:
            return node
        if (text := quoting.text_of(node.id)) is not None:
            return ast.Constant(ast.literal_eval(text))
        alias = f"_gramfit_{len(self.uses)}"
        name = quoting.name_of(node.id)
        self.uses.append(Use(alias, name, role, attribute, self._moved, self._passed))
        return ast.Name(alias, ast.Load())

    def visit_Name(self, node: ast.Name) -> Any:
        return self._use(node, "value")

    def visit_Attribute(self, node: ast.Attribute) -> Any:
        return ast.Attribute(self._use(node.value, "base", node.attr), node.attr, node.ctx)

    def visit_Call(self, node: ast.Call) -> Any:
        source, called = ast.unparse(node), _called(node)
        before = self._moved, self._passed, self._lagged
        self._moved |= called in _MOVING
        self._lagged |= called in _LAGGING
        function = self._use(node.func, "call")
        self._passed = True
        arguments = [
            self._use(argument, "keys" if called == "C" and place == 0 else "value")
            for place, argument in enumerate(node.args)
        ]
        keywords = [self.visit(keyword) for keyword in node.keywords]
        self._moved, self._passed, self._lagged = before
        return _through("call", source, self._lagged, function, *arguments, keywords=keywords)

    def visit_Subscript(self, node: ast.Subscript) -> Any:
        self.generic_visit(node)
        if not isinstance(node.slice, ast.Slice | ast.Tuple):
            node.slice = _through("key", node.slice)
        return node

    def visit_BinOp(self, node: ast.BinOp) -> Any:
        return _through(
            "operate", type(node.op).__name__, self.visit(node.left), self.visit(node.right)
        )

    def visit_UnaryOp(self, node: ast.UnaryOp) -> Any:
        return _through("operate", type(node.op).__name__, self.visit(node.operand))

    def visit_Compare(self, node: ast.Compare) -> Any:
        if len(node.ops) > 1 or isinstance(node.ops[0], ast.Is | ast.IsNot | ast.In | ast.NotIn):
            return self.generic_visit(node)
        sides = self.visit(node.left), self.visit(node.comparators[0])
        return _through("compare", type(node.ops[0]).__name__, self._lagged, *sides)

    def _visit_scope(self, node: Any) -> Any:
        own = [node.args] if isinstance(node, ast.Lambda) else [g.target for g in node.generators]
        parts = [part for tree in own for part in ast.walk(tree)]
        bound = {part.arg for part in parts if isinstance(part, ast.arg)}
        bound |= {p.id for p in parts if isinstance(p, ast.Name) and isinstance(p.ctx, ast.Store)}
        if not isinstance(node, ast.Lambda):  # What the first loop runs over is named outside.
            first = self.visit(node.generators[0].iter)
            node.generators[0].iter = ast.Constant(None)
        outside, self._local = self._local, self._local | bound
        self.generic_visit(node)
        self._local = outside
        if not isinstance(node, ast.Lambda):
            node.generators[0].iter = first
        return node

    visit_Lambda = visit_ListComp = visit_SetComp = _visit_scope
    visit_DictComp = visit_GeneratorExp = _visit_scope
