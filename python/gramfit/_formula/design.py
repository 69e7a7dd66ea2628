"""The pipeline: evaluate each factor, decide the rows, learn levels and state, encode."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial, reduce
from typing import Any, NamedTuple

import numpy as np

from gramfit._formula import arithmetic, batches, blocks
from gramfit._formula.factor import Factor, refuse_numbers_as_text, refuse_numeric_levels
from gramfit._formula.frame import Frame
from gramfit._formula.grammar import INTERCEPT, Term, Terms
from gramfit._formula.rows import UsableRows
from gramfit._formula.values import MISSING, UNSEEN, Categories, Numbers
from gramfit._gramfit import max_columns
from gramfit._report.warning import RankWarning, warn
from gramfit._types import Array


class Encoded(NamedTuple):
    """A column is an array, a `CodedColumn`, or one of the frame's own if that will do."""

    X: dict[str, Any]
    y: dict[str, Any]
    """Less the offset."""
    offset: Array | None
    missing: Array | None
    """The rows in which a term has no value, though a column may hold one."""


@dataclass
class Design:
    terms: Terms
    factors: dict[str, Factor]
    names: list[str] | None = None
    """Of the columns of X, once they are learned."""
    labelled: tuple[tuple[Any, ...], ...] | None = None
    """The terms, as `Labels` holds them. A fit of format version 1 has none."""
    own_gaps: bool = False
    """Whether a gap in the response leaves its row to the other targets."""

    @staticmethod
    def bind(terms: Terms, frame: Frame, scope: Mapping[str, Any]) -> Design:
        factors = {code: Factor.bind(code, frame, scope) for code in _codes(*terms)}
        for factor in factors.values():
            for name, value in factor.variables.items():
                shape = getattr(value, "shape", None)
                # It could be paired with the wrong rows, and would be no use for predicting.
                if factor.name == name or (isinstance(shape, tuple) and shape[:1] == (frame.rows,)):
                    raise ValueError(
                        f"the formula names {name!r}, which is one of your variables and not a "
                        "column of the frame; add it to the frame"
                    )
        return Design(terms, factors)

    def to_plain(self) -> dict[str, Any]:
        return {
            "terms": {
                side: list(map(tuple, terms)) for side, terms in self.terms._asdict().items()
            },
            "factors": [factor.to_plain() for factor in self.factors.values()],
            "names": self.names,
            "labelled": self.labelled,
            "own_gaps": self.own_gaps,
        }

    @staticmethod
    def from_plain(plain: dict[str, Any]) -> Design:
        terms = {
            side: tuple(Term(*term) for term in terms) for side, terms in plain["terms"].items()
        }
        factors = {factor["code"]: Factor.from_plain(factor) for factor in plain["factors"]}
        return Design(Terms(**terms), factors, plain["names"], plain["labelled"], plain["own_gaps"])

    def with_response(self, target: int) -> Design:
        """That of one target, which must be a whole term."""
        return replace(self, terms=self.terms._replace(response=(self.terms.response[target],)))

    def with_predictors(self, chosen: Sequence[int]) -> Design:
        """That of some terms but the intercept, which include all that they need."""
        assert self.labelled is not None
        assert self.names is not None
        own = [term for term in self.terms.predictors if term.factors]
        terms = self.terms._replace(
            predictors=(INTERCEPT,) * self.intercept + tuple(own[t] for t in chosen)
        )
        names: list[str] = []
        labelled = []
        for name, columns, *others in (self.labelled[t] for t in chosen):
            places = range(len(names), len(names) + len(columns))
            labelled.append((name, places, *(tuple(map(chosen.index, each)) for each in others)))
            names += [self.names[j] for j in columns]
        return Design(
            terms, {code: self.factors[code] for code in _codes(*terms)}, names, tuple(labelled)
        )

    @property
    def intercept(self) -> bool:
        return INTERCEPT in self.terms.predictors

    def learn(self, frame: Frame, rows: UsableRows) -> Encoded:
        encoded = _Encoder(self, self.terms, frame, rows, learning=True).encode("raise")
        self.names = list(encoded.X)
        return encoded

    def encode(
        self, frame: Frame, rows: UsableRows, response: bool, unseen: str = "raise"
    ) -> Encoded:
        terms = self.terms if response else self.terms._replace(response=())
        return _Encoder(self, terms, frame, rows, learning=False).encode(unseen)


def _codes(*sides: Iterable[Term]) -> list[str]:
    return list(dict.fromkeys(code for side in sides for term in side for code in term.factors))


class _Encoder:
    def __init__(
        self, design: Design, terms: Terms, frame: Frame, rows: UsableRows, learning: bool
    ) -> None:
        self.design, self.terms, self.learning = design, terms, learning
        self.frame, self.rows = frame, rows
        self.factors = {code: design.factors[code] for code in _codes(*terms)}
        self.values: dict[str, Numbers | Categories] = {}
        self.codes: dict[str, Array] = {}
        apart = _codes(terms.response) if design.own_gaps else ()
        self.apart = set(apart).difference(_codes(terms.predictors, terms.offsets))

    @cached_property
    def missing(self) -> Array:
        return np.zeros(self.frame.rows, bool)

    def encode(self, unseen: str) -> Encoded:
        # A term that is a column of numbers goes to the core as it lies, gaps and all.
        worked = {
            code
            for side in self.terms
            for term in side
            for code in term.factors
            if len(term.factors) > 1 or term.scale != 1 or not self._is_plain(code)
        }
        if worked and not self.learning and not self.terms.response and self._nothing_to_predict():
            X = dict.fromkeys(self.design.names or (), np.zeros(self.frame.rows))
            return Encoded(X, {}, None, self.missing)
        if worked or self.terms.offsets:
            worked.update(_codes(self.terms.response, self.terms.offsets))
            self._evaluate([factor for code, factor in self.factors.items() if code in worked])
            self._find_codes(unseen)
        X, y = self._columns(self.terms.predictors, True), self._columns(self.terms.response)
        if self.design.names is not None and list(X) != self.design.names:
            if absent := [name for name in self.design.names if name not in X]:
                raise ValueError(
                    f"these rows give no column {absent[0]!r}, because the contrasts depend on the "
                    "rows that are passed together; write the base level as a constant"
                )
            X = {name: X[name] for name in self.design.names}
        offsets = self._columns(self.terms.offsets).values()
        if len(offsets) > len(self.terms.offsets):
            raise ValueError("an offset must be one column of numbers; add its columns up")
        offset = reduce(partial(arithmetic.operate, "Add"), offsets) if offsets else None
        if offset is not None:
            y = {name: arithmetic.operate("Sub", column, offset) for name, column in y.items()}
        return Encoded(X, y, offset, self.missing if self.values and self.missing.any() else None)

    def _is_plain(self, code: str) -> bool:
        factor = self.factors[code]
        return factor.bare and factor.levels is None and self.frame.holds_numbers(factor.name)

    def _nothing_to_predict(self) -> bool:
        """A column with no value has no type to speak of, so no code can be run on it."""
        self._drop_own_gaps()
        return bool(self.missing.all())

    def _drop_own_gaps(self) -> None:
        for factor in self.factors.values():
            for column in () if factor.code in self.apart else factor.own_row(surely=self.learning):
                self.missing |= self.rows.drop_gaps_of(column)

    def _evaluate(self, factors: list[Factor]) -> None:
        frame, rows = self.frame, self.rows
        self._drop_own_gaps()
        learned_from = {}
        for factor in factors:
            for column in () if factor.bare else factor.columns:
                rows.refuse_infinity(column)
            batches.require_own_frame(factor, frame)
            self._require_rows()
            learned_from[factor.code] = rows.usable
            values, opaque = factor.evaluate(frame, rows.usable, self.learning)
            if self.learning and opaque:
                batches.examine(factor, frame, rows.usable, values)
            through_functions = self.learning and factor.variables and factor.code not in self.apart
            for column in factor.own_row() if through_functions else ():
                self.missing |= rows.drop_gaps_of(column)
            self._take(factor, values)
        # A term with gaps of its own, such as a lag, changes the rows that the others learn from.
        while stale := [
            f
            for f in factors
            if self.learning and f.state and not np.array_equal(learned_from[f.code], rows.usable)
        ]:
            for factor in stale:
                self._require_rows()
                learned_from[factor.code] = rows.usable
                self._take(factor, factor.evaluate(frame, rows.usable, learning=True)[0])
        self._require_rows()

    def _take(self, factor: Factor, values: Numbers | Categories) -> None:
        self.values[factor.code] = values
        if factor.code in self.apart:
            if isinstance(values, Numbers):
                gaps = reduce(np.logical_or, map(self.frame.gaps, factor.own_row()), values.gaps)
                values.columns = {k: np.where(gaps, np.nan, v) for k, v in values.columns.items()}
            return
        if self.learning and values.gaps.all():
            raise ValueError(f"the term {factor.name!r} is NaN in every row")
        self.missing |= values.gaps
        self.rows.drop(values.gaps, f"the term {factor.name!r}")

    def _require_rows(self) -> None:
        if self.learning and not self.rows.usable.any():
            raise ValueError(
                "no row is left to fit: there are none, or each is missing or has weight 0"
            )

    def _find_codes(self, unseen: str) -> None:
        for code, values in list(self.values.items()):
            factor = self.factors[code]
            # A fit of format version 1 did not store the levels of hashed(), which are given.
            if isinstance(values, Categories) and (
                self.learning or (values.levels and not factor.levels)
            ):
                self._learn_levels(factor, values)
            if factor.levels is None:
                if isinstance(values, Categories):
                    self.values[code] = self._as_numbers(factor, values)
                continue
            if isinstance(values, Numbers):
                values = self.values[code] = Categories.of(values.columns[""])
            codes = self.codes[code] = values.codes(factor.levels)
            if codes.min(initial=0) > UNSEEN:
                continue
            new = codes == UNSEEN
            if unseen == "raise" and (found := new & self.rows.usable).any():
                row = int(found.argmax())
                cure = (
                    "name it in levels="
                    if self.learning
                    else 'pass unseen="nan", or fit with such rows'
                )
                level = str(values.distinct[values.places[row]])
                raise ValueError(
                    f"{factor.name!r} has the category {level!r} at row {row}, which is not among "
                    f"those that were fitted; {cure}"
                )
            self.missing |= new
            codes[new] = MISSING

    def _learn_levels(self, factor: Factor, values: Categories) -> None:
        if factor.code in _codes(self.terms.response, self.terms.offsets):
            role = "response" if factor.code in _codes(self.terms.response) else "offset"
            raise ValueError(f"the {role} holds categories or text; a regression needs numbers")
        if factor.bare and self.frame.texts(factor.name):
            refuse_numeric_levels(factor.name, values, more_than=0.5)
        elif factor.bare:
            refuse_numbers_as_text(factor.name, self.frame.keys(factor.name), more_than=0.5)
        try:
            factor.levels = values.levels_among(self.rows.usable)
        except TypeError as error:
            raise TypeError(
                f"{factor.name!r} mixes values that cannot be sorted: {error}"
            ) from None

    def _as_numbers(self, factor: Factor, values: Categories) -> Numbers:
        """What was fitted as numbers has come as categories."""
        numbers = arithmetic.widened(values.table()[:, 0])
        if numbers.dtype == object and not arithmetic.is_long(numbers):
            refuse_numbers_as_text(factor.name, numbers, more_than=None)
        return Numbers({"": numbers}, values.gaps)

    def _columns(self, terms: tuple[Term, ...], are_predictors: bool = False) -> dict[str, Any]:
        if not terms:
            return {}
        spanning = {
            code for code, values in self.values.items() if are_predictors and _spans(values)
        }
        planned = [
            (block, [self._part(code, reduced) for code, reduced in block.factors])
            for block in blocks.blocks_of(terms, frozenset(spanning))
        ]
        if (total := sum(blocks.width(parts) for _, parts in planned)) > max_columns:
            widest = max(planned, key=lambda plan: blocks.width(plan[1]))[0]
            raise ValueError(
                f"the formula makes {total} columns, more than the limit of {max_columns}; most "
                f"come from {':'.join(self.factors[code].name for code, _ in widest.factors)!r}. "
                "A category after | is absorbed, and has no such limit"
            )
        if self.learning and are_predictors:
            widths = [0] * len(terms)
            for block, parts in planned:
                widths[block.term] += blocks.width(parts)
            self.design.labelled = blocks.labelled_terms(terms, frozenset(spanning), tuple(widths))
        columns = []
        empty: dict[str, None] = {}
        for block, parts in planned:
            names = [self.factors[code].name for code, _ in block.factors]
            empty |= {
                name: None for name, part in zip(names, parts, strict=True) if not part.suffixes
            }
            columns += blocks.expand(names, parts, block.scale)
        for name in empty if self.learning else ():
            warn(f"{name!r} has only one level, so it adds no column", RankWarning)
        if len(named := dict(columns)) < len(columns):
            repeated = Counter(name for name, _ in columns).most_common(1)[0][0]
            raise ValueError(
                f"the formula makes two columns named {repeated!r}; rename the column or the level"
            )
        return named

    def _part(self, code: str, reduced: bool) -> blocks.Coded | blocks.Plain:
        factor, values = self.factors[code], self.values.get(code)
        if values is None:
            return blocks.Plain([""], [self.frame.native(factor.name)])
        if isinstance(values, Numbers):
            return blocks.plain(values, reduced)
        try:
            return blocks.coded(self.codes[code], factor.levels or [], values.contrasts, reduced)
        except (TypeError, ValueError) as error:
            raise ValueError(
                f"the contrasts of {factor.name!r} do not suit its levels: {error}"
            ) from error


def _spans(values: Numbers | Categories) -> bool:
    return values.redundant is not None if isinstance(values, Numbers) else values.spans_intercept
