"""The result of many fits at once."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from gramfit import _gramfit
from gramfit._gramfit import Statistic
from gramfit._input.arrays import as_count, as_numbers, frozen, same_labels
from gramfit._input.inputs import check_indexes, is_frame, pandas_index, prepare
from gramfit._input.integers import as_exact_array
from gramfit._input.key_values import find, key_column
from gramfit._input.keys import Keys
from gramfit._input.labels import Labels, distinct_names, make_frame
from gramfit._models import distributions
from gramfit._models.fit import Fit
from gramfit._models.statistics import Statistics
from gramfit._report.text import listed, printable
from gramfit._types import Array, Data, Inputs


class Fits(Statistics):
    """The result of `fit_groups`, `fit_many`, `fit_rolling` or `fit_targets`.

    It has the numbers of a `Fit`, each with a first axis for the fits. `fits[i]` and `at` give one
    fit as a `Fit`.

    It gives no warnings. An aliased coefficient is NaN. A fit that was not made, for want of rows,
    has rank 0 and is NaN but for `nobs`.

    Examples
    --------
    >>> import gramfit as gf
    >>> x, y = [0, 1, 2, 0, 1, 2], [0, 1, 3, 5, 3, 2]
    >>> fits = gf.fit_groups(x, y, list("aaabbb"))
    >>> fits.params.round(2)
    array([[-0.17,  1.5 ],
           [ 4.83, -1.5 ]])
    >>> fits[1]
    Fit(y: intercept=4.83333, x0=-1.5; nobs=3)
    """

    __slots__ = ("_axis", "_cache", "_core", "_labels")

    def __init__(self, core: _gramfit.Fits, labels: Labels, **axis: Any) -> None:
        """`axis` has the `name` of the leading axis, and what else the call knew of it.

        That is the `keys` and their `series`, a pandas `index` and the `groups` of windows, the
        `ndim` of a stacked X, or the names of the `targets` and any pandas labels `given` to them.
        """
        self._core = core
        self._labels = labels
        self._axis = axis
        self._cache: dict[Any, Array] = {}

    def __getstate__(self) -> dict[str, Any]:
        return {
            "bytes": self._core.to_bytes(),
            "labels": self._labels._asdict(),
            "axis": self._axis,
        }

    def __setstate__(self, state: dict[str, Any]) -> None:
        core = _gramfit.Fits.from_bytes(state["bytes"])
        Fits.__init__(self, core, Labels(**state["labels"]), **state["axis"])

    def __len__(self) -> int:
        return self._core.size()

    def __repr__(self) -> str:
        key = printable(str(self._axis["name"]))
        return f"Fits({len(self)} by {key}, each of {listed(self.names)})"

    def __getitem__(self, number: int) -> Fit:
        """The fit at a position, which may count from the end."""
        if not isinstance(number, int | np.integer) or isinstance(number, bool):
            raise TypeError(f"fits[i] takes one position, not {number!r}; for a key, use at()")
        if not -len(self) <= number < len(self):
            raise IndexError(f"there is no fit {number}; there are {len(self)}")
        labels, targets = self._labels, self._axis.get("targets")
        if targets:
            labels = labels._replace(targets=(targets[number],))
        return Fit(self._core.at(int(number) % len(self)), labels)

    def at(self, key: Any) -> Fit:
        """One fit, by its key.

        The fit of a window has `cov`, `interval` and `test` only with `keep_cov=True`. That of a
        group with fewer rows than columns never has them.

        Parameters
        ----------
        key
            A group's key, a target's name, or for windows a label in the pandas index of X.

        Returns
        -------
        Fit

        Examples
        --------
        >>> import gramfit as gf
        >>> x, y = [0, 1, 2, 0, 1, 2], [0, 1, 3, 5, 3, 2]
        >>> fits = gf.fit_groups(x, y, list("aaabbb"))
        >>> fits.at("b")
        Fit(y: intercept=4.83333, x0=-1.5; nobs=3)
        """
        axis = self._axis
        if "keys" in axis:
            found = find(Keys([key], "at"), axis["keys"], axis.get("series"), "nan")
        elif "targets" in axis:
            found = np.flatnonzero([name == str(key) for name in axis["targets"]])
        elif axis.get("index") is not None:
            found = np.ravel(np.arange(len(self))[axis["index"].get_loc(key)])
        else:
            raise TypeError("these fits have no keys; take one by its position, as fits[i]")
        if len(found) > 1:
            raise KeyError(f"{len(found)} fits have the key {key!r}; take one by its position")
        if len(found) == 0 or found[0] < 0:
            raise KeyError(f"there is no fit for the key {key!r}")
        return self[found[0]]

    @property
    def keys(self) -> Array | None:
        """For groups, their keys in sorted order; for targets, their names; otherwise None."""
        if "targets" in self._axis:
            return frozen(np.fromiter(self._axis.get("given") or self._axis["targets"], object))
        keys = self._axis.get("keys")
        return None if keys is None else frozen(keys)

    @property
    def names(self) -> tuple[str, ...]:
        """Of the parameters."""
        return self._labels.param_names(self._core.columns(), self._core.has_intercept())

    @property
    def params(self) -> Array:
        """The intercept, if there is one, and then the slopes."""
        return self._squeezed(self._core.params())

    @property
    def intercept(self) -> Array:
        """0 if none was fitted."""
        first = self.params[:, 0]
        return first if self._core.has_intercept() else frozen(np.zeros_like(first))

    @property
    def coef(self) -> Array:
        """The slopes."""
        return self.params[:, int(self._core.has_intercept()) :]

    @property
    def std_errors(self) -> Array:
        """Of `params`."""
        return self._squeezed(self._core.std_errors())

    @property
    def cov(self) -> Array:
        """The covariance of `params`. Windows have it only with `keep_cov=True`."""
        if "cov" not in self._cache:
            self._cache["cov"] = self._squeezed(frozen(self._core.cov()))
        return self._cache["cov"]

    @property
    def aliased(self) -> Array:
        """Which of `params` belong to columns that repeat earlier ones."""
        return frozen(np.isnan(self._core.params()[..., 0]) & ~np.isnan(self.df_resid)[:, None])

    @property
    def nobs(self) -> Array:
        """The rows that took part, or the sum of their counts as `half_life` has reduced them."""
        return self._shared(Statistic.nobs)

    @property
    def rank(self) -> Array:
        """How many parameters the data determine."""
        return frozen(self._shared(Statistic.rank).astype(np.int64))

    @property
    def df_resid(self) -> Array:
        """nobs - rank."""
        return self._shared(Statistic.df_resid)

    @property
    def df_model(self) -> Array:
        """The rank, less one for an intercept or a constant column."""
        return self._shared(Statistic.df_model)

    @property
    def condition(self) -> Array:
        """As `Fit.condition`. Past 1e9, a fit has fewer than 10 digits."""
        return self._shared(Statistic.condition)

    @property
    def dropped(self) -> int:
        """How many rows `missing="drop"` left out in all."""
        return self._core.dropped()

    @property
    def t_values(self) -> Array:
        """`params` over `std_errors`."""
        return frozen(distributions.t_values(self.params, self.std_errors))

    @property
    def p_values(self) -> Array:
        """Two-sided, for each parameter being 0."""
        return frozen(distributions.t_tails(self.t_values.T, self.df_resid).T)

    @property
    def f_p_value(self) -> Array:
        """The p-value of `f_statistic`."""
        degrees = self.df_model, self.df_resid
        return frozen(distributions.f_tail(self.f_statistic.T, *degrees).T)

    def conf_int(self, level: float = 0.95) -> Array:
        """Confidence intervals, of shape (fits, parameters, 2).

        Parameters
        ----------
        level : float
            The chance that an interval holds the true value.

        Examples
        --------
        >>> import gramfit as gf
        >>> x, y = [0, 1, 2, 0, 1, 2], [0, 1, 3, 5, 3, 2]
        >>> fits = gf.fit_groups(x, y, list("aaabbb"))
        >>> fits.conf_int(0.5)[0].round(2)
        array([[-0.54,  0.21],
               [ 1.21,  1.79]])
        """
        distinct, inverse = np.unique(self.df_resid, return_inverse=True)
        half = (distributions.t_multiplier(level, distinct)[inverse] * self.std_errors.T).T
        return np.stack([self.params - half, self.params + half], axis=2)

    def predict(self, X: Data, *, groups: Data = None, lag: int = 0) -> Array:
        """Predicts each row by its own fit. An aliased coefficient counts as 0.

        Parameters
        ----------
        X : array or data frame
            For windows, row i goes with fit i. After `fit_many`, X may be stacked as it was there.
            After `fit_targets`, each row is predicted for every target.
        groups : column of keys, optional
            After `fit_groups`, each row's key.
        lag : int
            For windows: use the fit from this many rows before, in the same group. With 1, no
            prediction has seen its own y. It counts rows, also where times are tied.

        Examples
        --------
        >>> import gramfit as gf
        >>> x, y = [0, 1, 2, 3, 4, 5, 6, 7], [1, 3, 4, 7, 9, 10, 13, 25]
        >>> gf.fit_rolling(x, y, window=3).predict(x, lag=1).round(1)
        array([ nan,  nan,  nan,  5.7,  8.7, 11.7, 11.7, 14.7])
        """
        self._check_pairing(X, groups, lag)
        stack: tuple[int, ...] = ()
        if self._axis["name"] == "problem" and not is_frame(X):
            shape = as_numbers(X, "X").shape
            one_column = self._core.columns() == 1 and self._axis.get("ndim") != 3
            if len(shape) == 3 or (len(shape) == 2 and one_column and shape[1] != 1):
                stack = shape[:2]
                X = as_exact_array(X, "X").reshape(stack[0] * stack[1], math.prod(shape[2:]))
        rows = prepare(X, columns=self._labels.columns)
        if not stack:
            return self._predicted(rows, self._numbers(len(rows.X), groups, lag=lag))
        predictions = self._predicted(rows, np.repeat(self._numbers(stack[0], None), stack[1]))
        return predictions.reshape(stack + predictions.shape[1:])

    def to_frame(self, *, key: str | None = None, library: str | None = None) -> Any:
        """A data frame with a row for each fit. It joins onto the input by key, index or row
        number.

        Parameters
        ----------
        key : str, optional
            The name of the first column. By default it is that of the groups' series.
        library : {"pandas", "polars", "pyarrow"}, optional
            Of the frame. By default it is that of X, or pandas.

        Returns
        -------
        data frame
            It has `nobs`, `rank`, `sigma`, `r2` and `log_likelihood`, and for each parameter
            `coef_`, `se_`, `t_` and `p_` before its name. With several targets, the target's name
            comes first. A column that is named like the key gains the prefix `fit_`, and any other
            name that repeats gains an underscore.

        Examples
        --------
        >>> import gramfit as gf
        >>> x, y = [0, 1, 2, 0, 1, 2], [0, 1, 3, 5, 3, 2]
        >>> fits = gf.fit_groups(x, y, list("aaabbb"))
        >>> fits.to_frame()[["group", "coef_x0", "p_x0"]].round(3)
          group  coef_x0   p_x0
        0     a      1.5  0.121
        1     b     -1.5  0.121
        """
        library = library or self._labels.library
        axis = self._axis
        key, named = key or axis["name"], key is not None
        numbers = [("nobs", self.nobs), ("rank", self.rank)]
        each = {"coef": self.params, "se": self.std_errors, "t": self.t_values, "p": self.p_values}
        each = {
            kind: values.reshape(len(self), len(self.names), -1) for kind, values in each.items()
        }
        for t, target in enumerate(self._labels.target_names(self._core.targets())):
            prefix = "" if self._labels.single else f"{target}_"
            for kind, values in each.items():
                numbers += [
                    (f"{prefix}{kind}_{n}", values[:, j, t]) for j, n in enumerate(self.names)
                ]
            for name in ("sigma", "r2", "log_likelihood"):
                numbers.append((prefix + name, getattr(self, name).reshape(len(self), -1)[:, t]))
        names = distinct_names([key, *(f"fit_{n}" if n == key else n for n, _ in numbers)])
        columns = {n: v.copy() for n, (_, v) in zip(names[1:], numbers, strict=True)}
        if library == "pandas" and axis.get("index") is not None:
            return make_frame(columns, library).set_axis(
                axis["index"].rename(key) if named else axis["index"]
            )
        if self.keys is None:
            return make_frame({key: np.arange(len(self))} | columns, library)
        if "targets" in axis:
            keys: Any = self.keys.tolist() if library == "pandas" else list(axis["targets"])
        else:
            keys = key_column(self.keys, axis.get("series"), library)
        return make_frame({key: keys} | columns, library)

    def _check_pairing(self, X: Data, groups: Data, lag: int) -> None:
        if (groups is None) == ("keys" in self._axis):
            raise ValueError("groups= is needed for the result of fit_groups, and only for that")
        if as_count(lag, "lag", 0) and "groups" not in self._axis:
            raise ValueError(
                "lag= is only for the result of fit_rolling; one that gramfit 0.1.0 stored has "
                "lost its groups, so fit that again"
            )
        check_indexes(X=X, groups=groups)
        fitted, given_index = self._axis.get("index"), pandas_index(X)
        if not (fitted is None or given_index is None or same_labels(given_index, fitted)):
            raise ValueError(
                "the index of X is not that of the fits; pass an array to pair by position"
            )

    def _numbers(self, rows: int, groups: Data, unseen: str = "raise", lag: int = 0) -> Array:
        """Of each row's fit; -1 where it has none. For targets, a row of all."""
        if "targets" in self._axis:
            return np.broadcast_to(np.arange(len(self)), (rows, len(self)))
        if groups is not None:
            return find(
                Keys(groups, "groups"), self._axis["keys"], self._axis.get("series"), unseen
            )
        if rows != len(self):
            raise ValueError(f"X has {rows} rows but there are {len(self)} fits; give one for each")
        if lag:
            return _gramfit.earlier_rows(rows, self._axis["groups"], min(lag, rows))
        return np.arange(len(self))

    def _predicted(self, rows: Inputs, numbers: Array) -> Array:
        if numbers.ndim == 2:
            return self._core.predict_all(rows)
        return self._squeezed(self._core.predict(rows, numbers))

    def _statistic(self, which: Statistic) -> Array:
        return self._each(which, lambda t: self._core.statistic(which, t))

    def _shared(self, which: Statistic) -> Array:
        values = self._statistic(which)
        return values if self._labels.single else values[:, 0]

    def _each(self, key: Any, value: Callable[[int], Array]) -> Array:
        if key not in self._cache:
            parts = [value(t) for t in range(self._core.targets())]
            self._cache[key] = frozen(parts[0] if self._labels.single else np.stack(parts, axis=-1))
        return self._cache[key]

    def _squeezed(self, values: Array) -> Array:
        return values[..., 0] if self._labels.single else values
