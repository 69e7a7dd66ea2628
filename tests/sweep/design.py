"""Which cases each call is tried on: a covering design, so that every pair of levels meets."""

import itertools
import zlib
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from samples import LAYOUTS
from sweep.problems import FRAMES, Problem

NARROW = tuple(range(1, 41))
EDGES = (48, 64, 96, 128, 192, 224)
"""Widths at which the core changes its way: the panels of the Cholesky factor, the repair, the
length of a block, the bands of the products, the solver's threads, and products in panels."""
WIDE = [
    # The columns, the parameters and the columns of [1 X y] each fall on an edge and just past it.
    *({"width": edge - 2, "targets": "vector"} for edge in EDGES),
    *({"width": edge - 1, "targets": "vector", "intercept": True} for edge in EDGES),
    *({"width": edge, "intercept": False} for edge in EDGES),
    *({"width": edge + 1} for edge in EDGES),
    # Past 400 columns, threads divide the columns between them rather than the rows.
    {"width": 400},
    {"width": 401},
]
FEW_ROWS = {"block": 64, "parts": 2}
"""For the wide cases, which would otherwise take most of the time."""

SHARED = {
    "width": NARROW,
    "targets": ("vector", *range(1, 10)),
    # The rows are a multiple of `block`, and `over` more. From 8192 on, the shift is sampled.
    "block": (8, 32, 64, 128, 256, 1024, 8192),
    "over": (-1, 0, 1, 3),
    "intercept": (True, False),
    "weights": (None, "positive", "zeros"),
    "counts": (None, "whole", "fractional"),
    "missing": ("raise", "drop"),
    "threads": (None, 1, 3),
    "layout": (*(name for name in LAYOUTS if name != "list"), *FRAMES),
    "dtype": ("f8", "f4", "i8", "i4", "i2", "u8", "u1"),
    # Little noise sends a fit to the extended pass, or from 64 columns on to the repair.
    "kind": ("ordinary", "little noise", "aliased"),
}
CALLS = {}


@dataclass
class Call:
    check: Callable
    factors: dict
    never: tuple
    widest: float
    make: type

    @property
    def wide(self):
        return [case | FEW_ROWS for case in WIDE if case["width"] <= self.widest]

    @property
    def widths(self):
        return sorted({*self.factors["width"], *(case["width"] for case in self.wide)})

    @cached_property
    def cases(self):
        seed = zlib.crc32(self.check.__name__.encode())
        return covering(self.factors, self.wide, self.never, np.random.default_rng(seed))

    def run(self, case):
        try:
            self.check(self.make(**case))
        except Exception as error:
            error.add_note(f"To repeat: {self.check.__name__}({self.make.__name__}(**{case}))")
            raise


def swept(*, never=(), widest=np.inf, make=Problem, **levels):
    """Enters a check in the sweep. `levels` adds factors, or replaces the levels of shared ones.

    `never` lists the pairs of levels that the call refuses, as dictionaries.
    """

    def enter(check):
        CALLS[check.__name__] = Call(check, SHARED | levels, never, widest, make)
        return check

    return enter


def covering(factors, starts, never, rng):
    """Cases that complete each of `starts`, then more until every pair of levels has met."""
    levels = [(name, value) for name, values in factors.items() for value in values]
    own = {name: np.flatnonzero([name == n for n, _ in levels]) for name in factors}
    gain = np.zeros((len(levels), len(levels)))
    for a, b in itertools.combinations(factors, 2):
        gain[np.ix_(own[a], own[b])] = gain[np.ix_(own[b], own[a])] = 1
    for pair in never:
        i, j = map(levels.index, pair.items())
        gain[i, j] = gain[j, i] = -np.inf

    def complete(case):
        chosen = [levels.index(level) for level in case.items() if level in levels]
        for name in rng.permutation([name for name in factors if name not in case]).tolist():
            gains = gain[chosen][:, own[name]].sum(axis=0) + rng.random(len(own[name]))
            chosen.append(own[name][gains.argmax()])
            case[name] = levels[chosen[-1]][1]
        gain[np.ix_(chosen, chosen)] = 0
        return {name: case[name] for name in factors}

    cases = [complete(dict(start)) for start in starts]
    while len(unmet := np.argwhere(gain > 0)):
        cases.append(complete(dict(levels[i] for i in unmet[0])))
    return cases
