"""Is the noise Gaussian? Turns the statistics of the residuals into a verdict and advice."""

from __future__ import annotations

import math
import textwrap
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from gramfit import _gramfit
from gramfit._models.of_rows import OfRows
from gramfit._report.advice import Call, written
from gramfit._report.text import format_p
from gramfit._types import Array, Inputs

# A finding must be both unlikely by chance and large enough to matter. There are four tests,
# so Gaussian noise gives some finding on at most four times this share of samples.
_CHANCE = 0.002
_SKEWNESS, _KURTOSIS = 0.3, 0.5
_VARIANCE_SPREAD = 0.15
_AUTOCORRELATION = 0.1
_LEAST_GAIN, _GAIN_PER_ROW = 4.0, 0.008  # In AIC. Student's t gains the latter at 16 df or so.

_LAWS = {"student_t": "Student's t", "laplace": "Laplace"}


class _Figures(NamedTuple):
    best: str
    findings: tuple[str, ...]
    aic: dict[str, float]
    skewness: float
    kurtosis: float
    jarque_bera: float
    normality_p_value: float
    breusch_pagan: float
    variance_p_value: float
    durbin_watson: float
    autocorrelation: float
    serial_p_value: float
    log_response_aic: float
    scales: dict[str, float]
    df: float
    fitted: Array
    residuals: Array
    counts: Array | None = None


class NoiseCheck(_Figures, OfRows):
    """The result of `Fit.check_noise`. Print it for the verdict.

    A row of leverage 1 shows nothing of the noise, so it is left out of every figure.

    Attributes
    ----------
    best : {"gaussian", "student_t", "laplace"}
        Gaussian, unless another distribution is clearly better.
    findings : tuple of str
        What is wrong, and what to try. It is empty if the model holds.
    aic, scales : dict
        Of each distribution. They are NaN if its fit did not converge, or beside absorbed effects.
    df : float
        The degrees of freedom of Student's t.
    skewness, kurtosis, jarque_bera, normality_p_value : float
        The shape of the residuals. The kurtosis is the excess, which is 0 for a Gaussian.
    breusch_pagan, variance_p_value : float
        Koenker's test of whether the variance changes with X.
    durbin_watson, autocorrelation, serial_p_value : float
        Whether neighbouring rows are correlated.
    log_response_aic : float
        Of a Gaussian fit to log y, made comparable with `aic`. It is NaN unless y is positive.
    fitted, residuals, counts : array
        For each row. The residuals are multiplied by the roots of the weights. `counts` is None in
        a check that 0.1.0 stored.

    Examples
    --------
    >>> import numpy as np
    >>> import gramfit as gf
    >>> rng = np.random.default_rng(0)
    >>> x = rng.normal(size=2000)
    >>> y = x + rng.standard_t(3, 2000)
    >>> check = gf.fit(x, y).check_noise(x, y)
    >>> check.best, round(check.df)
    ('student_t', 3)
    """

    def __repr__(self) -> str:
        laws = ", ".join(
            f"{law} {'not fitted' if math.isnan(value) else f'{value:.1f}'}"
            for law, value in self.aic.items()
        )
        lines = [
            f"Best noise model: {self.best} (AIC: {laws})",
            f"  Shape: skewness {self.skewness:.2f}, excess kurtosis {self.kurtosis:.2f}, "
            f"Jarque-Bera p: {format_p(self.normality_p_value)}",
            f"  Unequal variance: Breusch-Pagan p: {format_p(self.variance_p_value)}",
            f"  Serial correlation, in this order of the rows: {self.autocorrelation:.2f}, "
            f"Durbin-Watson {self.durbin_watson:.2f}, p: {format_p(self.serial_p_value)}",
        ]
        clear = self.serial_p_value < _CHANCE and abs(self.autocorrelation) > _AUTOCORRELATION
        if clear and not any("serial correlation" in finding for finding in self.findings):
            lines.append("  That comes from the design, or from how a table of counts was ordered.")
        if self.best == "gaussian" and any(
            value < self.aic["gaussian"] - _LEAST_GAIN for value in self.aic.values()
        ):
            lines.insert(
                1, "  Another distribution has a lower AIC, but the tails are not clearly heavier."
            )
        for finding in self.findings or ["Nothing found is large enough to matter."]:
            lines.append(
                textwrap.fill(
                    finding,
                    96,
                    initial_indent="- ",
                    subsequent_indent="  ",
                    break_long_words=False,
                    break_on_hyphens=False,
                )
            )
        return "\n".join(lines)

    def plot(self) -> Any:
        """Draws the residuals and their size by fitted value, a Q-Q plot and a histogram.

        Returns
        -------
        matplotlib.figure.Figure
            It needs the `plot` extra.

        Examples
        --------
        >>> import gramfit as gf
        >>> x, y = [0, 1, 2, 3, 4, 5, 6, 7], [1, 3, 4, 7, 9, 10, 13, 25]
        >>> figure = gf.fit(x, y).check_noise(x, y).plot()
        """
        from gramfit._report.plots import plot_noise

        counts = np.isfinite(self.residuals) * 1.0 if self.counts is None else self.counts
        return plot_noise(self.fitted, self.residuals, counts, self.scales, self.df, self._row_name)


def check_noise(fit: _gramfit.Fit, rows: Inputs, call: Call | None = None) -> NoiseCheck:
    """`call` is the one that made the fit; by default, that of `fit` on these rows."""
    call = call or _call_of(fit, rows)
    rows = rows._replace(drop=fit.dropped() > 0)
    found = _gramfit.noise_statistics(fit, rows) | {"compared": not rows.absorb}
    rows = rows._replace(counts=found["counts"])
    aic = {"gaussian": found["aic"]} | dict.fromkeys(_LAWS, math.nan)
    scales = aic | {"gaussian": found["sigma"]}
    df = math.nan
    for law in () if rows.absorb else _LAWS:  # The robust fits absorb no effects.
        try:
            if law == "student_t":
                robust = _gramfit.fit_student_t(rows, fit.has_intercept(), None)
                df = robust.df()
            else:
                robust = _gramfit.fit_laplace(rows, fit.has_intercept())
        except _gramfit.ConvergenceError:
            continue  # Reported among the findings.
        aic[law], scales[law] = robust.aic(), robust.scale()

    # A robust fit can pass through as many rows as it has parameters, which flatters its AIC
    # whatever the noise. So the residuals must show heavy tails too.
    heavy = found["normality_p_value"] < _CHANCE and found["kurtosis"] > _KURTOSIS
    margin = max(_LEAST_GAIN, _GAIN_PER_ROW * found["nobs"])
    rivals = [law for law in _LAWS if heavy and aic[law] < aic["gaussian"] - margin]
    best = min(rivals, key=aic.__getitem__, default="gaussian")
    fields = found | {"best": best, "findings": (), "aic": aic, "scales": scales, "df": df}
    check = NoiseCheck._make(fields[name] for name in NoiseCheck._fields)
    return check._replace(findings=tuple(_findings(check, found, margin, call)))


def _call_of(fit: _gramfit.Fit, rows: Inputs) -> Call:
    cov = fit.covariance().name
    options = {
        "weights": rows.weights,
        "counts": rows.counts,
        "intercept": None if fit.has_intercept() or rows.absorb else False,
        "absorb": rows.absorb or None,
        "missing": "drop" if fit.dropped() else None,
        "cov": None if cov == "classical" else cov,
    }
    more = {"cluster": {"clusters": "clusters"}, "HAC": {"lags": "lags"}}.get(cov, {})
    return Call(options=written(options) | more)


def _findings(c: NoiseCheck, found: dict[str, Any], margin: float, call: Call) -> Iterator[str]:
    if found["binary"]:
        yield (
            "y takes only two values, so no continuous noise describes it. Use a classifier, such "
            'as logistic regression; if you keep this fit, pass cov="HC3".'
        )
    else:
        yield from _shape_findings(c, found, margin, call)
    if c.variance_p_value < _CHANCE and found["variance_spread"] > _VARIANCE_SPREAD:
        yield (
            "The variance of the noise is unequal: it changes with X "
            f"(p: {format_p(c.variance_p_value)}), so the usual standard errors mislead. "
            f"Try {call.changed(cov='HC3')}, or pass weights."
        )
    expected = found["expected_autocorrelation"]
    effect = min(abs(c.autocorrelation), abs(c.autocorrelation - expected))
    if c.serial_p_value < _CHANCE and effect > _AUTOCORRELATION and found["ordered"]:
        lags = int(4 * (found["nobs"] / 100) ** (2 / 9))
        yield (
            f"Neighbouring residuals show serial correlation ({c.autocorrelation:.2f}, where "
            f"independent noise would give {expected:z.2f}). This "
            "depends on the order of the rows: if it is that of time, try "
            f'{call.changed(cov="HAC", lags=lags)}; if they are sorted by group, cov="cluster"; '
            "if the order means nothing, ignore this."
        )
    for law, name in _LAWS.items():
        if found["compared"] and math.isnan(c.aic[law]) and c.normality_p_value < _CHANCE:
            yield f"The fit under {name} noise did not converge, so it was not compared."


def _shape_findings(
    c: NoiseCheck, found: dict[str, Any], margin: float, call: Call
) -> Iterator[str]:
    abnormal = c.normality_p_value < _CHANCE
    log_gain = c.aic["gaussian"] - c.log_response_aic
    log_is_better = found["log_response_p_value"] < _CHANCE and log_gain > margin
    can_log = call.formula is None or call.logged is not None
    if can_log and log_is_better and found["response_skewness"] > _SKEWNESS:
        yield (
            f"y is positive and skewed, and a model of log y is better by {log_gain:.0f} in AIC, "
            f"the Jacobian included. Try {call.changed(log=True)}."
        )
    elif abnormal and abs(c.skewness) > _SKEWNESS and abs(c.skewness) > c.kurtosis / 5:
        yield (
            f"The residuals are skewed ({c.skewness:.2f}), so intervals for single observations "
            "are off-centre. Try a transform of y, or look for a missing column."
        )
    if c.best != "gaussian":
        law = _LAWS[c.best] + (
            f" with {c.df:.1f} degrees of freedom" if c.best == "student_t" else ""
        )
        yield (
            f"The noise has heavier tails than a Gaussian (excess kurtosis {c.kurtosis:.1f}): "
            f"{law} is better by {c.aic['gaussian'] - c.aic[c.best]:.0f} in AIC. "
            f"Try {call.changed(f'fit_{c.best}')}."
        )
    elif abnormal and c.kurtosis < -_KURTOSIS:
        yield (
            f"The noise has lighter tails than a Gaussian (excess kurtosis {c.kurtosis:.1f}). The "
            "estimates hold, but intervals for single observations are only approximate."
        )
    elif abnormal and c.kurtosis > 2 * _KURTOSIS:
        yield (
            f"A few residuals are far larger than the rest (excess kurtosis {c.kurtosis:.1f}). "
            f"Find those rows with {call.method('influence')}."
        )
