"""The results of tests and of the influence measures."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from gramfit._input.labels import Labels, make_frame
from gramfit._models.of_rows import OfRows
from gramfit._report import grid
from gramfit._report.text import printable
from gramfit._types import Array, PerTarget

_MOST_PRINTED = 5


class FTest(NamedTuple):
    """The result of `Fit.test`.

    Attributes
    ----------
    statistic : float
        The F statistic. With several targets it is an array, as is `p_value`.
    p_value : float
        The chance of so large a statistic if the restrictions hold.
    df_num, df_den : float
        The number of independent restrictions, and the fit's `df_test`.

    Examples
    --------
    >>> import gramfit as gf
    >>> fit = gf.fit([0, 1, 2, 3], [2, 2, 4, 8])
    >>> round(fit.test([[0, 1]]).statistic, 6)
    10.0
    """

    statistic: PerTarget
    p_value: PerTarget
    df_num: float
    df_den: float


class Comparison(NamedTuple):
    """The result of `compare`. Small p-values and negative differences favour the large model.

    Attributes
    ----------
    likelihood_ratio, lr_p_value : float
        Twice the gain in log-likelihood, and its p-value from the chi-squared distribution.
    f_statistic, f_p_value, df_num, df_den : float
        The F test.
    delta_aic, delta_bic : float
        The large model's less the small one's.

    Examples
    --------
    >>> import gramfit as gf
    >>> X = [[0, 1], [1, 0], [2, 1], [3, 1], [4, 0], [5, 0]]
    >>> y = [1.2, 2.7, 5.1, 6.8, 9.3, 10.9]
    >>> round(gf.compare(gf.fit([row[0] for row in X], y), gf.fit(X, y)).delta_aic, 2)
    1.81
    """

    likelihood_ratio: PerTarget
    lr_p_value: PerTarget
    f_statistic: PerTarget
    f_p_value: PerTarget
    df_num: float
    df_den: float
    delta_aic: PerTarget
    delta_bic: PerTarget


class _Measures(NamedTuple):
    leverage: Array
    standardized: Array
    studentized: Array
    cooks_distance: Array
    loo_residuals: Array
    loo_error: PerTarget


class Influence(_Measures, OfRows):
    """The result of `Fit.influence`.

    Each array has a value for each row, which is NaN if the row is missing. With counts, it
    describes one copy of the row.

    Attributes
    ----------
    leverage : array
        How much of a row's fitted value comes from its own y, from 0 to 1.
    standardized, studentized : array
        The residual over its standard error. The second estimates sigma without the row.
    cooks_distance : array
        How far the fit would move without the row.
    loo_residuals : array
        y less its prediction from the other rows.
    loo_error : float
        The weighted mean of their squares.

    Examples
    --------
    >>> import gramfit as gf
    >>> x, y = [0, 1, 2, 3, 4, 5, 6, 7], [1, 3, 4, 7, 9, 10, 13, 25]
    >>> int(gf.fit(x, y).influence(x, y).cooks_distance.argmax())
    7
    """

    def __repr__(self) -> str:
        cooks = np.nan_to_num(self._by_target("cooks_distance")).max(axis=1)
        worst = np.argsort(-cooks, kind="stable")[:_MOST_PRINTED].tolist()
        columns = self._columns()
        rows = [("row", *map(printable, columns))]
        rows += [
            (printable(self._row_name(i)), *(f"{v[i]:.4g}" for v in columns.values()))
            for i in worst
        ]
        error = ", ".join(f"{value:.6g}" for value in np.ravel(self.loo_error))
        title = f"Influence of {len(cooks)} rows, loo_error {error}. The largest Cook's distances:"
        return "\n".join([title, *grid.aligned(rows, "<" + ">" * len(columns))])

    def to_frame(self, *, library: str | None = None) -> Any:
        """The measures as a data frame. It has the index of X, if that came from pandas.

        Parameters
        ----------
        library : {"pandas", "polars", "pyarrow"}, optional
            Of the frame. By default it is that of X, or pandas.

        Examples
        --------
        >>> import gramfit as gf
        >>> x, y = [0, 1, 2, 3, 4, 5, 6, 7], [1, 3, 4, 7, 9, 10, 13, 25]
        >>> gf.fit(x, y).influence(x, y).to_frame().shape
        (8, 5)
        """
        library = library or self._library
        frame = make_frame({name: v.copy() for name, v in self._columns().items()}, library)
        return frame if self._index is None or library != "pandas" else frame.set_axis(self._index)

    def plot(self) -> Any:
        """Draws residuals against leverage, and Cook's distances, with the worst rows labelled.

        Returns
        -------
        matplotlib.figure.Figure
            It needs the `plot` extra.

        Examples
        --------
        >>> import gramfit as gf
        >>> x, y = [0, 1, 2, 3, 4, 5, 6, 7], [1, 3, 4, 7, 9, 10, 13, 25]
        >>> figure = gf.fit(x, y).influence(x, y).plot()
        """
        from gramfit._report.plots import plot_influence

        residuals, cooks = map(self._by_target, ("studentized", "cooks_distance"))
        return plot_influence(self.leverage, residuals, cooks, self._row_name, self._target_names())

    def _by_target(self, name: str) -> Array:
        return np.reshape(getattr(self, name), (len(self.leverage), -1))

    def _target_names(self) -> tuple[str, ...]:
        labels = Labels(targets=self._targets, single=self.studentized.ndim == 1)
        return labels.target_names(np.size(self.loo_error))

    def _columns(self) -> dict[str, Array]:
        columns = {"leverage": self.leverage}
        for t, target in enumerate(self._target_names()):
            prefix = "" if self.studentized.ndim == 1 else f"{target}_"
            columns |= {prefix + name: self._by_target(name)[:, t] for name in self._fields[1:-1]}
        return columns
