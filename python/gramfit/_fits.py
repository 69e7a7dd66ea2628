"""The result of many fits at once."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from gramfit import _distributions, _gramfit
from gramfit._arrays import as_numbers, frozen
from gramfit._gramfit import Statistic
from gramfit._inputs import check_indexes, is_frame, pandas_index, prepare
from gramfit._keys import Keys
from gramfit._labels import Labels, make_frame
from gramfit._statistics import Statistics
from gramfit._types import Array, Data


class Fits(Statistics):
    """The numbers of `Fit`, with a leading axis of groups, problems or rows. Immutable.

    An aliased coefficient is NaN. A fit that was not made has rank 0 and is NaN but for `nobs`.
    """

    __slots__ = ("_axis", "_cache", "_core", "_labels")

    def __init__(self, core: _gramfit.Fits, labels: Labels, **axis: Any) -> None:
        """`axis` has the `name` of the leading axis, and any `keys`, `series` or pandas `index`."""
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
        return f"Fits({len(self)} fits of {len(self.names)} parameters)"

    @property
    def keys(self) -> Array | None:
        """For groups, their keys in sorted order; otherwise None."""
        keys = self._axis.get("keys")
        return None if keys is None else frozen(keys)

    @property
    def names(self) -> tuple[str, ...]:
        return self._labels.param_names(self._core.columns(), self._core.has_intercept())

    @property
    def params(self) -> Array:
        return self._squeezed(self._core.params())

    @property
    def intercept(self) -> Array:
        first = self.params[:, 0]
        return first if self._core.has_intercept() else frozen(np.zeros_like(first))

    @property
    def coef(self) -> Array:
        return self.params[:, int(self._core.has_intercept()) :]

    @property
    def std_errors(self) -> Array:
        return self._squeezed(self._core.std_errors())

    @property
    def cov(self) -> Array:
        """For windows, only with `keep_cov=True`."""
        shape = (len(self), len(self.names), len(self.names))
        return self._each("cov", lambda t: self._core.cov(t).reshape(shape))

    @property
    def aliased(self) -> Array:
        return frozen(np.isnan(self._core.params()[..., 0]) & ~np.isnan(self.df_resid)[:, None])

    @property
    def nobs(self) -> Array:
        return self._shared(Statistic.nobs)

    @property
    def rank(self) -> Array:
        return frozen(self._shared(Statistic.rank).astype(np.int64))

    @property
    def df_resid(self) -> Array:
        return self._shared(Statistic.df_resid)

    @property
    def df_model(self) -> Array:
        return self._shared(Statistic.df_model)

    @property
    def condition(self) -> Array:
        return self._shared(Statistic.condition)

    @property
    def dropped(self) -> int:
        """How many rows `missing="drop"` left out in all."""
        return self._core.dropped()

    @property
    def t_values(self) -> Array:
        return frozen(_distributions.t_values(self.params, self.std_errors))

    @property
    def p_values(self) -> Array:
        return frozen(_distributions.t_tails(self.t_values.T, self.df_resid).T)

    @property
    def f_p_value(self) -> Array:
        degrees = self.df_model, self.df_resid
        return frozen(_distributions.f_tail(self.f_statistic.T, *degrees).T)

    def conf_int(self, level: float = 0.95) -> Array:
        """For each fit, a row of (lower, upper) for each parameter."""
        distinct, inverse = np.unique(self.df_resid, return_inverse=True)
        half = (_distributions.t_multiplier(level, distinct)[inverse] * self.std_errors.T).T
        return np.stack([self.params - half, self.params + half], axis=2)

    def predict(self, X: Data, *, groups: Data = None) -> Array:
        """Predicts each row by the fit of its group, or without `groups` row i by fit i.

        After `fit_many`, X may also be stacked as it was there. An aliased coefficient counts as 0.
        """
        if (groups is None) != (self.keys is None):
            raise ValueError("groups= is needed for the result of fit_groups, and only for that")
        check_indexes(X=X, groups=groups)
        fitted, given_index = self._axis.get("index"), pandas_index(X)
        if not (fitted is None or given_index is None or given_index.equals(fitted)):
            raise ValueError(
                "the index of X is not that of the fits; pass an array to pair by position"
            )
        stack: tuple[int, ...] = ()
        if groups is None and not is_frame(X):
            X = as_numbers(X, "X")
            if X.ndim == 3 or (X.ndim == 2 and self._core.columns() == 1 != X.shape[1]):
                stack = X.shape[:2]
                X = X.reshape(stack[0] * stack[1], -1)
        rows = prepare(X, columns=self._labels.columns)
        if groups is not None:
            numbers = self._find(Keys(groups, "groups"))
        elif (given := stack[0] if stack else len(rows[0])) != len(self):
            raise ValueError(
                f"X has {given} rows but there are {len(self)} fits; give one for each"
            )
        else:
            numbers = np.repeat(np.arange(len(self)), stack[1] if stack else 1)
        predictions = self._squeezed(self._core.predict(rows, numbers))
        return predictions.reshape(stack + predictions.shape[1:]) if stack else predictions

    def to_frame(self, *, key: str | None = None, library: str | None = None) -> Any:
        """A row for each fit, which joins onto the input by its key, pandas index or row number.

        The columns are coef_<name>, se_<name>, nobs, rank, sigma, r2 and log_likelihood. With
        several targets, the target's name comes first. `key` names the first column, by default
        as the groups' series was named.
        """
        library = library or self._labels.library
        axis = self._axis
        key, named = key or axis["name"], key is not None
        columns = {"nobs": self.nobs, "rank": self.rank}
        for t, target in enumerate(self._labels.target_names(self._core.targets())):
            prefix = "" if self._labels.single else f"{target}_"
            for kind, values in (("coef", self._core.params()), ("se", self._core.std_errors())):
                columns |= {
                    f"{prefix}{kind}_{n}": values[:, j, t] for j, n in enumerate(self.names)
                }
            for name in ("sigma", "r2", "log_likelihood"):
                columns[prefix + name] = getattr(self, name).reshape(len(self), -1)[:, t]
        columns = {(f"fit_{n}" if n == key else n): v.copy() for n, v in columns.items()}
        if library == "pandas" and axis.get("index") is not None:
            return make_frame(columns, library).set_axis(
                axis["index"].rename(key) if named else axis["index"]
            )
        keys = axis.get("series")
        if keys is None or not type(keys).__module__.startswith(library):
            keys = np.arange(len(self)) if self.keys is None else self.keys.copy()
        elif library == "pandas":
            keys = keys.array  # Without its index, but with its type.
        return make_frame({key: keys} | columns, library)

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

    def _find(self, keys: Keys) -> Array:
        """The number of each row's fit; -1 where its key is missing."""
        if keys.missing is not None and keys.missing.all():
            return np.full(len(keys.codes), -1)
        known = self._axis["keys"]
        codes, inverse = np.unique(keys.codes, return_inverse=True)
        asked = keys.values(codes)
        if "M" in (known.dtype.kind, asked.dtype.kind):
            known, asked = known.astype("datetime64[ns]"), asked.astype("datetime64[ns]")
        numbers = {key: number for number, key in enumerate(known.tolist())}
        found = np.array([numbers.get(key, -1) for key in asked.tolist()], dtype=np.int64)
        if (found < 0).any():
            unseen = keys.values(codes[found < 0])[0]
            raise ValueError(f"groups has the key {str(unseen)!r}, for which there is no fit")
        return (
            found[inverse] if keys.missing is None else np.where(keys.missing, -1, found[inverse])
        )
