"""Designs on which the textbook laws of residual statistics fail, with noise of any law."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

Problem = tuple[np.ndarray, np.ndarray, dict[str, Any]]
Generator = np.random.Generator


def dummies(levels: np.ndarray) -> np.ndarray:
    return (levels[:, None] == np.unique(levels)[1:]).astype(float)


def with_noise(rng: Generator, X: np.ndarray, offset: float = 0, **options: Any) -> Problem:
    noise = rng.normal(size=len(X)) / np.sqrt(options.get("weights", 1))
    return X, offset + X[:, 0] + noise, options


def plain(rng: Generator, n: int, p: int, offset: float = 0, **options: Any) -> Problem:
    return with_noise(rng, rng.normal(size=(n, p)), offset, **options)


def grouped(rng: Generator, sizes: list[int], **options: Any) -> Problem:
    return with_noise(rng, dummies(np.repeat(np.arange(len(sizes)), sizes)), **options)


def table(rng: Generator, noise: np.ndarray, shuffled: bool = True) -> Problem:
    """The distinct rows of observations that were recorded to a quarter, and their counts."""
    x = rng.integers(0, 5, len(noise))
    rows, counts = np.unique(np.c_[x, np.round(4 * (x + noise)) / 4], axis=0, return_counts=True)
    order = rng.permutation(len(rows)) if shuffled else np.arange(len(rows))
    return rows[order, :1], rows[order, 1], {"counts": counts[order]}


def sparse_table(rng: Generator, levels: int, keys: str, sign: int = 1) -> Problem:
    """Nearly all counts are 1. The rows are sorted by `keys`, of x, y, z and the counts c."""
    x, z = rng.integers(0, levels, 300), rng.integers(0, 2, 300)
    y = np.round(50 * (x + z + rng.normal(size=300))) / 50
    rows, counts = np.unique(np.c_[x, y, z], axis=0, return_counts=True)
    columns = dict(zip("xyzc", [*rows.T, counts], strict=True))
    order = np.lexsort([sign * columns[key] for key in reversed(keys)])
    return rows[order][:, ::2], rows[order, 1], {"counts": counts[order]}


def most_frequent_first(rng: Generator) -> Problem:
    x = rng.integers(0, 2, 200)
    rows, counts = np.unique(
        np.c_[x, np.round(x + rng.normal(size=200))], axis=0, return_counts=True
    )
    order = np.argsort(-counts, kind="stable")
    return rows[order, :1], rows[order, 1], {"counts": counts[order]}


GAUSSIAN: dict[str, Callable[[Generator], Problem]] = {
    **{
        f"{n} x {p}": partial(plain, n=n, p=p)
        for n, p in [(5, 1), (5, 3), (10, 2), (30, 3), (30, 27), (100, 20), (200, 3), (2500, 3)]
    },
    "skewed columns": lambda g: with_noise(g, np.exp(2 * g.normal(size=(100, 4)))),
    "pairs": partial(grouped, sizes=[2] * 20),
    "triples": partial(grouped, sizes=[3] * 25),
    "singletons": partial(grouped, sizes=[1] * 30 + [20] * 3),
    "polynomial": lambda g: with_noise(g, np.linspace(-1, 1, 40)[:, None] ** np.arange(1, 9)),
    "weights": lambda g: plain(g, 60, 5, weights=np.exp(3 * g.normal(size=60))),
    "no intercept": partial(plain, n=20, p=4, intercept=False),
    "positive y": partial(plain, n=12, p=2, offset=4),
    "repeated rows": lambda g: plain(g, 100, 2, counts=g.integers(1, 10, 100)),
    "fractional counts": lambda g: plain(g, 100, 2, counts=g.random(100)),
    "large counts": lambda g: plain(g, 50, 2, 5, counts=1e6 * np.exp(2 * g.normal(size=50))),
    "counted triples": lambda g: grouped(g, [3] * 20, counts=g.integers(1, 100, 60)),
    "small table": lambda g: table(g, g.normal(size=200)),
    "large table": lambda g: table(g, g.normal(size=5000)),
    "sorted table": lambda g: table(g, g.normal(size=1000), shuffled=False),
    "sorted sparse table": partial(sparse_table, levels=3, keys="xzy"),
    "sorted by y between": partial(sparse_table, levels=3, keys="xyz", sign=-1),
    "sorted by y first": partial(sparse_table, levels=3, keys="yxz"),
    "sorted by count": partial(sparse_table, levels=3, keys="cxzy", sign=-1),
    "sorted small table": most_frequent_first,
    "sorted short runs": partial(sparse_table, levels=60, keys="xzy"),
}
