"""The maximum-likelihood fit under Gaussian noise."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, Self

import numpy as np

from gramfit import _gramfit
from gramfit._gramfit import Covariance, Statistic
from gramfit._input.arrays import as_count, as_numbers
from gramfit._input.factors import Factors, check_unseen, levels_frame
from gramfit._input.inputs import check_indexes, prepare, readable
from gramfit._input.keys import marked_missing, prepare_with_keys, require_rows
from gramfit._input.labels import ONE_TARGET, Term, in_model_order, labels_of, make_frame
from gramfit._input.restrictions import restrictions
from gramfit._models import distributions
from gramfit._models.diagnostics import NoiseCheck, check_noise
from gramfit._models.estimate import Estimate, deviations, whole
from gramfit._models.inference import FTest, Influence
from gramfit._models.statistics import Statistics
from gramfit._report import warning
from gramfit._report.summary import Summary, gaussian_notes, summarise
from gramfit._types import Array, Data, Inputs, Missing, PerTarget


class Fit(Estimate[_gramfit.Fit], Statistics):
    """The result of `fit`. Immutable and small; what needs rows takes them."""

    __slots__ = ()
    _core_type = _gramfit.Fit

    def _statistic(self, which: Statistic) -> PerTarget:
        if self._labels.single:
            return self._core.statistic(which, 0)
        return self._each(lambda t: self._core.statistic(which, t))

    def _reviewed(self) -> Self:
        if not self._core.is_sound():
            super()._reviewed()
            warning.warn_of_accuracy(self._core)
            warning.warn_of_robust_errors(self._core)
        return self

    def _deviation(self) -> PerTarget:
        return self.residual_std

    def _df_test(self) -> float:
        return self._core.df_test()

    @property
    def df_resid(self) -> float:
        """nobs - rank."""
        return whole(self._core.statistic(Statistic.df_resid, 0))

    @property
    def df_model(self) -> int:
        """The rank, less one for an intercept or a constant column."""
        return int(self._core.statistic(Statistic.df_model, 0))

    @property
    def df_test(self) -> float:
        """The degrees of freedom of t and F tests: `df_resid`, or the clusters less one."""
        return whole(self._df_test())

    @property
    def f_p_value(self) -> PerTarget:
        return distributions.f_tail(self.f_statistic, self.df_model, self.df_test)

    @property
    def cov_type(self) -> str:
        """The `cov` that was asked for."""
        return self._core.covariance().name

    @property
    def extended(self) -> bool:
        """Whether the moments were carried in double-double."""
        return self._core.extended()

    @property
    def within_r2(self) -> PerTarget:
        """R² of the variables less their absorbed effects. Without those it is `r2`."""
        return self._statistic(Statistic.within_r2)

    @property
    def rank_is_exact(self) -> bool:
        """False if `rank` is only a bound from above, as it may be with three large factors."""
        return self._core.rank_is_exact()

    def effects(self, *, library: str | None = None) -> dict[str, Any]:
        """For each absorbed factor by its name, a frame of its levels and their "effect".

        The first factor holds the constant, and the first level of each other has 0. Several
        targets have a column each.
        """
        labels, targets = self._labels, self._core.targets()
        if not labels.absorbed:
            raise ValueError("this fit absorbed no effects; pass absorb=, or use | in a formula")
        names = ["effect"] if labels.single else labels.target_names(targets)
        return {
            levels["name"]: levels_frame(
                levels,
                self._core.levels(f),
                {name: self._core.effects(f, t) for t, name in enumerate(names)},
                library or labels.library,
            )
            for f, levels in enumerate(labels.absorbed)
        }

    def predict(self, X: Data, *, absorb: Data = None, unseen: str = "raise") -> Array:
        """NaN where a row has a missing value. A frame's columns are matched by name.

        A fit with effects needs each row's keys as `absorb`. A level that was not fitted is an
        error, or NaN with `unseen="nan"`.
        """
        labels = self._labels
        if absorb is None and unseen == "raise" and not labels.absorbed:
            if labels.single and (small := _gramfit.small_predict(self._core, X)) is not None:
                return small
            return self._core.predict(prepare(X, columns=labels.columns), labels.single)
        return self._at_rows(X, absorb, unseen, lambda r: self._core.predict(r, labels.single))

    def residuals(self, X: Data, y: Data = None, *, absorb: Data = None) -> Array:
        """y less the prediction, not weighted."""
        rows, _ = self._with_keys(self._observed(X, y), absorb, X=X, y=y)
        return self._core.residuals(rows, self._labels.single)

    def interval(
        self,
        X: Data,
        *,
        level: float = 0.95,
        kind: str = "observation",
        weights: Data = None,
        absorb: Data = None,
        unseen: str = "raise",
    ) -> Array:
        """Rows of (lower, upper) for a new "observation" of precision `weights`, or the "mean"."""
        return self._at_rows(
            X, absorb, unseen, lambda r: self._interval(X, level, kind, weights, r)
        )

    def sample(
        self, X: Data, *, rng: Any = None, weights: Data = None, absorb: Data = None
    ) -> Array:
        """Draws y at the rows of X from the fitted model. `rng` is a Generator or a seed."""
        mean = Fit.predict(self, X, absorb=absorb)
        check_indexes(X=X, weights=weights)
        noise = deviations(len(mean), weights, self.sigma)
        drawn: Array = mean + noise * np.random.default_rng(rng).standard_normal(mean.shape)
        return drawn

    def test(self, R: Data, r: Data = 0.0) -> FTest:
        """Tests R @ params = r under the fit's covariance."""
        if isinstance(R, str):
            if not (isinstance(r, int | float) and r == 0):
                raise TypeError("restrictions in text hold their own values, so they take no r")
            R, r = restrictions(R, self.names)
        matrix = np.atleast_2d(in_model_order(R, "R", self.names))
        values = as_numbers(r, "r")
        if matrix.shape[1:] != (len(self.params),) or values.shape not in ((), (len(matrix),)):
            raise ValueError(
                f"R has shape {matrix.shape} and r {values.shape}; R needs a column for each of "
                f"the {len(self.params)} parameters, the intercept included, and r one per row"
            )
        arguments = _doubles(matrix), _doubles(np.broadcast_to(values, len(matrix)))
        f, num, den = self._each(lambda t: _gramfit.test(self._core, *arguments, t))
        return FTest(f, distributions.f_tail(f, num, den), _degrees(num), _degrees(den))

    def anova(self, *, library: str | None = None) -> Any:
        """A frame with the type II test of each term."""
        terms, targets = self._terms(), self._labels.target_names(self._core.targets())
        tests = [
            self._test_term(i, t, terms) for t in range(len(targets)) for i in range(len(terms))
        ]
        f, df, p = np.reshape(tests, (-1, 3)).T.copy()
        columns: dict[str, Any] = {"term": [term.name for term in terms] * len(targets)}
        if not self._labels.single:
            columns["target"] = [target for target in targets for _ in terms]
        columns |= {"df": df.astype(np.int64), "f_statistic": f, "p_value": p}
        return make_frame(columns, library or self._labels.library)

    def vif(self) -> Array:
        """The variance inflation factor of each slope."""
        return _gramfit.variance_inflation(self._core)

    def influence(
        self,
        X: Data,
        y: Data = None,
        *,
        weights: Data = None,
        counts: Data = None,
        absorb: Data = None,
    ) -> Influence:
        """Leverage and leave-one-out measures. The arguments must be those of the fit."""
        rows = self._fitted_rows(X, y, weights, counts, absorb)
        parts = [_gramfit.influence(self._core, rows, t) for t in range(self._core.targets())]
        warning.warn_of_leverage(
            parts[0]["unit_leverage_rows"],
            "their studentised and leave-one-out residuals, their Cook's distances and "
            "loo_error are",
        )

        def gather(field: str) -> Any:
            return self._each(lambda t: parts[t][field])

        found = Influence(parts[0]["leverage"], *map(gather, Influence._fields[1:]))
        return found._about(X, self._labels)

    def check_noise(
        self,
        X: Data,
        y: Data = None,
        *,
        weights: Data = None,
        counts: Data = None,
        absorb: Data = None,
    ) -> NoiseCheck:
        """Says whether the noise is Gaussian, and what to try if it is not."""
        rows = self._fitted_rows(X, y, weights, counts, absorb)
        return check_noise(self._core, rows)._about(X, self._labels)

    def summary(self, *, fold: int | None = None) -> Summary:
        """A table of the fit: text that also displays as HTML in a notebook."""
        return summarise(self, "Linear regression", gaussian_notes(self), fold)

    def _test_term(
        self, place: int, target: int, terms: list[Term] | None = None
    ) -> tuple[float, float, float]:
        terms = terms or self._terms()
        others = terms if self._labels.terms else ()
        containing = [j for term in others if place in term.margins for j in term.columns]
        f, df = _gramfit.test_term(self._core, terms[place].columns, containing, target)
        return f, df, distributions.f_tail(f, df, self._df_test())

    def _with_keys(
        self, rows: Inputs, absorb: Data, **given: Data
    ) -> tuple[Inputs, Factors | None]:
        """The rows with the codes of their levels. `given` are the arguments that made them."""
        absorbed = self._labels.absorbed
        if absorb is None and absorbed:
            names = ", ".join(repr(levels["name"]) for levels in absorbed)
            raise ValueError(f"the fit absorbed {names}, so pass each row's keys as absorb=")
        if absorb is None:
            return rows, None
        if not absorbed:
            raise ValueError("absorb is only for a fit that absorbed effects, and this one did not")
        factors = Factors.of(absorb, "absorb").matching(absorbed)
        check_indexes(**given, absorb=factors.keys[0].given)
        require_rows(factors.keys, len(rows.X))
        codes = factors.codes_among(absorbed, _fitted_levels(self._core))
        return rows._replace(absorb=codes), factors

    def _at_rows(self, X: Data, absorb: Data, unseen: str, job: Callable[[Inputs], Array]) -> Array:
        check_unseen(unseen)
        rows, factors = self._with_keys(prepare(X, columns=self._labels.columns), absorb, X=X)
        values = job(rows)
        if factors and unseen == "raise" and np.isnan(values).any():
            factors.refuse_unseen(rows.absorb, _fitted_levels(self._core))
        return values

    def _fitted_rows(
        self, X: Data, y: Data, weights: Data, counts: Data, absorb: Data = None
    ) -> Inputs:
        rows = self._observed(X, y, weights=weights, counts=counts)
        rows, factors = self._with_keys(rows, absorb, X=X, y=y)
        if factors is None or factors.missing is None:
            return rows
        return rows._replace(weights=readable(marked_missing(weights, factors.missing), "weights"))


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
    """Fits y ~ N(w'x, sigma^2) by maximum likelihood, reading the data in place.

    X is (n,), (n, p), a sparse matrix or a data frame; y is (n,) or (n, k). `weights` are
    precisions and `counts` repeat rows; a row with 0 of either is absent. `missing="drop"` skips
    rows with NaN, null or a mask. `cov` may be "HC0" to "HC3", "cluster" (with `clusters`) or "HAC"
    (with `lags`).

    `clusters` and `absorb` take a column of keys, or a frame of several. Each level of `absorb` has
    an effect of its own in place of the intercept, and `params` holds the slopes alone.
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
        labels = labels._replace(absorbed=factors.levels(_fitted_levels(core)))
    return Fit(core, labels)._reviewed()


def _fitted_levels(core: _gramfit.Fit) -> list[Array]:
    return [core.levels(factor) for factor in range(core.factors())]


def _check_covariance(cov: str, clusters: Data, lags: int | None) -> None:
    if cov not in Covariance.__members__:
        raise ValueError(f"cov must be one of {', '.join(Covariance.__members__)}, not {cov!r}")
    for kind, name, value in (("cluster", "clusters", clusters), ("HAC", "lags", lags)):
        if (cov == kind) != (value is not None):
            raise ValueError(f'cov="{kind}" and {name}= go together; pass both or neither')
    if lags is not None:
        as_count(lags, "lags", 0)


def _doubles(array: Array) -> Array:
    return np.ascontiguousarray(array, dtype=np.float64)


def _degrees(each: PerTarget) -> float:
    """Degrees of freedom are the same for every target."""
    return whole(float(np.ravel(each)[0]))
