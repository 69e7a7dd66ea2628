"""Turns a frame into the columns of a formula, by formulaic, with no row lost or misread.

Left to itself, formulaic gives an unseen or null category the baseline's columns, and lets one null
spoil a whole `center()`. So the encoding is learned from complete rows and checked as it is used.
"""

from __future__ import annotations

import ast
import importlib
import re
import warnings
from collections.abc import Mapping
from types import ModuleType
from typing import Any

import narwhals as nw
import numpy as np

from gramfit._arrays import not_numeric
from gramfit._extras import require
from gramfit._frames import is_number, wrap
from gramfit._types import Array

formulaic = require("formulaic", "formula")
pandas = require("pandas", "formula")


class Encoding:
    """One side of a formula."""

    def __init__(self, terms: Any, available: Mapping[str, Any], scope: Mapping[str, Any]) -> None:
        factors = [factor for term in terms for factor in term.factors]
        used = {factor.expr: _names_in(factor) for factor in factors}
        names = list(dict.fromkeys(name for found in used.values() for name in found))
        self.columns = [name for name in names if name in available]
        self.context = {n: scope[n] for n in names if n not in available and n in scope}
        self.bare = [f.expr for f in factors if f.eval_method.value == "lookup"]
        self.coded = {name for expr in used if expr.startswith("C(") for name in used[expr]}
        self.numeric: set[str] = set()
        self.intercept = any(str(term) == "1" for term in terms)
        self.additive = (
            len(terms) - self.intercept == len(self.bare) == len(factors) - self.intercept
        )
        self.spec = formulaic.ModelSpec(formula=terms, na_action="ignore", output="pandas")
        for name in self.bare:
            if name not in available and name not in scope:
                raise ValueError(f"the formula names {name!r}, which is not a column of the frame")

    def __getstate__(self) -> dict[str, Any]:
        modules = {n: v.__name__ for n, v in self.context.items() if isinstance(v, ModuleType)}
        context = {n: v for n, v in self.context.items() if n not in modules}
        return self.__dict__ | {"context": context, "modules": modules}

    def __setstate__(self, state: dict[str, Any]) -> None:
        modules = {n: importlib.import_module(m) for n, m in state.pop("modules").items()}
        self.__dict__ = state | {"context": state["context"] | modules}

    def read(self, frame: nw.DataFrame[Any]) -> Any:
        """The raw columns that this side uses, in pandas."""
        labels = {str(label): label for label in frame.columns}
        if absent := [name for name in self.columns if name not in labels]:
            raise ValueError(f"the frame has no column {absent[0]!r}, which the formula uses")
        columns = {n: _raw(frame.get_column(labels[n]), n in self.coded) for n in self.columns}
        raw = pandas.DataFrame(columns, index=pandas.RangeIndex(len(frame)), copy=False)
        for name in self.columns:
            if name in self.numeric and raw[name].dtype.kind not in "fiub":
                if raw[name].notna().any():
                    _refuse_numbers_as_text(name, raw[name], share=0)
                raw[name] = np.nan
            if name in self.bare and raw[name].dtype.kind in "Mm":
                raise not_numeric(f"column {name!r}", "dates")
        return raw

    def learn(self, raw: Any, usable: Array) -> Any:
        """Fixes the levels and the transforms' state from the usable rows, and encodes all."""
        known = raw if usable.all() else raw[usable].reset_index(drop=True)
        for name in self.columns:
            if known[name].dtype == "category":
                known[name] = known[name].cat.remove_unused_categories()
            elif known[name].dtype.kind in "fiub":
                self.numeric.add(name)
            elif name in self.bare:
                _refuse_numbers_as_text(name, known[name])
        matrix = self._evaluate(known, np.ones(len(known), bool))
        return matrix if known is raw else self.encode(raw, usable)

    def encode(self, raw: Any, usable: Array) -> Any:
        """A row for each row, NaN where it is not usable. All stay in place, for `lag`."""
        if not usable.all():
            # An unusable row borrows a category, which is then blanked with the rest of the row.
            raw = raw.copy()
            for name in self.columns if usable.any() else ():
                if name in self.coded or raw[name].dtype.kind == "O":
                    raw.loc[~usable, name] = raw[name].iloc[usable.argmax()]
        return self._evaluate(raw, usable)

    def _evaluate(self, raw: Any, usable: Array) -> Any:
        # Terms that are plain numeric columns need no encoding, and so no copy.
        plain = self.additive and self.numeric.issuperset(self.bare)
        columns, usable = (raw, usable) if plain else self._materialise(raw, usable)
        if usable.all():
            return columns
        return columns.mask(np.broadcast_to(~usable[:, None], columns.shape))

    def _materialise(self, raw: Any, usable: Array) -> tuple[Any, Array]:
        materializer = self.spec.get_materializer(raw, context=self.context)
        try:
            with warnings.catch_warnings():
                warnings.filterwarnings("ignore", "Data has categories|Constructing a Categorical")
                matrix = materializer.get_model_matrix(self.spec)
        except formulaic.errors.FormulaicError as error:
            for name in self.columns:
                if raw[name].dtype == object and name not in self.coded:
                    _refuse_numbers_as_text(name, raw[name])
            raise ValueError(f"the formula cannot be evaluated: {error}") from error
        if self.spec.structure is None:
            self.spec = matrix.model_spec

        for expr, (_, state) in self.spec.encoder_state.items():
            if "categories" not in state:
                continue
            values = pandas.Series(materializer.factor_cache[expr].values.__wrapped__)
            usable = usable & values.notna().to_numpy()
            if (unseen := usable & ~values.isin(state["categories"]).to_numpy()).any():
                row = int(unseen.argmax())
                raise ValueError(
                    f"{expr!r} has the category {str(values.iloc[row])!r} at row {row}, which is "
                    "not among those that were fitted; drop such rows, or fit with them"
                )
        return matrix.__wrapped__.iloc[:, int(self.intercept) :], usable


def as_frame(value: Any) -> nw.DataFrame[Any]:
    frame = wrap(pandas.DataFrame(value) if isinstance(value, Mapping) else value, "the frame")
    if not isinstance(frame, nw.DataFrame):
        raise TypeError(f"a formula needs a data frame, not a {type(value).__name__}")
    return frame


def parse(formula: str, frame: nw.DataFrame[Any], scope: Mapping[str, Any]) -> list[Encoding]:
    """The encodings of X and of y."""
    available = dict.fromkeys(map(str, frame.columns))
    try:
        context = {"__formulaic_variables_available__": list(available)}
        parsed = formulaic.Formula(formula, _context=context)
    except (formulaic.errors.FormulaicError, SyntaxError) as error:
        raise ValueError(f"the formula cannot be read: {error}") from None
    sides = [getattr(parsed, side, None) for side in ("rhs", "lhs")]
    if not all(isinstance(side, formulaic.SimpleFormula) for side in sides):
        raise ValueError(f'the formula must have the form "y ~ terms", unlike {formula!r}')
    return [Encoding(side, available, scope) for side in sides]


def _names_in(factor: Any) -> list[str]:
    if factor.eval_method.value != "python":
        return [factor.expr] if factor.eval_method.value == "lookup" else []
    quoted = re.compile("`([^`]*)`")
    names: list[str] = quoted.findall(factor.expr)
    for node in ast.walk(ast.parse(quoted.sub("(0)", factor.expr))):
        if isinstance(node, ast.Name):
            names.append(node.id)
        elif isinstance(node, ast.Call) and getattr(node.func, "id", "") == "Q":
            names += [str(a.value) for a in node.args if isinstance(a, ast.Constant)]
    return names


def _raw(series: nw.Series[Any], coded: bool) -> Any:
    """Numbers become float64, so that powers and products neither overflow nor lose digits."""
    dtype = series.dtype
    is_pandas = series.implementation.is_pandas()
    if dtype.is_numeric() or dtype == nw.Boolean:
        exact = coded or dtype in (nw.Boolean, nw.Float32)
        if exact and series.null_count() == 0 and dtype != nw.Decimal:
            return series.to_numpy()
        return (series if dtype == nw.Float32 else series.cast(nw.Float64)).to_numpy()
    if is_pandas:
        column = series.to_native().reset_index(drop=True)
        if column.dtype == "category" or dtype.is_temporal():
            return column
        if column.dtype == object and pandas.api.types.infer_dtype(column) in _NUMBERS:
            return pandas.to_numeric(column).astype(np.float64)
        return pandas.Series(column.to_numpy(object, na_value=None), dtype=object)
    if isinstance(dtype, nw.Enum):
        return pandas.Categorical(series.to_list(), categories=dtype.categories)
    if dtype.is_temporal():
        return series.to_numpy()
    return pandas.Series(series.cast(nw.String).to_numpy(), dtype=object)


_NUMBERS = ("floating", "integer", "mixed-integer-float", "decimal", "boolean")


def _refuse_numbers_as_text(name: str, column: Any, share: float = 0.5) -> None:
    counts = column.value_counts(sort=False)
    numbers = np.array([is_number(value) for value in counts.index], bool)
    if share and counts[numbers].sum() <= share * counts.sum():
        return
    odd = f"such as {counts.index[~numbers][0]!r}" if not numbers.all() else "stored as text"
    raise ValueError(
        f"column {name!r} should be numbers but has text values ({odd}); convert it to numbers, "
        "or wrap it in C() to treat every value as a category"
    )
