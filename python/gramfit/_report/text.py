"""Users' names stay text: never markup, never terminal codes."""

from __future__ import annotations

import math
import unicodedata
from bisect import bisect
from collections.abc import Sequence

STARS = "Significance: *** 0.001, ** 0.01, * 0.05, . 0.1"
_MOST_LISTED = 12


def printable(name: str) -> str:
    if name.isprintable():
        return name
    return "".join(
        c if c.isprintable() or unicodedata.category(c) == "Zs" else repr(c)[1:-1] for c in name
    )


def width(text: str) -> int:
    """In terminal cells."""
    if text.isascii():
        return len(text)
    visible = (c for c in text if not unicodedata.combining(c))
    return sum(2 if unicodedata.east_asian_width(c) in "WF" else 1 for c in visible)


def listed(items: Sequence[str]) -> str:
    """For a repr: all of them, or the first and the last few."""
    if len(items) > _MOST_LISTED:
        items = [*items[:6], f"... {len(items) - 9} more", *items[-3:]]
    return ", ".join(map(printable, items))


def format_p(p: float) -> str:
    return "<1e-300" if p < 1e-300 else f"{p:.3g}"


def stars(p: float) -> str:
    return "" if math.isnan(p) else ("***", "**", "*", ".", "")[bisect((0.001, 0.01, 0.05, 0.1), p)]
