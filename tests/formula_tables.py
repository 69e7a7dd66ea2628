"""Generated formulas and frames, with each term also written out by hand in plain numpy."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
from hypothesis import strategies as st

T = 1_700_000_000 * 10**9
ROWS = 120
ODD = [
    "a b",
    "C",
    "np",
    "log",
    "1",
    "a.b",
    "面積（㎡）",
    "x:y",
    "y ~ x",
    "class",
    "__x__",
    "a+b",
    "I",
    "(",
    "'",
    "intercept",
]
LEVELS = ["A", "__other__", "b", "", "nan", "T.1", "a]:b", "西"]
TYPES = {
    "x": ["float64", "float32"],
    "z": ["float64", "float32"],
    "y": ["float64", "float32"],
    "i": ["int8", "uint8", "int16", "int64", "float64"],
    "j": ["int8", "uint8", "uint32", "float32"],
    "k": ["int8", "int64", "float64"],
    "t": ["int64", "uint64"],
    "p": ["bool", "int8"],
    "q": ["bool"],
    "g": ["text", "dictionary"],
    "w": ["float64", "int8"],
}


def shifted(x, groups=None):
    out = np.full(len(x), np.nan)
    for group in [0] if groups is None else set(groups) - {None}:
        rows = np.arange(len(x)) if groups is None else np.flatnonzero(groups == group)
        out[rows[1:]] = x[rows[:-1]]
    return out


def standardised(x, used):
    return (x - x[used].mean()) / x[used].std(ddof=1)


def dummies(keys, used):
    return np.column_stack([keys == level for level in sorted(set(keys[used]))[1:]])


@dataclass(frozen=True)
class Term:
    text: str
    reads: str
    """The columns that it reads from its own row."""
    values: object
    """From the columns, and the rows that take part."""
    lags: bool = False

    def __repr__(self):
        return self.text


# No two of these span the same column. `t` is given less T.
TERMS = [
    Term("{x}", "x", lambda c, _: c["x"]),
    Term("{p}", "p", lambda c, _: c["p"]),
    Term("I({i}**2)", "i", lambda c, _: c["i"] ** 2),
    Term("I({i} - {j})", "ij", lambda c, _: c["i"] - c["j"]),
    Term("I({x}**2 / 3)", "x", lambda c, _: c["x"] ** 2 / 3),
    Term("I({t} - T)", "t", lambda c, _: c["t"]),
    Term("I({p} + {q})", "pq", lambda c, _: c["p"] + c["q"]),
    Term("I(~{p} & ({z} > 0))", "pz", lambda c, _: (1 - c["p"]) * (c["z"] > 0)),
    Term("np.log({i})", "i", lambda c, _: np.log(c["i"])),
    Term("exp10({z} / 9)", "z", lambda c, _: 10 ** (c["z"] / 9)),
    Term("cube({j})", "j", lambda c, _: c["j"] ** 3),
    Term("center({z})", "z", lambda c, used: c["z"] - c["z"][used].mean()),
    Term("scale({i} * {x})", "ix", lambda c, used: standardised(c["i"] * c["x"], used)),
    Term("lag({x})", "", lambda c, _: shifted(c["x"]), True),
    Term("I({z}.groupby({g}).shift())", "", lambda c, _: shifted(c["z"], c["g"]), True),
    Term("I({t} - lag({t}))", "t", lambda c, _: c["t"] - shifted(c["t"]), True),
    Term("{g}", "g", lambda c, used: dummies(c["g"], used)),
    Term("C({k})", "k", lambda c, used: dummies(c["k"], used)),
    Term("C({j} >= 60)", "j", lambda c, _: c["j"] >= 60),
    Term("{i}:{j}", "ij", lambda c, _: c["i"] * c["j"]),
    Term("{x}:{q}", "xq", lambda c, _: c["x"] * c["q"]),
]


@dataclass
class Table:
    seed: int
    terms: list
    names: dict
    gaps: float
    weighted: bool

    def __post_init__(self):
        rng, n = np.random.default_rng(self.seed), ROWS
        levels = rng.choice(np.array(LEVELS, object), 3, replace=False)
        self.columns = {name: rng.integers(-99, 99, n) / 8 for name in "xzy"}
        self.columns |= {name: rng.integers(1, 120, n) * 1.0 for name in "ij"}
        self.columns |= {name: rng.integers(0, 2, n) * 1.0 for name in "pq"}
        self.columns |= {"k": rng.integers(-1, 3, n) * 1.0, "t": rng.integers(0, 200, n) * 1.0}
        self.columns |= {"g": rng.choice(levels, n), "w": rng.integers(0, 9, n) * 1.0}
        for name, values in self.columns.items():
            values[rng.random(n) < self.gaps] = None if name == "g" else np.nan
        self.terms = sorted(self.terms, key=lambda term: "}:{" in term.text)

    @property
    def formula(self):
        quoted = {key: f"`{name}`" for key, name in self.names.items()}
        return f"{{y}} ~ {' + '.join(term.text for term in self.terms)}".format(**quoted)

    @property
    def options(self):
        weights = self.names["w"] if self.weighted else None
        return {"weights": weights, "missing": "drop", "context": {"T": T, "cube": cube}}

    def written_out(self):
        """X, y, the weights, and the rows in which X has a value."""
        c, everywhere = self.columns, np.ones(ROWS, bool)
        known = everywhere.copy()
        for term in self.terms:
            for name in term.reads:
                known &= ~pd.isna(c[name])
            if term.lags:
                known &= ~np.isnan(term.values(c, everywhere))
        weights = c["w"] if self.weighted else np.ones(ROWS)
        used = known & ~np.isnan(c["y"]) & (weights > 0)
        X = np.column_stack([term.values(c, used) for term in self.terms]).astype(float)
        return X, c["y"], np.where(used, weights, 0), known

    def frame(self, seed, rows=slice(None)):
        """In a library and types that the seed picks."""
        rng = np.random.default_rng(seed)
        arrays = {
            self.names[name]: _arrow(name, values[rows], rng.choice(TYPES[name]))
            for name, values in self.columns.items()
        }
        table = pa.table(arrays)
        table = pa.concat_tables([table[:7], table[7:]])
        return CONTAINERS[rng.integers(len(CONTAINERS))](table)


def cube(values):
    return values**3


def _arrow(name, values, kind):
    gaps = pd.isna(values)
    if name == "g":
        text = pa.array(values, pa.string())
        return text.dictionary_encode() if kind == "dictionary" else text
    whole = np.where(gaps, 0, values)
    return pa.array((whole.astype("i8") + T if name == "t" else whole).astype(kind), mask=gaps)


def _pandas(table, types):
    frame = table.to_pandas(types_mapper=types, integer_object_nulls=True)
    for name, column in frame.items():
        if column.dtype == "category":  # The order of pandas' levels is the user's choice.
            frame[name] = column.cat.reorder_categories(sorted(column.cat.categories))
    return frame.set_axis(np.arange(len(frame))[::-1] // 2)


def _nullable(kind):
    if pa.types.is_dictionary(kind):
        return None
    names = {"bool": "boolean", "string": "string", "double": "Float64", "float": "Float32"}
    return pd.api.types.pandas_dtype(names.get(str(kind), str(kind).title().replace("Ui", "UI")))


CONTAINERS = [
    lambda table: table,
    pl.from_arrow,
    lambda table: _pandas(table, None),
    lambda table: _pandas(table, _nullable),
    lambda table: _pandas(table, pd.ArrowDtype),
]

seeds = st.integers(0, 2**32)
tables = st.builds(
    Table,
    seeds,
    st.lists(st.sampled_from(TERMS), min_size=1, max_size=6, unique=True),
    st.permutations([*TYPES, *ODD]).map(lambda names: dict(zip(TYPES, names, strict=False))),
    st.sampled_from([0, 0.03]),
    st.booleans(),
)
