"""Which rows take part."""

from __future__ import annotations

from collections.abc import Mapping
from functools import cached_property
from typing import Any

import numpy as np

from gramfit._formula.frame import Frame
from gramfit._input.arrays import as_numbers
from gramfit._input.factors import Factors
from gramfit._input.times import Times
from gramfit._types import Array, Data

FACTORS, KEYS = ("weights", "counts"), ("clusters", "groups", "folds", "times")


def per_row(options: Mapping[str, Any]) -> dict[str, Any]:
    """The options that have a value for each row, or name a column that has."""
    given = {name: options[name] for name in FACTORS + KEYS if options.get(name) is not None}
    folds = given.get("folds")
    if isinstance(folds, int | np.integer) or (isinstance(folds, str) and folds == "loo"):
        del given["folds"]
    return given


class UsableRows:
    """Starts from the options, and loses the rows in which the formula finds a gap."""

    def __init__(self, frame: Frame, options: Mapping[str, Data], strict: bool) -> None:
        """If `strict`, a gap in a row that has weight is an error."""
        self._frame, self._options, self._strict = frame, options, strict

    # A formula of plain columns needs none of these, and making them would take as long as its fit.
    @cached_property
    def usable(self) -> Array:
        return self._wanted if self._strict else self._wanted & ~self.keyless

    @cached_property
    def keyless(self) -> Array:
        keyless = np.zeros(self._frame.rows, bool)
        given = per_row(self._options) | {"absorb": self._options.get("absorb")}
        for name in (*KEYS, "absorb"):
            if (value := given.get(name)) is None:
                continue
            for keys in [Times(value)] if name == "times" else Factors.of(value, name).keys:
                self._require_length(name, len(keys.codes))
                keyless |= False if keys.missing is None else keys.missing
        return keyless

    @cached_property
    def _wanted(self) -> Array:
        wanted = np.ones(self._frame.rows, bool)
        for name in FACTORS:
            if self._options.get(name) is not None:
                values = as_numbers(self._options[name], name).ravel()
                self._require_length(name, len(values))
                # The call that takes the option names its bad values.
                wanted &= (values != 0) & (self._strict | ~np.isnan(values))
        return wanted

    def drop(self, gaps: Array, subject: str, place: str = "") -> None:
        if not gaps.any():
            return
        if self._strict and (found := gaps & self._wanted).any():
            raise ValueError(
                f"{subject} has NaN (a missing value) at row {found.argmax()}{place}; "
                'pass missing="drop" to skip such rows'
            )
        self.usable = self.usable & ~gaps

    def drop_gaps_of(self, column: str) -> Array:
        gaps = self._frame.gaps(column)
        self.drop(gaps, "the frame", f", column {column!r}")
        return gaps

    def refuse_infinity(self, column: str) -> None:
        if self._frame.texts(column):
            return
        series = self._frame.keys(column)
        if series.dtype.kind != "f":
            return
        values = (
            series.values
            if isinstance(series.dtype, np.dtype)
            else self._frame.values(column).values
        )
        if (endless := np.isinf(values) & self._wanted).any():
            raise ValueError(
                f"the frame has infinity at row {endless.argmax()}, column {column!r}; "
                "remove the row or mend the value"
            )

    def _require_length(self, name: str, count: int) -> None:
        if count != self._frame.rows:
            raise ValueError(f"the frame has {self._frame.rows} rows but {name} has {count}")
