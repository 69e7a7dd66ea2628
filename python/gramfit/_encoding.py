"""The class that formula pickles of format version 1 name. `_formula.migration` reads it."""

from __future__ import annotations

from typing import Any


class Encoding:
    """One side of a formula, as it was stored."""

    columns: dict[str, str]
    """The name of each column, by its identifier."""
    context: dict[str, Any]
    modules: dict[str, str]
    names: list[str]
    coded: set[str]
    """The identifiers within `C()`."""
    spec: Any
