"""Many fits in one call: by group, from stacked arrays, or over moving windows."""

from __future__ import annotations

import datetime

import numpy as np

from gramfit import _gramfit
from gramfit._input.arrays import as_count, as_real
from gramfit._input.inputs import is_frame, pandas_index, prepare
from gramfit._input.integers import as_exact_array
from gramfit._input.keys import Keys, prepare_with_keys
from gramfit._input.labels import Labels, labels_of
from gramfit._input.times import Times
from gramfit._models.fits import Fits
from gramfit._types import Data, Missing, Span


def fit_groups(
    X: Data,
    y: Data,
    groups: Data,
    *,
    weights: Data = None,
    counts: Data = None,
    intercept: bool = True,
    missing: Missing = "raise",
    threads: int | None = None,
) -> Fits:
    """One fit for each distinct key of `groups`: integers, text, dates or categories."""
    keys = Keys(groups, "groups")
    rows = prepare_with_keys([keys], X, y, weights, counts, missing, threads)
    labels = labels_of(X, rows)
    core = _gramfit.fit_groups(rows, intercept, keys.codes)
    codes = core.keys()
    return Fits(core, labels, name=keys.label, keys=keys.values(codes), series=keys.series(codes))


def fit_many(
    X: Data,
    y: Data,
    *,
    weights: Data = None,
    counts: Data = None,
    intercept: bool = True,
    missing: Missing = "raise",
    threads: int | None = None,
) -> Fits:
    """One fit for each problem of a stack: X is (problems, n, p) and y is (problems, n)."""
    given = {"X": X, "y": y, "weights": weights, "counts": counts}
    arrays = [v if v is None or is_frame(v) else as_exact_array(v, n) for n, v in given.items()]
    rows = prepare(arrays[0], arrays[1], arrays[2], arrays[3], missing, threads)
    read = rows.X, rows.y, rows.weights, rows.counts
    if not all(value is None or type(value) is np.ndarray for value in read) or y is None:
        raise TypeError("fit_many takes stacked arrays; for a data frame, use fit_groups")
    labels = Labels(single=rows.y.ndim == 2)
    return Fits(_gramfit.fit_many(rows, intercept), labels, name="problem", ndim=rows.X.ndim)


def fit_targets(
    X: Data,
    y: Data,
    *,
    weights: Data = None,
    counts: Data = None,
    intercept: bool = True,
    missing: Missing = "raise",
    threads: int | None = None,
) -> Fits:
    """One fit for each column of y, on the rows in which that column has a value."""
    rows = prepare(X, y, weights, counts, missing, threads)
    labels = labels_of(X, rows)
    core = _gramfit.fit_targets(rows, intercept)
    names = labels.target_names(core.size())
    return Fits(core, labels._replace(targets=(), single=True), name="target", targets=names)


def fit_rolling(
    X: Data,
    y: Data,
    *,
    window: Span | None = None,
    min_rows: int | None = None,
    half_life: Span | None = None,
    times: Data = None,
    groups: Data = None,
    weights: Data = None,
    counts: Data = None,
    intercept: bool = True,
    missing: Missing = "raise",
    threads: int | None = None,
    keep_cov: bool = False,
) -> Fits:
    """One fit for each row, on that row and the `window - 1` before it, or on all before it."""
    keys = None if groups is None else Keys(groups, "groups")
    stamps = None if times is None else Times(times)
    given = [part for part in (keys, stamps) if part is not None]
    rows = prepare_with_keys(given, X, y, weights, counts, missing, threads)
    labels = labels_of(X, rows)
    series = None if keys is None else keys.codes
    if gaps := [part.missing for part in given if part.missing is not None]:
        # Such rows form a series of their own, at one time.
        lost = np.logical_or.reduce(gaps)
        series = np.where(lost, -1, 0 if keys is None else keys.numbered[0])
        if stamps:
            stamps.codes = np.where(lost, 0, stamps.codes)
    if stamps:
        length = None if window is None else stamps.window(window)
        life = None if half_life is None else float(stamps.span(half_life, "half_life"))
    else:
        length = None if window is None else as_count(_in_rows(window), "window", 1)
        life = as_real(_in_rows(half_life), "half_life, in rows,")
    least = None if min_rows is None else as_count(min_rows, "min_rows", 1)
    core = _gramfit.fit_rolling(
        rows, intercept, length, least, life, series, keep_cov, stamps.codes if stamps else None
    )
    kept = None if series is None else series.copy()
    return Fits(core, labels, name="row", index=pandas_index(X), groups=kept)


def _in_rows(length: Span | None) -> Span | None:
    if isinstance(length, str | datetime.timedelta | np.timedelta64):
        raise TypeError(
            f"{length!r} is a span of time, not a count of rows, so pass times= as well"
        )
    return length
