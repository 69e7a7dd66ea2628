"""Turns a frame into the columns of a formula, by formulaic, with no row lost or misread.

Left to itself, formulaic gives an unseen or null category the baseline's columns, and lets one null
spoil a whole `center()`. So the encoding is learned from complete rows and checked as it is used.
"""

from __future__ import annotations

import importlib
import os
import threading
import warnings
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from types import ModuleType
from typing import Any

import narwhals as nw
import numpy as np

from gramfit._arrays import not_numeric
from gramfit._grammar import formulaic, names_in, restore
from gramfit._raw import (
    holds_dates,
    pandas,
    raw_column,
    refuse_numbers_as_text,
    without_nullable_types,
)
from gramfit._types import Array
from gramfit._warnings import RankWarning, warn

_ORDERED = {
    "lag",
    ".shift",
    ".diff",
    ".pct_change",
    ".rolling",
    ".ewm",
    ".expanding",
    ".cumsum",
    ".roll",
}
"""Transforms that look at neighbouring rows, which must therefore stay in place."""

_turn = [threading.RLock()]
os.register_at_fork(after_in_child=lambda: _turn.append(threading.RLock()))


@contextmanager
def _in_turn() -> Iterator[None]:
    """`catch_warnings`, here and in pandas, leaves filters behind if two threads overlap in it."""
    with _turn[-1]:
        yield


class Encoding:
    """One side of a formula. `columns` gives the true name of each identifier in it."""

    def __init__(self, terms: Any, columns: Mapping[str, str], scope: Mapping[str, Any]) -> None:
        factors = [factor for term in terms for factor in term.factors]
        used = {factor.expr: names_in(factor) for factor in factors}
        names = list(dict.fromkeys(name for found in used.values() for name in found))
        self.columns = {key: columns[key] for key in names if key in columns}
        self.context = {n: scope[n] for n in names if n not in columns and n in scope}
        self.bare = [f.expr for f in factors if f.eval_method.value == "lookup"]
        self.coded = {name for expr in used if expr.startswith("C(") for name in used[expr]}
        self.ordered = not _ORDERED.isdisjoint(names)
        self.intercept = any(str(term) == "1" for term in terms)
        self.additive = len(terms) == len(self.bare) + self.intercept == len(factors)
        self.spec = formulaic.ModelSpec(formula=terms, na_action="ignore", output="pandas")
        # Learned from the rows of the fit:
        self.numeric: set[str] = set()
        self.categorical: set[str] = set()
        self.names: list[str] = []
        for name in self.bare:
            if name not in columns and name not in scope:
                raise ValueError(f"the formula names {name!r}, which is not a column of the frame")

    def __getstate__(self) -> dict[str, Any]:
        modules = {n: v.__name__ for n, v in self.context.items() if isinstance(v, ModuleType)}
        context = {n: v for n, v in self.context.items() if n not in modules}
        return self.__dict__ | {"context": context, "modules": modules}

    def __setstate__(self, state: dict[str, Any]) -> None:
        modules = {n: importlib.import_module(m) for n, m in state.pop("modules").items()}
        self.__dict__ = state | {"context": state["context"] | modules}

    @_in_turn()
    def read(self, frame: nw.DataFrame[Any]) -> Any:
        """The raw columns that this side uses, in pandas, by their identifiers."""
        labels = {str(label): label for label in frame.columns}
        if absent := [name for name in self.columns.values() if name not in labels]:
            raise ValueError(f"the frame has no column {absent[0]!r}, which the formula uses")
        columns = {
            key: raw_column(frame.get_column(labels[name]), key in self.coded | self.categorical)
            for key, name in self.columns.items()
        }
        raw = pandas.DataFrame(columns, index=pandas.RangeIndex(len(frame)), copy=False)
        for key, name in self.columns.items():
            numeric = columns[key].dtype.kind in "fiub"
            if numeric and key in self.categorical:
                raw[key] = raw[key].astype("category")
            elif not numeric and key in self.numeric and key not in self.coded:
                if raw[key].notna().any():
                    refuse_numbers_as_text(name, raw[key], share=0)
                raw[key] = np.nan
            elif not numeric and key in self.bare and holds_dates(raw[key]):
                raise not_numeric(f"column {name!r}", "dates")
        return raw

    @_in_turn()
    def learn(self, raw: Any, usable: Array) -> Any:
        """Fixes the levels and the transforms' state from the usable rows, and encodes all."""
        known = _subset(raw, usable)
        for key, column in list(known.items()):
            (self.numeric if column.dtype.kind in "fiub" else self.categorical).add(key)
            if column.dtype == "category":
                known[key] = column.cat.remove_unused_categories()
            elif key in self.bare and key not in self.numeric:
                refuse_numbers_as_text(self.columns[key], column)
        matrix = self._evaluate(known, np.flatnonzero(usable))
        self.names = list(matrix.columns)
        for name, column in matrix.items():
            if column.dtype.kind == "f" and np.isnan(column.iloc[-1]) and column.isna().all():
                raise ValueError(
                    f"the term {name!r} is NaN in every row; a transform such as center() spreads "
                    "one undefined value, like the log of a negative number, to all"
                )
        for expr, (_, state) in self.spec.encoder_state.items():
            if self.intercept and len(state.get("categories", ())) == 1:
                warn(
                    f"{restore(expr, self.columns)!r} has only one level, so it adds no column",
                    RankWarning,
                )
        return (
            self.encode(raw, usable)
            if self.ordered and not usable.all()
            else _spread(matrix, usable)
        )

    @_in_turn()
    def encode(self, raw: Any, usable: Array) -> Any:
        """A row for each row, NaN where it is not usable."""
        if not usable.any():
            return pandas.DataFrame(np.nan, raw.index, self.names)
        if not self.ordered:
            return _spread(self._evaluate(_subset(raw, usable), np.flatnonzero(usable)), usable)
        # An unusable row borrows its categories, and is blanked afterwards.
        raw = raw.copy()
        for key in (self.coded | self.categorical).intersection(self.columns):
            raw.loc[~usable, key] = raw[key].iloc[usable.argmax()]
        return _spread(self._evaluate(raw, np.arange(len(raw)))[usable], usable)

    def _evaluate(self, raw: Any, rows: Array) -> Any:
        """`rows` are the numbers of these rows in the frame."""
        raw = without_nullable_types(raw)
        # Terms that are plain numeric columns need no encoding, and so no copy.
        plain = self.additive and self.numeric.issuperset(self.bare)
        matrix = raw if plain else self._materialise(raw, rows)
        return matrix.set_axis([restore(name, self.columns) for name in matrix.columns], axis=1)

    def _materialise(self, raw: Any, rows: Array) -> Any:
        materializer = self.spec.get_materializer(raw, context=self.context)
        try:
            with warnings.catch_warnings():
                warnings.filterwarnings("ignore", "Data has categories|Constructing a Categorical")
                matrix = materializer.get_model_matrix(self.spec)
        except formulaic.errors.FormulaicError as error:
            for key, name in self.columns.items():
                if raw[key].dtype == object and key not in self.coded:
                    refuse_numbers_as_text(name, raw[key])
            reason = restore(str(error), self.columns)
            raise ValueError(f"the formula cannot be evaluated: {reason}") from error
        if self.spec.structure is None:
            self.spec = matrix.model_spec

        columns = matrix.__wrapped__.iloc[:, int(self.intercept) :]
        for expr, (_, state) in self.spec.encoder_state.items():
            if "categories" not in state:
                continue
            values = pandas.Series(materializer.factor_cache[expr].values.__wrapped__)
            odd = ~values.isin(state["categories"]).to_numpy()
            if not odd.any():
                continue
            if (unseen := odd & values.notna().to_numpy()).any():
                at = int(unseen.argmax())
                raise ValueError(
                    f"{restore(expr, self.columns)!r} has the category {str(values.iloc[at])!r} at "
                    f"row {rows[at]}, which is not among those that were fitted; drop such rows, "
                    "or fit with them"
                )
            columns = columns.mask(np.broadcast_to(odd[:, None], columns.shape))
        return columns


def _subset(raw: Any, usable: Array) -> Any:
    return raw.copy(deep=False) if usable.all() else raw[usable].reset_index(drop=True)


def _spread(matrix: Any, usable: Array) -> Any:
    if usable.all():
        return matrix
    return matrix.set_axis(np.flatnonzero(usable)).reindex(pandas.RangeIndex(len(usable)))
