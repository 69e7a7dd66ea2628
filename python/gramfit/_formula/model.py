"""A formula that has been fitted: what turns any frame into the rows of its result."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from gramfit._formula import arithmetic, grammar, handover, quoting
from gramfit._formula.design import Design, Encoded
from gramfit._formula.frame import Frame
from gramfit._formula.libraries import evaluating
from gramfit._formula.response import log_units
from gramfit._formula.rows import UsableRows, per_row
from gramfit._gramfit import Columns
from gramfit._input.factors import Factors, check_unseen
from gramfit._input.inputs import check_indexes
from gramfit._input.keys import marked_missing
from gramfit._input.labels import ONE_TARGET, Labels
from gramfit._models.selection import FORMULA_TERMS
from gramfit._report import advice
from gramfit._types import Array, Data


@dataclass
class Model:
    formula: str
    design: Design
    named: dict[str, Any]
    """The column that each option named, if it did. `clusters` may have named several."""
    written: dict[str, str]
    """All the options, as they would be written."""
    using: str = "fit"

    @staticmethod
    def fit(
        formula: str,
        data: Data,
        using: Callable[..., Any],
        options: dict[str, Any],
        scope: Mapping[str, Any],
        written: dict[str, str],
    ) -> tuple[Model, Any]:
        """The model, and what `using` returns."""
        own = getattr(using, "__module__", None) == "gramfit"
        absorbed = grammar.absorbed(formula)
        if options.pop("absorb", None) is not None:
            raise TypeError('in a formula, absorbed effects follow a bar, as in "y ~ x | firm"')
        if absorbed and not (own and using.__name__ == "fit"):
            raise ValueError("only gf.fit absorbs the factors after |; write them as C() terms")
        intercept = options.pop("intercept", True)
        if intercept not in (True, False):
            raise TypeError(f"intercept must be True or False, not {intercept!r}")
        with evaluating():
            frame = Frame(data)
            named: dict[str, Any] = {
                n: v for n, v in per_row(options).items() if isinstance(v, str)
            }
            if _are_names(options.get("clusters"), frame):
                named["clusters"] = list(options["clusters"])
                written |= advice.written({"clusters": advice.Names(named["clusters"])})
            # A dot leaves out the keys of groups and levels, and the times.
            keys = {
                *map(named.get, ("groups", "folds", "times")),
                *(factor[0] for factor in absorbed if len(factor) == 1),
            }
            terms = grammar.parse(formula, tuple(n for n in frame.names if n not in keys))
            if absorbed or not intercept:
                # The effects hold a constant, so categories are coded as beside an intercept.
                lead = (grammar.INTERCEPT,) if absorbed else ()
                terms = terms._replace(
                    predictors=lead + tuple(t for t in terms.predictors if t.factors)
                )
            design = Design.bind(terms, frame, scope)
            design.own_gaps = own and using.__name__ == "fit_targets"
            model = Model(formula, design, named, written, using.__name__ if own else "fit")
            options |= _columns_for(frame, options, own) | model.absorb(frame)
            encoded = design.learn(
                frame, UsableRows(frame, options, options.get("missing") != "drop")
            )
            X, y = _arguments(encoded, frame) if own else handover.as_pandas(encoded, frame)
        token = advice.CURRENT.set(model.call)
        terms_token = FORMULA_TERMS.set(design.labelled or () if own else ())
        try:
            return model, using(
                X, y, **options, **({} if design.intercept else {"intercept": False})
            )
        finally:
            advice.CURRENT.reset(token)
            FORMULA_TERMS.reset(terms_token)

    def to_plain(self) -> dict[str, Any]:
        return vars(self) | {"design": self.design.to_plain()}

    @staticmethod
    def from_plain(plain: dict[str, Any]) -> Model:
        return replace(Model(**plain), design=Design.from_plain(plain["design"]))

    @property
    def call(self) -> advice.Call:
        terms, logged = self.design.terms, None
        # Under an offset, the model of log y is not that of the log of y less the offset.
        if len(terms.response) == 1 and not terms.offsets:
            response = quoting.restore(" * ".join(terms.response[0].factors), quoted=True)
            logged = f"log({response}) ~ {grammar.right_side(self.formula)}"
        return advice.Call(self.using, self.written, self.formula, logged)

    def of_one_fit(self, design: Design | None = None) -> Model:
        """As if `fit` had made one of many fits, or that of a part of the design."""
        named, written = (
            {name: value for name, value in given.items() if name in advice.SHARED}
            for given in (self.named, self.written)
        )
        formula = grammar.written(design.terms) if design else self.formula
        return Model(formula, design or self.design, named, written)

    def absorb(self, frame: Frame) -> dict[str, Factors]:
        """That option, if the formula has a bar."""
        factors = grammar.absorbed(self.formula)
        return {"absorb": frame.factors(factors, "absorb")} if factors else {}

    def new_rows(self, data: Data, unseen: str = "raise", scale: str = "model") -> NewRows:
        check_unseen(unseen)
        units = log_units(self.design, scale)
        with evaluating():
            frame = Frame(data)
            encoded = self.design.encode(frame, UsableRows(frame, {}, strict=False), False, unseen)
            return NewRows(self, frame, encoded, handover.predictors(encoded, frame), units)

    def observed(
        self, data: Data, y: Data, labels: Labels = ONE_TARGET, **given: Data
    ) -> tuple[Columns, Columns, dict[str, Data]]:
        """X, y and the `given` options. One that is None is the column that the fit named.

        Rows that `labels` left out are missing.
        """
        if y is not None:
            raise TypeError("a formula fit takes the frame alone; its formula gives y")
        given = {
            name: self.named.get(name) if value is None else value for name, value in given.items()
        }
        with evaluating():
            frame, encoded, options = self._encode_observed(data, given, labels)
            return *_arguments(encoded, frame), {
                name: options.get(name) for name in given
            } | self.absorb(frame)

    def as_pandas(self, data: Data) -> tuple[Any, Any]:
        with evaluating():
            frame, encoded, _ = self._encode_observed(data, {})
            return handover.as_pandas(encoded, frame)

    def _encode_observed(
        self, data: Data, given: dict[str, Data], labels: Labels = ONE_TARGET
    ) -> tuple[Frame, Encoded, Any]:
        """A row that took no part in the fit may have a level that the fit lacks."""
        frame = Frame(data)
        present = {n: c for n, c in self.named.items() if all(map(frame.__contains__, _listed(c)))}
        options = _columns_for(frame, present | given) | self.absorb(frame)
        if (gaps := labels.gaps(frame.rows)) is not None:
            options["weights"] = marked_missing(options.get("weights"), gaps)
        rows = UsableRows(frame, options, strict=False)
        encoded = self.design.encode(frame, rows, response=True)
        if rows.keyless.any():
            missing = rows.keyless if encoded.missing is None else rows.keyless | encoded.missing
            encoded = encoded._replace(missing=missing)
        return frame, encoded, options


@dataclass
class NewRows:
    """Rows to predict, and the way from what a result says of them to what the user asked."""

    model: Model
    frame: Frame
    encoded: Encoded
    X: Columns
    log_units: list[float] | None

    def option(self, name: str, value: Data = None) -> Data:
        """By default, the column that the fit named, if this frame has it."""
        if value is None and name in self.model.named and self.model.named[name] in self.frame:
            value = self.model.named[name]
        return _columns_for(self.frame, {name: value}).get(name)

    def keys(self, unseen: str | None = None) -> dict[str, Any]:
        """The options that give a result with effects the levels of these rows."""
        absorb = self.model.absorb(self.frame)
        return absorb | {"unseen": unseen} if absorb and unseen else absorb

    def finish(self, values: Array, excess: Callable[[Any], Any] | None = None) -> Array:
        """Adds the offset, blanks the missing rows, and undoes any logarithm.

        For a mean, `excess(unit)` is the log of the mean of exp(unit * noise). Rows are on the
        first axis of `values`, and several targets on the last.
        """
        if self.encoded.offset is not None:
            values = (values.T + arithmetic.as_floats(self.encoded.offset)).T
        if self.encoded.missing is not None:
            values[self.encoded.missing] = np.nan
        if self.log_units is None:
            return values
        unit = np.squeeze(self.log_units)
        with np.errstate(over="ignore"):
            return np.asarray(np.exp(unit * values + (excess(unit) if excess else 0)))


def _arguments(encoded: Encoded, frame: Frame) -> tuple[Columns, Columns]:
    return handover.predictors(encoded, frame), handover.response(encoded, frame)


def _listed(names: str | list[str]) -> list[str]:
    return [names] if isinstance(names, str) else names


def _are_names(value: Any, frame: Frame) -> bool:
    """Whether it is a list of columns' names, and not a text for each row."""
    if not isinstance(value, list | tuple) or not value or not isinstance(value[0], str):
        return False
    return all(isinstance(n, str) for n in value) and (
        len(value) != frame.rows or all(n in frame for n in value)
    )


def _columns_for(frame: Frame, options: Mapping[str, Any], own: bool = True) -> dict[str, Data]:
    """The options that have a value for each row, with a name replaced by its column.

    For gramfit's `own` calls, the keys of named clusters are numbered just once.
    """
    given = per_row(options)
    check_indexes(frame=frame.data, **given)
    for option, value in given.items():
        if not (isinstance(value, str) or (option == "clusters" and _are_names(value, frame))):
            continue
        names = [value] if isinstance(value, str) else value
        paired = option == "clusters" and own
        parts = [name.split(":") if paired and name not in frame else [name] for name in names]
        if absent := [name for part in parts for name in part if name not in frame]:
            raise ValueError(f"the frame has no column {absent[0]!r}")
        if paired:
            given[option] = frame.factors(parts, option)
        else:
            columns = {name: frame.native(name) for name in names}
            given[option] = columns[value] if isinstance(value, str) else columns
    return given
