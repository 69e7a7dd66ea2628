"""Many fits in one call: by group, from stacked arrays, or over moving windows."""

from __future__ import annotations

import datetime

import numpy as np

from gramfit import _gramfit
from gramfit._input.arrays import as_count, as_real
from gramfit._input.inputs import is_frame, pandas_index, prepare
from gramfit._input.integers import as_exact_array
from gramfit._input.keys import Keys, prepare_with_keys
from gramfit._input.labels import Labels, labels_of, other_labels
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
    """Fits each group of rows by itself.

    Parameters
    ----------
    X, y, weights, counts, intercept, missing, threads
        As in `fit`.
    groups : column of keys
        Numbers, text, dates or categories, in any order. A row without a key is a missing row.

    Returns
    -------
    Fits
        In the order of the sorted keys.

    Examples
    --------
    >>> import gramfit as gf
    >>> x, y = [0, 1, 2, 0, 1, 2], [0, 1, 3, 5, 3, 2]
    >>> fits = gf.fit_groups(x, y, list("aaabbb"))
    >>> fits.keys.tolist(), fits.coef.ravel()
    (['a', 'b'], array([ 1.5, -1.5]))
    """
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
    """Fits a stack of problems that have one shape.

    Parameters
    ----------
    X : array of shape (problems, n, p) or (problems, n)
        The columns of each problem.
    y : array of shape (problems, n) or (problems, n, k)
        The response of each.
    weights, counts : array of shape (problems, n), optional
        As in `fit`.
    intercept, missing, threads
        As in `fit`.

    Returns
    -------
    Fits

    Examples
    --------
    >>> import gramfit as gf
    >>> gf.fit_many([[0, 1, 2], [0, 1, 2]], [[0, 1, 3], [5, 3, 2]]).coef.ravel()
    array([ 1.5, -1.5])
    """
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
    """Fits each column of y on the rows in which that column has a value.

    `fit` would drop a row from every target if one had a gap there.

    Parameters
    ----------
    X, weights, counts, intercept, threads
        As in `fit`.
    y : array or data frame of shape (n, k)
        The targets, with their gaps.
    missing : {"raise", "drop"}
        What to do about a gap in X, the weights or the counts.

    Returns
    -------
    Fits
        One for each target. Its `predict` gives a column for each.

    Examples
    --------
    >>> import numpy as np
    >>> import gramfit as gf
    >>> gf.fit_targets([0, 1, 2, 3], [[0, 5], [1, np.nan], [3, 2], [4, 1]]).nobs
    array([4., 3.])
    """
    rows = prepare(X, y, weights, counts, missing, threads)
    labels = labels_of(X, rows)
    core = _gramfit.fit_targets(rows, intercept)
    names = labels.target_names(core.size())
    labels = labels._replace(targets=(), single=True)
    return Fits(core, labels, name="target", targets=names, given=other_labels(y))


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
    """Fits a moving window that ends at each row, and includes that row.

    A fit is NaN until its window has elapsed, and while the window has no more usable rows than the
    model has parameters. A dropped row keeps its place in the window.

    Parameters
    ----------
    X, y, weights, counts, intercept, missing, threads
        As in `fit`.
    window : int or span of time, optional
        How many rows a window has. With `times`, the window of a row at time t has the rows up to
        it whose time is in (t - window, t]. By default a window has all rows so far.
    min_rows : int, optional
        Fit every window that has this many usable rows, in place of the conditions above.
    half_life : float or span of time, optional
        A row counts half as much after this many rows, or with `times` after this long.
    times : column of dates, durations or numbers, optional
        They may repeat, but must not go back within a group. For dates, a span is a timedelta or
        text such as "30D", in W, D, h, min, s, ms, us or ns. For numbers it is a number.
    groups : column of keys, optional
        Each key has windows of its own.
    keep_cov : bool
        Whether to keep each fit's covariance, which takes more memory.

    Returns
    -------
    Fits
        One for each row, in the order of the rows.

    Examples
    --------
    >>> import gramfit as gf
    >>> x, y = [0, 1, 2, 3], [2, 2, 4, 8]
    >>> gf.fit_rolling(x, y, window=3).coef.ravel()
    array([nan, nan,  1.,  3.])
    """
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
