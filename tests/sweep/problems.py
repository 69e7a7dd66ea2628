"""The data of one case: as a call is given it, and as plain float64 for the reference."""

import zlib

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
from scipy import sparse

import gramfit as gf
from samples import LAYOUTS


def _chunked(values):
    """In uneven chunks, the last of which starts within its buffer, with nulls for NaN."""
    whole = pa.array(values, from_pandas=True)
    return pa.chunked_array([whole[:3], whole[3:]])


FRAMES = {
    "pandas": (pd.Series, pd.DataFrame),
    "polars": (lambda values: pl.Series(values, nan_to_null=True), pl.DataFrame),
    "pyarrow": (_chunked, pa.table),
}


class Problem:
    """Each level of the case is an attribute. X, Y, w and c are float64, and Y has two axes."""

    parts = 1
    """How many fits the rows must be enough for."""
    gaps = True
    """Whether absent rows hold NaN."""

    def __init__(self, **case):
        self.__dict__.update(case)
        self.rng = rng = np.random.default_rng(zlib.crc32(repr(case).encode()))
        self.single = self.targets == "vector"
        p, k = self.width, 1 if self.single else self.targets
        # Clusters of two rows must outnumber the parameters.
        least = self.parts * (5 * p // 2 + 30)
        self.n = n = -(-least // self.block) * self.block + self.over

        self.terms = [f"x{j}" for j in range(p)]
        self.X = rng.normal(size=(n, p)) * rng.uniform(10, 20, p) + rng.uniform(-10, 10, p)
        if self.dtype[0] == "u":
            self.X = np.abs(self.X + 30)
        self.X = self.X.astype(self.dtype).astype(float)
        if self.kind == "aliased" and p > 1:
            first, second = np.sort(rng.choice(p, 2, replace=False))
            self.X[:, second] = self.X[:, first]
        slopes = rng.normal(size=(p, k)) * (np.arange(p) % 3 != 1)[:, None] / (15 * np.sqrt(p))
        noise = rng.standard_t(5, (n, k)) * (1e-3 if self.kind == "little noise" else 1)
        self.Y = 2 * self.intercept + self.X @ slopes + noise
        if self.dtype in ("f4", "i8"):
            self.Y = (1e6 * self.Y).astype(self.dtype).astype(float)

        self.w = rng.uniform(0.5, 2, n) if self.weights else np.ones(n)
        self.c = np.ones(n)
        if self.counts:
            self.c = rng.uniform(1, 3, n) if self.counts == "fractional" else rng.integers(1, 4, n)
        self._spoil_rows()

    def _spoil_rows(self):
        """Makes a few rows absent or missing, the first and the last among them."""
        rows = self.rng.permutation([0, self.n - 1, *self.rng.permutation(self.n - 2)[:3] + 1])
        if self.weights == "zeros":
            self.w[rows[0]] = 0
        if self.counts == "whole":
            self.c[rows[1]] = 0
        self.absent = self.w * self.c == 0
        gaps = self.absent.copy()
        if self.missing == "drop":
            self.Y[rows[2], -1] = np.nan
            gaps[rows[3]] = True
            if self.weights:
                self.w[rows[4]] = np.nan
        if self.dtype[0] == "f" and self.gaps:
            self.X[gaps, self.rng.integers(self.width)] = np.nan
        self.present = ~np.isnan(self.X.sum(axis=1) + self.Y.sum(axis=1) + self.w) & ~self.absent
        self.dropped = ~self.present & ~self.absent

    def arrange(self, values, prefix="x"):
        """The values in the case's layout."""
        if self.layout == "sparse":
            return sparse.csr_array(values) if prefix == "x" else values
        if self.layout not in FRAMES:
            return LAYOUTS[self.layout](values)
        series, frame = FRAMES[self.layout]
        if values.ndim == 1:
            return series(values)
        return frame({f"{prefix}{j}": series(column) for j, column in enumerate(values.T.copy())})

    def data(self, rows=slice(None)):
        """X and y of some rows, as a call takes them."""
        y = self.Y[rows][..., 0] if self.single else self.Y[rows]
        if self.dtype == "f4" or (self.dtype == "i8" and self.missing == "raise"):
            y = y.astype(self.dtype)
        return self.arrange(self.X[rows].astype(self.dtype)), self.arrange(y, "y")

    def factors(self, rows=slice(None)):
        return {
            name: self.arrange(values[rows], name) if getattr(self, name) else None
            for name, values in (("weights", self.w), ("counts", self.c))
        }

    def options(self, rows=slice(None), without=()):
        """The keywords that most calls share."""
        shared = {name: getattr(self, name) for name in ("intercept", "missing", "threads")}
        return {k: v for k, v in (shared | self.factors(rows)).items() if k not in without}

    def fit(self, using, **options):
        return using(*self.data(), **self.options(), **options)

    def rows(self):
        """What a result's methods take for X, and for X and y."""
        X, y = self.data()
        return X, (X, y)

    def names(self):
        return ("intercept",) * self.intercept + tuple(self.terms)

    def shaped(self, values):
        """Without the axis of targets, if y is a vector."""
        return values[..., 0] if self.single else values


class FormulaProblem(Problem):
    """The same through a formula. The first column is reached by a function of the context."""

    def __init__(self, **case):
        super().__init__(**case)
        series, frame = FRAMES[self.layout]
        xs = {f"x{j}": column.astype(self.dtype) for j, column in enumerate(self.X.T)}
        Y = np.exp(self.Y) if self.logged else self.Y
        ys = {f"y{t}": column for t, column in enumerate(Y.T.copy())}
        self.frame = frame({name: series(values) for name, values in (xs | ys).items()})
        self.terms[0] = "same(x0)"
        responses = [f"log({name})" if self.logged else name for name in ys]
        self.formula = f"{' + '.join(responses)} ~ {' + '.join(self.terms)}"

    def fit(self, using, **options):
        options |= self.options() | {"using": using, "context": {"same": lambda values: values}}
        self.result = gf.fit_formula(self.formula, self.frame, **options)
        return self.result

    def rows(self):
        return self.frame, (self.frame,)
