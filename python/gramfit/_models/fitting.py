"""Makes the maximum-likelihood fit under Gaussian noise."""

from __future__ import annotations

from gramfit import _gramfit
from gramfit._gramfit import Covariance
from gramfit._input.arrays import as_count
from gramfit._input.factors import Factors
from gramfit._input.inputs import prepare
from gramfit._input.keys import prepare_with_keys
from gramfit._input.labels import ONE_TARGET, labels_of
from gramfit._models.fit import Fit, fitted_levels
from gramfit._types import Data, Missing


def fit(
    X: Data,
    y: Data,
    *,
    weights: Data = None,
    counts: Data = None,
    intercept: bool = True,
    missing: Missing = "raise",
    threads: int | None = None,
    cov: str = "classical",
    clusters: Data = None,
    lags: int | None = None,
    absorb: Data = None,
) -> Fit:
    """Fits y = w'x + Gaussian noise by maximum likelihood, which is least squares.

    The data are read where they lie, and are never changed.

    Parameters
    ----------
    X : array, data frame or sparse matrix of shape (n,) or (n, p)
        The columns. Leave out the column of ones.
    y : array, series or data frame of shape (n,) or (n, k)
        The response. With k targets, each result gains a last axis of length k.
    weights : array of shape (n,), optional
        Precisions: row i has the variance sigma^2 / weights[i]. A row of weight 0 is left out.
    counts : array of shape (n,), optional
        How often each row occurs, which may be a fraction. A row of count 0 is left out.
    intercept : bool
        Whether to fit one. It comes first in `params`.
    missing : {"raise", "drop"}
        What to do about a row with NaN, null or a mask. Infinity always raises.
    threads : int, optional
        The most threads to use. Any number gives the same bits.
    cov : {"classical", "HC0", "HC1", "HC2", "HC3", "cluster", "HAC"}
        How to find the standard errors. It changes every test and interval, but no estimate.
    clusters : column of keys, or a frame of several, optional
        Goes with `cov="cluster"`. Rows that share a key may be correlated.
    lags : int, optional
        Goes with `cov="HAC"`. Rows this far apart may be correlated.
    absorb : column of keys, or a frame, dict or list of several, optional
        Gives each level an effect of its own, in place of the intercept.

    Returns
    -------
    Fit

    Raises
    ------
    ValueError
        For a bad shape, value or option. The message names the row and the column, counted from 0.

    Examples
    --------
    >>> import gramfit as gf
    >>> fit = gf.fit([0, 1, 2, 3], [2, 2, 4, 8])
    >>> fit
    Fit(y: intercept=1, x0=2; nobs=4)
    >>> fit.std_errors.round(3)
    array([1.183, 0.632])
    """
    classical = cov == "classical" and clusters is lags is None
    if classical and counts is threads is absorb is None and missing == "raise":
        small = _gramfit.small_fit(X, y, weights, intercept)
        if small is not None:
            return Fit(small, ONE_TARGET)
    if not classical:
        _check_covariance(cov, clusters, lags)
    ways = None if clusters is None else Factors.of(clusters, "clusters")
    factors = None if absorb is None else Factors.of(absorb, "absorb")
    if ways is factors is None:
        rows = prepare(X, y, weights, counts, missing, threads)
    else:
        keys = [keys for given in (factors, ways) if given for keys in given.keys]
        rows = prepare_with_keys(keys, X, y, weights, counts, missing, threads)
    labels = labels_of(X, rows)
    if factors:
        rows = rows._replace(absorb=factors.codes())
    if classical:
        core = _gramfit.fit(rows, intercept)
    else:
        codes = ways.codes() if ways else ()
        core = _gramfit.fit_with_covariance(rows, intercept, Covariance[cov], codes, lags or 0)
    if factors:
        labels = labels._replace(absorbed=factors.levels(fitted_levels(core)))
    return Fit(core, labels)._reviewed()


def _check_covariance(cov: str, clusters: Data, lags: int | None) -> None:
    if cov not in Covariance.__members__:
        raise ValueError(f"cov must be one of {', '.join(Covariance.__members__)}, not {cov!r}")
    for kind, name, value in (("cluster", "clusters", clusters), ("HAC", "lags", lags)):
        if (cov == kind) != (value is not None):
            raise ValueError(f'cov="{kind}" and {name}= go together; pass both or neither')
    if lags is not None:
        as_count(lags, "lags", 0)
