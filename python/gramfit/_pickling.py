"""Makes pickles name what is public by its package, so that the modules within may move.

Pickles also name `blank` in this module, which therefore must not.
"""

from __future__ import annotations

import copyreg
import importlib
from collections.abc import Iterable
from functools import partial
from typing import Any


def publish(package: str, values: Iterable[Any]) -> None:
    for value in values:
        if not isinstance(value, type):
            value.__module__ = package  # `inspect` finds a function's source by its code.
        elif not issubclass(value, BaseException):
            copyreg.pickle(value, partial(_reduced, package))


def blank(package: str, name: str, *arguments: Any) -> Any:
    """An instance that awaits its state."""
    kind = getattr(importlib.import_module(package), name)
    return kind.__new__(kind, *arguments)


def _reduced(package: str, value: Any) -> Any:
    _, (kind, *arguments), *state = value.__reduce_ex__(2)
    return blank, (package, kind.__name__, *arguments), *state
