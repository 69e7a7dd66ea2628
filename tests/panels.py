"""Keys in the patterns that panels have, and the dummies that they stand for."""

import numpy as np


def dummies(keys):
    """A column for each level of each column of keys."""
    return np.column_stack([column[:, None] == np.unique(column) for column in keys.T])


def _drawn(*sizes):
    return lambda n, rng: np.column_stack([rng.integers(size, size=n) for size in sizes])


def _moving(n, rng, firms=40, share=0.2):
    """Workers over 6 years, a few of whom move to the next firm."""
    steps = rng.choice([-1, 1], (n // 6, 6)) * (rng.random((n // 6, 6)) < share)
    firm = (rng.integers(firms, size=(n // 6, 1)) + steps.cumsum(axis=1)) % firms
    return np.column_stack([np.arange(n) // 6, firm.ravel(), np.arange(n) % 6])


def _islands(n, rng):
    island = rng.integers(4, size=n)
    return 100 * island[:, None] + _drawn(12, 5)(n, rng)


def _nested(n, rng):
    town = rng.integers(40, size=n)
    return np.column_stack([town // 8, town, rng.integers(6, size=n), town // 4])


def _cohorts(n, rng):
    year, age = _drawn(9, 14)(n, rng).T
    return np.column_stack([year, age, year - age])


def _chain(n, rng):
    """Each level of one factor is linked only to two of the other."""
    link = np.arange(n) * 150 // n
    return np.column_stack([link // 2, (link + 1) // 2])


PATTERNS = {
    "one factor": _drawn(30),
    "one level": _drawn(1),
    "singletons": lambda n, rng: np.minimum(np.arange(n), 80)[:, None],
    "far keys": lambda n, rng: (_drawn(25, 4)(n, rng) - 9) * 2**58,
    "two factors": _drawn(8, 50),
    "a factor twice": lambda n, rng: _drawn(20)(n, rng) * [1, -3],
    "four factors": _drawn(40, 30, 5, 2),
    "sparsely linked": _drawn(110, 105),
    "movers": _moving,
    "few movers": lambda n, rng: _moving(n, rng, share=0.03),
    "islands": _islands,
    "islands and years": lambda n, rng: np.c_[_islands(n, rng), rng.integers(3, size=n)],
    "nested": _nested,
    "age, period and cohort": _cohorts,
    "a chain": _chain,
}
