"""Optional dependencies."""

from __future__ import annotations

import importlib
from typing import Any


def require(module: str, extra: str) -> Any:
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise ImportError(
            f"this needs {module.partition('.')[0]}, from gramfit's '{extra}' extra; "
            f'in a clone of gramfit, run: pip install ".[{extra}]"'
        ) from error
