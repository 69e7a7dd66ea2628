"""Fits written as R-style formulas."""

from __future__ import annotations

import sys
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

from gramfit._arrays import as_numbers
from gramfit._fit import Fit, fit
from gramfit._inputs import check_indexes, pandas_index, prepare
from gramfit._labels import library_of
from gramfit._types import Array, Data, Missing, Rows

if TYPE_CHECKING:
    from gramfit._encoding import Encoding


class FormulaFit(Fit):
    """A `Fit` whose methods take a frame in place of X and y, and reuse the fitted encoding."""

    __slots__ = ("_factors", "_formula", "_sides")
    _formula: str
    _sides: list[Encoding]
    _factors: dict[str, str]
    """The columns that were named as weights or counts."""

    def __getstate__(self) -> dict[str, Any]:
        own = {"formula": self._formula, "sides": self._sides, "factors": self._factors}
        return super().__getstate__() | own

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(state)
        self._formula, self._sides, self._factors = (
            state["formula"],
            state["sides"],
            state["factors"],
        )

    @property
    def formula(self) -> str:
        return self._formula

    def design(self, frame: Data) -> tuple[Any, Any]:
        """X, without the intercept, and y, in pandas: for calls such as `fit_student_t`."""
        return self._encode(frame, 0), _response(self._encode(frame, 1))

    def _encode(self, data: Data, side: int) -> Any:
        from gramfit._raw import as_frame

        raw = self._sides[side].read(as_frame(data))
        return _indexed(self._sides[side].encode(raw, raw.notna().all(axis=1).to_numpy()), data)

    def _rows(self, X: Data) -> Rows:
        return prepare(self._encode(X, 0))

    def _observed(self, X: Data, y: Data, **factors: Data) -> Rows:
        if y is not None:
            raise TypeError("a formula fit takes the frame alone; its formula gives y")
        given = {
            n: _column(X, self._factors.get(n) if v is None else v) for n, v in factors.items()
        }
        return prepare(*self.design(X), **given)

    def _noise(self, X: Data, rows: int, weights: Data, deviation: Any) -> Any:
        from gramfit._raw import as_frame

        if weights is None and self._factors.get("weights") in as_frame(X).columns:
            weights = self._factors["weights"]
        return super()._noise(X, rows, _column(X, weights), deviation)


def fit_formula(
    formula: str,
    frame: Data,
    *,
    weights: Data = None,
    counts: Data = None,
    intercept: bool = True,
    missing: Missing = "raise",
    threads: int | None = None,
    cov: str = "classical",
    clusters: Data = None,
    lags: int | None = None,
    context: Mapping[str, Any] | None = None,
) -> FormulaFit:
    """Fits a formula such as "log(price) ~ area + C(ward)" to a data frame.

    The options are those of `fit`; `weights`, `counts` and `clusters` may be column names. Other
    names in the formula come from `context`, by default the caller's variables.

    A formula is Python code. Never take one from someone you do not trust.
    """
    from gramfit._encoding import Encoding
    from gramfit._grammar import Formula
    from gramfit._raw import as_frame

    if context is None:
        caller = sys._getframe(1)
        context = caller.f_globals | dict(caller.f_locals)
    data = as_frame(frame)
    if intercept not in (True, False):
        raise TypeError(f"intercept must be True or False, not {intercept!r}")
    parsed = Formula(formula if intercept else f"{formula} + 0", map(str, data.columns))
    sides = [Encoding(terms, parsed.columns, context) for terms in parsed.sides]
    _refuse_outside_data(sides, len(data))
    named = {"weights": weights, "counts": counts}
    factors = {name: _column(frame, value) for name, value in named.items()}
    clusters = _column(frame, clusters)
    check_indexes(frame=frame, clusters=clusters, **factors)

    raws = [side.read(data) for side in sides]
    usable = _usable_rows(raws, parsed.columns, factors, len(data), missing)
    X, y = (_indexed(side.learn(raw, usable), frame) for side, raw in zip(sides, raws, strict=True))
    if any("categories" in state for _, state in sides[1].spec.encoder_state.values()):
        raise ValueError("the response holds categories or text; a regression needs numbers")
    plain = fit(
        X,
        _response(y),
        weights=factors["weights"],
        counts=factors["counts"],
        intercept=sides[0].intercept,
        missing=missing,
        threads=threads,
        cov=cov,
        clusters=clusters,
        lags=lags,
    )
    result = FormulaFit(plain._core, plain._labels._replace(library=library_of(frame)))
    result._formula, result._sides = formula, sides
    result._factors = {name: value for name, value in named.items() if isinstance(value, str)}
    return result


def _refuse_outside_data(sides: list[Encoding], rows: int) -> None:
    """It could be paired with the wrong rows, and would be no use for predicting."""
    for side in sides:
        for name, value in side.context.items():
            shape = getattr(value, "shape", None)
            if name in side.bare or (isinstance(shape, tuple) and shape[:1] == (rows,)):
                raise ValueError(
                    f"the formula names {name!r}, which is one of your variables and not a column "
                    "of the frame; add it to the frame"
                )


def _usable_rows(
    raws: list[Any], names: dict[str, str], factors: dict[str, Data], rows: int, missing: str
) -> Array:
    usable = np.ones(rows, bool)
    for name, value in factors.items():
        if value is not None:
            values = as_numbers(value, name).ravel()
            if len(values) != rows:
                raise ValueError(f"the frame has {rows} rows but {name} has {len(values)}")
            usable &= (values != 0) & (~np.isnan(values) | (missing == "raise"))
    wanted = usable.copy()
    for raw in raws:
        for key, column in raw.items():
            name = names[key]
            gaps = column.isna().to_numpy() & wanted
            if missing == "raise" and gaps.any():
                raise ValueError(
                    f"the frame has NaN (a missing value) at row {gaps.argmax()}, column {name!r}; "
                    'pass missing="drop" to skip such rows'
                )
            if column.dtype.kind == "f" and (endless := np.isinf(column.to_numpy()) & wanted).any():
                raise ValueError(
                    f"the frame has infinity at row {endless.argmax()}, column {name!r}; "
                    "remove the row or mend the value"
                )
            usable &= ~gaps
    if not usable.any():
        raise ValueError(
            "no row is left to fit: there are none, or each is missing or has weight 0"
        )
    return usable


def _column(frame: Data, value: Data) -> Data:
    """The column of that name, if the value is a name."""
    if not isinstance(value, str):
        return value
    from gramfit._raw import as_frame

    data = as_frame(frame)
    if value not in data.columns:
        raise ValueError(f"the frame has no column {value!r}")
    return data.get_column(value).to_native()


def _indexed(columns: Any, frame: Data) -> Any:
    index = pandas_index(frame)
    return columns if index is None else columns.set_axis(index)


def _response(columns: Any) -> Any:
    return columns.iloc[:, 0] if columns.shape[1] == 1 else columns
