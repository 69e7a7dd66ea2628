"""Many fits in one call: by group, from stacked arrays, or over moving windows."""

from __future__ import annotations

import numpy as np

from gramfit import _gramfit
from gramfit._input.arrays import as_count, as_real
from gramfit._input.inputs import is_frame, pandas_index, prepare
from gramfit._input.integers import as_exact_array
from gramfit._input.keys import Keys, prepare_with_keys
from gramfit._input.labels import Labels, labels_of
from gramfit._models.fits import Fits
from gramfit._types import Data, Missing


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


def fit_rolling(
    X: Data,
    y: Data,
    *,
    window: int | None = None,
    min_rows: int | None = None,
    half_life: float | None = None,
    groups: Data = None,
    weights: Data = None,
    counts: Data = None,
    intercept: bool = True,
    missing: Missing = "raise",
    threads: int | None = None,
    keep_cov: bool = False,
) -> Fits:
    """One fit for each row, on that row and the `window - 1` before it, or on all before it.

    With `half_life` a row's count halves every so many rows. With `groups` a window holds rows of
    one key only. Output starts once the window has elapsed, wherever it has more usable rows than
    parameters; `min_rows` replaces both conditions. A dropped row keeps its place in the window.
    """
    if groups is None:
        rows, codes = prepare(X, y, weights, counts, missing, threads), None
    else:
        keys = Keys(groups, "groups")
        rows, codes = prepare_with_keys([keys], X, y, weights, counts, missing, threads), keys.codes
        if keys.missing is not None:  # Such rows belong to no series.
            codes = np.where(keys.missing, -1, codes)
    labels = labels_of(X, rows)
    length = None if window is None else as_count(window, "window", 1)
    least = None if min_rows is None else as_count(min_rows, "min_rows", 1)
    core = _gramfit.fit_rolling(
        rows, intercept, length, least, as_real(half_life, "half_life, in rows,"), codes, keep_cov
    )
    return Fits(core, labels, name="row", index=pandas_index(X))
