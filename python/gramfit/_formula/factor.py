"""One factor of a formula: its code, what the names in it mean, and what it has learned."""

from __future__ import annotations

import builtins
import copy
import importlib
from collections.abc import Container, Mapping
from dataclasses import dataclass, field, fields
from types import ModuleType
from typing import Any

import numpy as np

from gramfit._formula import quoting, transforms
from gramfit._formula.evaluation import Evaluation, StorageEvaluation
from gramfit._formula.frame import Frame
from gramfit._formula.libraries import pandas
from gramfit._formula.program import EVALUATION, Use, compiled
from gramfit._formula.values import Categories, Numbers
from gramfit._input.arrays import NotNumericError
from gramfit._input.frames import is_number
from gramfit._types import Array

_COLUMN = object()
"""The meaning of a name that is a column."""


@dataclass
class Factor:
    """Plain data, so that a stored fit depends on no other library's classes."""

    code: str
    columns: list[str]
    """Those that it reads."""
    variables: dict[str, Any]
    """The caller's functions and constants that it uses."""
    state: dict[str, Any] = field(default_factory=dict)
    """Of each stateful transform, by the code of its call."""
    levels: list[Any] | None = None
    """None for numbers."""
    lags_unseen: bool = False
    """Whether a function in it was found to lag."""
    own_frame: bytes | None = None
    """If its value in a row depends on the batch, the digest of the only columns that it serves."""
    numeric: dict[str, bool] = field(default_factory=dict)
    """For each column that it was fitted on, True if that held numbers and False if text."""
    categorical: dict[str, tuple[list[Any], bool]] = field(default_factory=dict)
    """Those that were categorical, with their categories and whether these were ordered."""
    stored_integers: list[str] | None = None
    """For a fit of format version 1 only: the columns whose integers it read in their own type."""

    @staticmethod
    def bind(code: str, columns: Container[str], scope: Mapping[str, Any]) -> Factor:
        factor = Factor(code, [], {})
        for use in compiled(code).uses:
            meaning = _meaning(use, columns, scope)
            if meaning is _COLUMN:
                factor.columns += [use.name] * (use.name not in factor.columns)
            elif compiled(code).bare and use.name not in scope:
                raise _unknown(use)
            elif use.name in scope and meaning is scope[use.name]:
                # The caller may change a list or an array later.
                mutable = isinstance(meaning, list | dict | set | np.ndarray)
                factor.variables[use.name] = copy.deepcopy(meaning) if mutable else meaning
        return factor

    def to_plain(self) -> dict[str, Any]:
        modules = {n: v.__name__ for n, v in self.variables.items() if isinstance(v, ModuleType)}
        plain = {part.name: getattr(self, part.name) for part in fields(self)}
        others = {n: v for n, v in self.variables.items() if n not in modules}
        return plain | {"variables": others, "modules": modules}

    @staticmethod
    def from_plain(plain: dict[str, Any]) -> Factor:
        modules = {n: importlib.import_module(m) for n, m in plain["modules"].items()}
        rest = {key: value for key, value in plain.items() if key != "modules"}
        return Factor(**rest | {"variables": plain["variables"] | modules})

    @property
    def name(self) -> str:
        return quoting.restore(self.code)

    @property
    def bare(self) -> bool:
        """Whether it is just a column."""
        return compiled(self.code).bare and bool(self.columns)

    def own_row(self, surely: bool = False) -> list[str]:
        """The columns that a row's value is read from in that same row.

        With `surely`, not those that go through a function, which might turn out to lag.
        """
        uses = (use for use in compiled(self.code).uses if self.meaning(use) is _COLUMN)
        doubt = surely or self.lags_unseen
        own = (
            use for use in uses if not use.moved and not (doubt and use.passed and self.variables)
        )
        return list(dict.fromkeys(use.name for use in own))

    def meaning(self, use: Use) -> Any:
        return _meaning(use, self.columns, self.variables)

    def evaluate(
        self, frame: Frame, usable: Array, learning: bool
    ) -> tuple[Numbers | Categories, bool]:
        """Its values in every row, and whether they might depend on other rows."""
        program = compiled(self.code)
        if (
            self.bare
            and (learning or self.levels is not None)
            and (texts := frame.texts(self.name))
        ):
            return Categories.of_texts(texts), False
        if self.bare and (
            self.levels is not None or (learning and _is_text(frame.keys(self.name)))
        ):
            return Categories.of(frame.keys(self.name)), False
        if self.bare and frame.keys(self.name).dtype == np.float64:
            column = np.asarray(self._read(self.name, frame, learning))
            if column.dtype == np.float64:
                return Numbers({"": column}, frame.gaps(self.name)), False
        if learning:
            self.state = {}
        kind = Evaluation if self.stored_integers is None else StorageEvaluation
        evaluation = kind(frame, usable, self.state, learning)
        evaluation.opaque = program.indexing
        names = {EVALUATION: evaluation}
        for use in program.uses:
            meaning = self.meaning(use)
            if meaning is _COLUMN:
                evaluation.opaque |= use.role == "base"
                is_key = use.role == "keys"
                meaning = frame.keys(use.name) if is_key else self._read(use.name, frame, learning)
            elif use.role != "call" and use.name in self.variables:
                evaluation.opaque |= not isinstance(
                    meaning, int | float | str | np.generic | ModuleType
                )
            names[use.alias] = meaning
        try:
            values = evaluation.finish(eval(program.code, names), self.name)
        except (NotNumericError, MemoryError):
            raise
        except Exception as error:
            for name in self.columns:
                refuse_numbers_as_text(name, frame.keys(name), more_than=0.5)
            raise ValueError(
                f"{self.name!r} cannot be evaluated: {quoting.restore(str(error))}"
            ) from error
        return values, evaluation.opaque

    def _read(self, name: str, frame: Frame, learning: bool) -> Any:
        """A column for the code to work on, of the kind that was fitted."""
        if self.stored_integers is not None and not self.bare:
            return frame.in_storage(name, name in self.stored_integers)
        column = frame.values(name)
        if learning:
            if isinstance(column.dtype, pandas.CategoricalDtype):
                self.categorical[name] = column.cat.categories.tolist(), bool(column.cat.ordered)
            elif column.dtype.kind in "fb" or _is_text(column):
                self.numeric[name] = column.dtype.kind in "fb"
        elif self.numeric.get(name) and _is_text(column, categories=False):
            refuse_numbers_as_text(name, column, more_than=None)
        elif self.numeric.get(name) is False and column.dtype.kind in "fb" and column.notna().any():
            raise ValueError(f"column {name!r} was fitted as text, but holds numbers here")
        elif name in self.categorical:
            known, ordered = self.categorical[name]
            new = column[~column.isin(known)].dropna().unique().tolist()
            return column.astype(object).astype(
                pandas.CategoricalDtype(known + new, ordered and not new)
            )
        return column


def refuse_numbers_as_text(name: str, column: Any, more_than: float | None) -> None:
    """Refuses a column of text if more than that share of it is numbers; always, for None."""
    if more_than is None or _is_text(column, categories=False):
        refuse_numeric_levels(name, Categories.of(column), more_than)


def refuse_numeric_levels(name: str, found: Categories, more_than: float | None) -> None:
    """The same for a column of text that has been numbered."""
    numbers = np.array([is_number(value) for value in found.distinct], bool)
    if more_than is not None and not numbers.any():
        return
    counts = np.bincount(found.places[~found.gaps], minlength=len(found.distinct))
    if more_than is not None and counts[numbers].sum() <= more_than * counts.sum():
        return
    others = np.flatnonzero(~numbers & (counts > 0))
    odd = (
        f"values such as {found.distinct[others[0]]!r}"
        if len(others)
        else "numbers as text or categories"
    )
    raise ValueError(
        f"column {name!r} should be numbers but holds {odd}; convert it to numbers, "
        "or wrap it in C() to treat every value as a category"
    )


def _is_text(column: Any, categories: bool = True) -> bool:
    if isinstance(column.dtype, pandas.CategoricalDtype):
        return categories
    return bool(column.dtype.kind == "O" and pandas.api.types.infer_dtype(column) == "string")


def _meaning(use: Use, columns: Container[str], scope: Mapping[str, Any]) -> Any:
    name = use.name
    places = (transforms.GRAMMAR, scope, transforms.TRANSFORMS, vars(builtins))
    others = [place[name] for place in places[use.role != "call" :] if name in place]
    if use.role == "call":
        others = [value for value in others if callable(value)]
    elif use.role == "base" and (owners := [v for v in others if _is_library(v, use.attribute)]):
        others = owners
    elif name in columns:
        return _COLUMN
    if not others:
        raise _unknown(use)
    return others[0]


def _is_library(value: Any, attribute: str) -> bool:
    library = isinstance(value, ModuleType) or value is transforms.TRANSFORMS["contr"]
    return library and hasattr(value, attribute)


def _unknown(use: Use) -> ValueError:
    kind = "a function that it knows" if use.role == "call" else "a column of the frame"
    cure = f"; write np.{use.name}" if use.role == "call" and hasattr(np, use.name) else ""
    return ValueError(f"the formula names {use.name!r}, which is not {kind}{cure}")
