"""Every way in, each beside a peer and beside a plain fit of a Fortran array."""

from __future__ import annotations

import io
from functools import partial
from typing import Any

import numpy as np

import gramfit as gf
import peers
from timing import Call, Job, Suite


def _job(call: Call, X: np.ndarray, y: np.ndarray, rivals: dict[str, Any], **more: Any) -> Job:
    fortran = np.asfortranarray(X)
    plain = {"Fortran array": lambda: lambda: gf.fit(fortran, y)}
    return Job(call, rivals, plain, answer=peers.params, **more)


def array_job(n: int, p: int, kind: str) -> Job:
    X, y = peers.make_data(n, p, "F")
    if "int" in kind:
        X = np.asfortranarray((10 * X).round())
    given = {
        "float32 C": lambda: np.ascontiguousarray(X, np.float32),
        "float32 F": lambda: X.astype(np.float32),
        "int64 C": lambda: np.ascontiguousarray(X, np.int64),
        "strided": lambda: np.ascontiguousarray(np.repeat(X, 2, axis=1))[:, ::2],
    }[kind]()
    rivals = {"intelex": partial(peers.intelex, given, y)}
    if "int" not in kind:
        rivals["numpy"] = partial(peers.normal_equations, given, y.astype(given.dtype))
    expected = peers.lstsq(given, y)()
    return _job(lambda: gf.fit(given, y), X, y, rivals, expected=expected, tolerance=1e-3)


def option_job(n: int, p: int, kind: str) -> Job:
    X, y = peers.make_data(n, p, "F")
    rng = np.random.default_rng(1)
    weights, gappy = rng.uniform(0.5, 2, n), X.copy(order="F")
    gappy[rng.choice(n, n // 100), rng.integers(p, size=n // 100)] = np.nan

    def numpy() -> Any:
        if kind == "weights":
            return peers.weighted_normal_equations(X, y, weights)
        kept = ~np.isnan(gappy @ np.ones(p))
        return peers.normal_equations(gappy[kept], y[kept])()

    calls = {"weights": partial(gf.fit, X, y, weights=weights)}
    call = calls.get(kind, partial(gf.fit, gappy, y, missing="drop"))
    rivals = {"numpy": lambda: numpy}
    return _job(call, X, y, rivals, unchecked=("Fortran array",))


def targets_job(n: int, p: int, k: int) -> Job:
    X, _ = peers.make_data(n, p)
    Y = np.column_stack([peers.response(X, np.random.default_rng(t)) for t in range(1, k + 1)])
    rivals = {"intelex": partial(peers.intelex, X, Y)}
    return Job(lambda: gf.fit(X, Y), rivals, answer=peers.params, expected=peers.lstsq(X, Y)())


def frame_job(n: int, p: int, kind: str) -> Job:
    import pandas as pd
    import polars as pl
    from pyarrow import parquet

    X, y = peers.make_data(n, p, "F")
    names = [f"x{j}" for j in range(p)]
    table = pl.DataFrame(dict(zip(names, X.T, strict=True)) | {"y": y})
    file = io.BytesIO()
    if "CSV" in kind:
        table.write_csv(file)
    else:
        table.write_parquet(file, row_group_size=65_536)
    file.seek(0)
    frame = {
        "pandas": table.to_pandas,
        "pandas CSV": lambda: pd.read_csv(file),
        "Polars": lambda: table,
        "Polars CSV": lambda: pl.read_csv(file),
        "Polars Parquet": lambda: pl.read_parquet(file),
        "PyArrow Parquet": lambda: parquet.read_table(file),
    }[kind]()
    columns, target = frame[names] if "pandas" in kind else frame.select(names), frame["y"]

    def numpy() -> Any:
        return peers.normal_equations(np.asarray(columns), np.asarray(target))()

    return _job(lambda: gf.fit(columns, target), X, y, {"numpy": lambda: numpy})


def formula_job(n: int, formula: str) -> Job:
    import pandas as pd

    X, y = peers.make_data(n, 3)
    kinds = np.array(list("pqrst"))[np.arange(n) % 5]
    frame = pd.DataFrame(X, columns=list("abc")).assign(y=y, g=kinds)

    def statsmodels() -> Call:
        from statsmodels.formula.api import ols

        written = formula.replace("exp(", "np.exp(")
        return lambda: ols(written, frame).fit()

    # The two libraries order and name the terms differently.
    return Job(
        partial(gf.fit_formula, formula, frame),
        {"statsmodels": statsmodels},
        answer=lambda fit: np.sort(fit.params),
    )


def plain_formula_job(n: int, p: int) -> Job:
    import pandas as pd

    X, y = peers.make_data(n, p)
    names = [f"x{j}" for j in range(p)]
    frame = pd.DataFrame(X, columns=names).assign(y=y)
    columns, target = frame[names], frame["y"]
    return Job(
        partial(gf.fit_formula, f"y ~ {' + '.join(names)}", frame),
        {},
        {"gf.fit": lambda: partial(gf.fit, columns, target)},
        answer=peers.params,
        expected=np.linalg.lstsq(np.c_[np.ones(n), X], y)[0],
    )


def estimator_job(n: int, p: int, model: str) -> Job:
    import gramfit.sklearn

    X, y = peers.make_data(n, p)
    rivals = {"scikit-learn": partial(peers.scikit_learn, X, y, model)}
    if model != "BayesianRidge" and n > p:  # With fewer rows, its answer is not the shortest.
        rivals["intelex"] = partial(peers.intelex, X, y, model)
    estimator = getattr(gramfit.sklearn, model)
    return Job(lambda: estimator().fit(X, y), rivals, answer=peers.params)


_KINDS = {
    array_job: ["float32 C", "float32 F", "int64 C", "strided"],
    option_job: ["weights", "1% missing"],
    frame_job: [
        "pandas",
        "pandas CSV",
        "Polars",
        "Polars CSV",
        "Polars Parquet",
        "PyArrow Parquet",
    ],
    estimator_job: ["LinearRegression", "Ridge", "BayesianRidge"],
}
DOORS: Suite = {}
for _n, _p in [(1_000_000, 10), (100, 3)]:
    _shape = f"{_n:,} x {_p}"
    for _make, _kinds in _KINDS.items():
        DOORS |= {f"{_shape} {kind}": partial(_make, _n, _p, kind) for kind in _kinds}
    DOORS[f"{_shape} 4 targets"] = partial(targets_job, _n, _p, 4)
    DOORS[f"{_shape} plain formula"] = partial(plain_formula_job, _n, _p)
for _n in (1_000_000, 200):
    DOORS[f"{_n:,} rows formula"] = partial(formula_job, _n, "y ~ a*b + exp(c) + g")
