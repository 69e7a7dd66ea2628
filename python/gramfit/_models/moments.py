"""Moments: all that the likelihood knows about the data, as a small value that adds."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from numbers import Real
from typing import Any, Literal

import numpy as np

from gramfit import _gramfit
from gramfit._input.arrays import as_numbers
from gramfit._input.inputs import is_frame, prepare, thread_limit
from gramfit._input.labels import Labels, in_model_order, labels_of, positions_of
from gramfit._models.estimate import whole
from gramfit._models.fit import Fit
from gramfit._models.likelihood import pick_sigma
from gramfit._models.prior import MapFit, pick_alpha
from gramfit._models.selection import FORMULA_TERMS, Selection, select
from gramfit._report.text import listed
from gramfit._types import Data, Missing


class Moments:
    """The result of `moments`: all that a Gaussian fit needs to know of some rows.

    That is their total weight, means and cross products, whose size does not depend on the rows.
    `a + b` and `sum(parts)` give the moments of all their rows. Moments never change.

    Examples
    --------
    >>> import gramfit as gf
    >>> total = gf.moments([0, 1], [2, 2]) + gf.moments([2, 3], [4, 8])
    >>> total.fit()
    Fit(y: intercept=1, x0=2; nobs=4)
    """

    __slots__ = ("_core", "_library", "_terms")

    def __init__(
        self,
        core: _gramfit.Moments,
        library: str = "pandas",
        terms: tuple[tuple[Any, ...], ...] = (),
    ) -> None:
        self._core = core
        self._library = library
        self._terms = terms

    def __getstate__(self) -> dict[str, Any]:
        return {"bytes": self.to_bytes(), "library": self._library, "terms": self._terms}

    def __setstate__(self, state: dict[str, Any]) -> None:
        self._core = _gramfit.Moments.from_bytes(state["bytes"])
        self._library = state["library"]
        self._terms = state.get("terms", ())

    def __repr__(self) -> str:
        targets = listed(self._labels().target_names(self._core.targets()))
        return f"Moments(nobs={self.nobs}, columns=[{listed(self.names)}], targets=[{targets}])"

    def __add__(self, other: Moments) -> Moments:
        if not isinstance(other, Moments):
            return NotImplemented
        return Moments(self._core.plus(other._core), self._library, self._terms or other._terms)

    def __radd__(self, other: Literal[0]) -> Moments:
        return self if isinstance(other, int) and other == 0 else NotImplemented

    @property
    def nobs(self) -> float:
        """The rows that took part, or the sum of their counts."""
        return whole(self._core.nobs())

    @property
    def dropped(self) -> int:
        """How many rows `missing="drop"` left out."""
        return self._core.dropped()

    @property
    def names(self) -> tuple[str, ...]:
        """Of the columns."""
        return self._labels().param_names(self._core.columns(), intercept=False)

    def decayed(self, factor: float) -> Moments:
        """The same moments, with every row counting for less.

        Parameters
        ----------
        factor : float
            From 0 to 1. It multiplies each row's count.

        Examples
        --------
        >>> import gramfit as gf
        >>> m = gf.moments([0, 1, 2, 3], [2, 2, 4, 8])
        >>> (m.decayed(0.5) + gf.moments([4], [9])).nobs
        3
        """
        if not isinstance(factor, Real):
            raise TypeError(f"factor must be a number, not {factor!r}")
        return Moments(self._core.decayed(float(factor)), self._library, self._terms)

    def to_bytes(self) -> bytes:
        """The moments as bytes, which C++ and every later release can read.

        They hold the columns' names, but not which columns make up a formula's term. A pickle does.

        Examples
        --------
        >>> import gramfit as gf
        >>> m = gf.moments([0, 1, 2, 3], [2, 2, 4, 8])
        >>> m.to_bytes()[:8]
        b'GRAMFITM'
        """
        return self._core.to_bytes()

    @staticmethod
    def from_bytes(data: bytes | bytearray | memoryview) -> Moments:
        """Reads what `to_bytes` wrote. Bytes that are cut or altered are refused.

        Parameters
        ----------
        data : bytes
            The stored moments.

        Examples
        --------
        >>> import gramfit as gf
        >>> m = gf.moments([0, 1, 2, 3], [2, 2, 4, 8])
        >>> gf.Moments.from_bytes(m.to_bytes())
        Moments(nobs=4, columns=[x0], targets=[y])
        """
        return Moments(_gramfit.Moments.from_bytes(bytes(memoryview(data))))

    def fit(
        self,
        *,
        intercept: bool = True,
        columns: Sequence[int | str] | None = None,
        threads: int | None = None,
    ) -> Fit:
        """The least-squares fit, without the rows.

        Parameters
        ----------
        intercept, threads
            As in `gramfit.fit`.
        columns : names, positions or a mask, optional
            Those to fit. By default, all.

        Returns
        -------
        Fit

        Examples
        --------
        >>> import gramfit as gf
        >>> X = [[0, 1], [1, 0], [2, 1], [3, 1], [4, 0], [5, 0]]
        >>> y = [1.2, 2.7, 5.1, 6.8, 9.3, 10.9]
        >>> gf.moments(X, y).fit(columns=[0])
        Fit(y: intercept=1, x0=2; nobs=6)
        """
        part, labels = self._select(columns)
        return Fit(part.fit(intercept, thread_limit(threads)), labels)._reviewed()

    def fit_map(
        self,
        alpha: float | str = "evidence",
        *,
        intercept: bool = True,
        columns: Sequence[int | str] | None = None,
        threads: int | None = None,
    ) -> MapFit:
        """The ridge fit, without the rows.

        Parameters
        ----------
        alpha, intercept, threads
            As in `gramfit.fit_map`.
        columns : names, positions or a mask, optional
            Those to fit. By default, all.

        Returns
        -------
        MapFit

        Examples
        --------
        >>> import gramfit as gf
        >>> m = gf.moments([0, 1, 2, 3], [2, 2, 4, 8])
        >>> m.fit_map(5)
        MapFit(y: intercept=2.5, x0=1; nobs=4)
        """
        part, labels = self._select(columns)
        core = part.fit_map(pick_alpha(alpha), intercept, thread_limit(threads))
        return MapFit(core, labels)._reviewed()

    def select_columns(
        self,
        *,
        by: str = "bic",
        method: str = "stepwise",
        keep: Any = (),
        intercept: bool = True,
        threads: int | None = None,
    ) -> Selection:
        """Chooses columns by BIC or AIC, without the rows.

        Parameters
        ----------
        by, method, keep, intercept, threads
            As in `gramfit.select_columns`.

        Returns
        -------
        Selection

        Examples
        --------
        >>> import gramfit as gf
        >>> X = [[0, 1], [1, 0], [2, 1], [3, 1], [4, 0], [5, 0]]
        >>> y = [1.2, 2.7, 5.1, 6.8, 9.3, 10.9]
        >>> gf.moments(X, y).select_columns().columns
        [0]
        """
        width = self._core.columns()
        return select(self._core, self._labels(), width, by, method, keep, intercept, threads)

    def log_likelihood(
        self, params: Data, sigma: Any = None, *, log_sigma: Any = None, intercept: bool = True
    ) -> Any:
        """The log-likelihood at any parameters, in a time that does not depend on the rows.

        Parameters
        ----------
        params : array of shape (parameters,) or (points, parameters)
            One point, or a batch. Several targets add a last axis.
        sigma, log_sigma : float or array of shape (points,)
            The deviation of the noise, or its logarithm. Give one.
        intercept : bool
            Whether `params` starts with one.

        Examples
        --------
        >>> import gramfit as gf
        >>> m = gf.moments([0, 1, 2, 3], [2, 2, 4, 8])
        >>> round(m.log_likelihood([1, 2], 1.0), 4)
        -5.6758
        """
        if log_sigma is None:
            value = self._core.likelihood_at(params, sigma, False, intercept)
        else:
            value = self._core.likelihood_at(params, sigma is None and log_sigma, True, intercept)
        return self._evaluate(0, params, sigma, log_sigma, intercept) if value is None else value

    def gradient(
        self, params: Data, sigma: Any = None, *, log_sigma: Any = None, intercept: bool = True
    ) -> Any:
        """The gradient of `log_likelihood`: over `params`, and then `sigma` or `log_sigma`.

        Parameters
        ----------
        params, sigma, log_sigma, intercept
            As in `log_likelihood`. The result is NaN where sigma is 0 or less.

        Examples
        --------
        >>> import gramfit as gf
        >>> m = gf.moments([0, 1, 2, 3], [2, 2, 4, 8])
        >>> m.gradient([0, 2], 1.0)
        array([4., 6., 4.])
        """
        return self._evaluate(1, params, sigma, log_sigma, intercept)

    def hessian(
        self, params: Data, sigma: Any = None, *, log_sigma: Any = None, intercept: bool = True
    ) -> Any:
        """The second derivatives of `log_likelihood`, in the order of `gradient`.

        Parameters
        ----------
        params, sigma, log_sigma, intercept
            As in `log_likelihood`.

        Examples
        --------
        >>> import gramfit as gf
        >>> m = gf.moments([0, 1, 2, 3], [2, 2, 4, 8])
        >>> m.hessian([1, 2], 1.0).diagonal()
        array([ -4., -14.,  -8.])
        """
        return self._evaluate(2, params, sigma, log_sigma, intercept)

    def _evaluate(
        self, order: int, params: Data, sigma: Any, log_sigma: Any, intercept: bool
    ) -> Any:
        scale, is_log = pick_sigma(sigma, log_sigma)
        targets = self._core.targets()
        single = self._core.y_is_vector() or (targets == 1 and np.ndim(params) == 1)
        if is_frame(params) or is_frame(scale):
            labels = self._labels()
            names = labels.param_names(self._core.columns(), intercept)
            outputs = () if single else (labels.target_names(targets),)
            params = in_model_order(params, "params", names, *outputs)
            scale = in_model_order(scale, "sigma", *outputs)
        points = np.require(as_numbers(params, "params"), np.float64, "A")
        scales = as_numbers(scale, "sigma")
        shape = points.shape
        if single:
            points, scales = points[..., None], scales[..., None]
        batch = points.shape[:-2]
        valid = points.ndim in (2, 3) and points.shape[-1] == targets
        if not valid or scales.shape not in ((), (1,), (targets,), (*batch, targets)):
            tail = "" if single else f", {targets}"
            raise ValueError(
                f"params has shape {shape} and sigma {np.shape(scale)}; params must be "
                f"(parameters{tail}) or (points, parameters{tail}), with a sigma for each point"
            )
        size = points.shape[-2]
        sigmas = np.empty((*batch, targets))
        sigmas[...] = scales
        results = [
            self._core.evaluate(
                order, np.atleast_2d(points[..., t]), sigmas[..., t].ravel(), is_log, intercept, t
            ).reshape(batch + (size + 1,) * order)
            for t in range(targets)
        ]
        if not single:
            return np.stack(results, axis=-1)
        return results[0] if results[0].ndim else float(results[0])

    def _labels(self) -> Labels:
        names = tuple(self._core.names()), tuple(self._core.target_names())
        return Labels(*names, self._core.y_is_vector(), self._library, terms=self._terms)

    def _select(self, columns: Sequence[int | str] | None) -> tuple[_gramfit.Moments, Labels]:
        if columns is None:
            return self._core, self._labels()
        names = self.names
        positions = positions_of(columns, names)
        labels = self._labels()._replace(columns=tuple(names[j] for j in positions), terms=())
        return self._core.select(positions), labels


def moments(
    X: Data,
    y: Data,
    *,
    weights: Data = None,
    counts: Data = None,
    missing: Missing = "raise",
    threads: int | None = None,
) -> Moments:
    """Reads rows once, into a small value that can be added, stored and fitted.

    Parameters
    ----------
    X, y, weights, counts, missing, threads
        As in `fit`, but there may be no rows.

    Returns
    -------
    Moments

    Examples
    --------
    >>> import gramfit as gf
    >>> gf.moments([0, 1, 2, 3], [2, 2, 4, 8])
    Moments(nobs=4, columns=[x0], targets=[y])
    """
    if counts is threads is None and missing == "raise":
        small = _gramfit.small_moments(X, y, weights, True)
        if small is not None:
            return Moments(small)
    rows = prepare(X, y, weights, counts, missing, threads)
    library = labels_of(X, rows).library
    return Moments(_gramfit.moments(rows), library, FORMULA_TERMS.get())


def fit_stream(
    chunks: Iterable[Sequence[Data]],
    *,
    intercept: bool = True,
    missing: Missing = "raise",
    threads: int | None = None,
) -> Fit:
    """Fits data that come in chunks, in memory that does not grow with their number.

    Parameters
    ----------
    chunks : iterable of (X, y) or (X, y, weights)
        All must have the same columns. A chunk may be empty.
    intercept, missing, threads
        As in `fit`.

    Returns
    -------
    Fit

    Examples
    --------
    >>> import gramfit as gf
    >>> gf.fit_stream([([0, 1], [2, 2]), ([2, 3], [4, 8])])
    Fit(y: intercept=1, x0=2; nobs=4)
    """
    total = None
    for index, chunk in enumerate(chunks):
        if not isinstance(chunk, tuple | list) or len(chunk) not in (2, 3):
            raise TypeError(f"chunk {index} must be (X, y) or (X, y, weights)")
        try:
            weights = chunk[2] if len(chunk) == 3 else None
            part = moments(chunk[0], chunk[1], weights=weights, missing=missing, threads=threads)
            total = part if total is None else total + part
        except (TypeError, ValueError) as error:
            raise type(error)(f"in chunk {index}, {error}") from None
    if total is None:
        raise ValueError("the stream is empty; there is nothing to fit")
    return total.fit(intercept=intercept, threads=threads)
