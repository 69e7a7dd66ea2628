"""What a result with a value for each row remembers of those rows."""

from __future__ import annotations

from typing import Any, Self

from gramfit._input.inputs import pandas_index
from gramfit._input.labels import Labels, library_of
from gramfit._types import Data


class OfRows:
    """Goes beside a named tuple, whose fields it leaves as they are."""

    _index: Any = None
    """That of X, if it came from pandas."""
    _library = "pandas"
    _targets: tuple[str, ...] = ()

    def _about(self, X: Data, labels: Labels) -> Self:
        self._index, self._library, self._targets = pandas_index(X), library_of(X), labels.targets
        return self

    def _row_name(self, row: int) -> str:
        return str(row if self._index is None else self._index[row])
