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
    """A Wald test of linear restrictions."""

    statistic: PerTarget
    p_value: PerTarget
    df_num: float
    df_den: float


class Comparison(NamedTuple):
    """Two nested fits. Small p-values and negative differences favour the large one."""

    likelihood_ratio: PerTarget
    """Twice the gain in log-likelihood."""
    lr_p_value: PerTarget
    f_statistic: PerTarget
    f_p_value: PerTarget
    df_num: float
    df_den: float
    delta_aic: PerTarget
    """The large model's less the small one's."""
    delta_bic: PerTarget


class _Measures(NamedTuple):
    leverage: Array
    standardized: Array
    """Residuals over their standard errors."""
    studentized: Array
    """The same, with sigma estimated without the row."""
    cooks_distance: Array
    loo_residuals: Array
    """y less its prediction from the other rows."""
    loo_error: PerTarget
    """The weighted mean of their squares."""


class Influence(_Measures, OfRows):
    """A value for each row, NaN where it is missing. With counts, each describes one copy."""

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
        """A frame with a row for each row, and X's index if that came from pandas."""
        library = library or self._library
        frame = make_frame({name: v.copy() for name, v in self._columns().items()}, library)
        return frame if self._index is None or library != "pandas" else frame.set_axis(self._index)

    def plot(self) -> Any:
        """Draws residuals against leverage, and Cook's distances. Returns the matplotlib figure."""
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
