"""The result of a fit under Gaussian noise, and the questions that it answers."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, Self

import numpy as np

from gramfit import _gramfit
from gramfit._gramfit import Statistic
from gramfit._input.arrays import as_numbers
from gramfit._input.factors import Factors, check_unseen, levels_frame
from gramfit._input.inputs import check_indexes, readable
from gramfit._input.keys import marked_missing, require_rows
from gramfit._input.labels import Term, in_model_order, make_frame
from gramfit._input.restrictions import restrictions
from gramfit._models import distributions
from gramfit._models.diagnostics import NoiseCheck, check_noise
from gramfit._models.estimate import Estimate, deviations, whole
from gramfit._models.inference import FTest, Influence
from gramfit._models.statistics import Statistics
from gramfit._report import warning
from gramfit._report.summary import Summary, gaussian_notes, summarise
from gramfit._types import Array, Data, Inputs, PerTarget


class Fit(Estimate[_gramfit.Fit], Statistics):
    """The result of `fit`.

    It never changes, and it holds none of your rows. So methods such as `residuals` take the rows
    again.

    Examples
    --------
    >>> import gramfit as gf
    >>> fit = gf.fit([0, 1, 2, 3], [2, 2, 4, 8])
    >>> fit.names, fit.params
    (('intercept', 'x0'), array([1., 2.]))
    >>> round(fit.r2, 3), round(fit.log_likelihood, 3)
    (0.833, -5.676)
    """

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
        """The p-value of `f_statistic`."""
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
        """The absorbed effects.

        The first factor holds the constant, and the first level of each other factor has the effect
        0.

        Parameters
        ----------
        library : {"pandas", "polars", "pyarrow"}, optional
            Of the frames. By default it is that of X, or pandas.

        Returns
        -------
        dict
            For each factor by its name, a frame of its levels and their "effect". Several targets
            have a column each.

        Examples
        --------
        >>> import gramfit as gf
        >>> fit = gf.fit([0, 1, 0, 1], [1, 3, 11, 13], absorb={"shop": list("aabb")})
        >>> fit.effects()["shop"]
          shop  effect
        0    a     1.0
        1    b    11.0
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
        """Predicts y.

        Parameters
        ----------
        X : array, data frame or sparse matrix
            New rows. A frame's columns are matched by name, and its other columns are ignored.
        absorb : keys, optional
            Each row's levels, if the fit absorbed effects.
        unseen : {"raise", "nan"}
            What to do about a level that was not fitted.

        Returns
        -------
        array
            A value for each row. It is NaN where the row has a gap.

        Examples
        --------
        >>> import gramfit as gf
        >>> fit = gf.fit([0, 1, 2, 3], [2, 2, 4, 8])
        >>> fit.predict([4, 5])
        array([ 9., 11.])
        """
        labels = self._labels
        if absorb is None and unseen == "raise" and not labels.absorbed:
            if labels.single and (small := _gramfit.small_predict(self._core, X)) is not None:
                return small
            return self._core.predict(self._new_rows(X), labels.single)
        return self._at_rows(X, absorb, unseen, lambda r: self._core.predict(r, labels.single))

    def residuals(self, X: Data, y: Data = None, *, absorb: Data = None) -> Array:
        """y less its prediction, without weights.

        Parameters
        ----------
        X, y, absorb
            Any rows, in the forms that `fit` takes.

        Examples
        --------
        >>> import gramfit as gf
        >>> x, y = [0, 1, 2, 3], [2, 2, 4, 8]
        >>> gf.fit(x, y).residuals(x, y)
        array([ 1., -1., -1.,  1.])
        """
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
        """Intervals for new rows.

        Parameters
        ----------
        X, absorb, unseen
            As in `predict`.
        level : float
            The chance that an interval holds the true value.
        kind : {"observation", "mean"}
            Whether to cover a new value of y, with its noise, or only the mean of y.
        weights : float or array, optional
            The precisions of the new observations.

        Returns
        -------
        array of shape (n, 2)
            The lower and upper bounds. They are infinite where the data say nothing of the row.

        Examples
        --------
        >>> import gramfit as gf
        >>> fit = gf.fit([0, 1, 2, 3], [2, 2, 4, 8])
        >>> fit.interval([4], level=0.9).round(2)
        array([[ 2.47, 15.53]])
        """
        return self._at_rows(
            X, absorb, unseen, lambda r: self._interval(X, level, kind, weights, r)
        )

    def sample(
        self, X: Data, *, rng: Any = None, weights: Data = None, absorb: Data = None
    ) -> Array:
        """Draws y from the fitted model, with noise of the size `sigma`.

        Parameters
        ----------
        X, absorb
            As in `predict`.
        rng : numpy.random.Generator or int, optional
            The generator, or a seed.
        weights : float or array, optional
            The precisions of the new observations.

        Examples
        --------
        >>> import gramfit as gf
        >>> fit = gf.fit([0, 1, 2, 3], [2, 2, 4, 8])
        >>> fit.sample([4, 5], rng=0).round(2)
        array([ 9.13, 10.87])
        """
        mean = Fit.predict(self, X, absorb=absorb)
        check_indexes(X=X, weights=weights)
        noise = deviations(len(mean), weights, self.sigma)
        drawn: Array = mean + noise * np.random.default_rng(rng).standard_normal(mean.shape)
        return drawn

    def test(self, R: Data, r: Data = 0.0) -> FTest:
        """Tests linear restrictions on the parameters, under the fit's `cov`.

        Parameters
        ----------
        R : str, list of str, or array of shape (m, parameters)
            Equations such as "a = 0, b = 2*c", which need the `formula` extra. Write each name as
            it stands in `names`, or in backticks. Or a matrix, to test `R @ params == r`.
        r : float or array of shape (m,)
            Goes with a matrix.

        Returns
        -------
        FTest

        Examples
        --------
        >>> import gramfit as gf
        >>> fit = gf.fit([0, 1, 2, 3], [2, 2, 4, 8])
        >>> round(fit.test("x0 = 1").p_value, 4)
        0.2546
        """
        if isinstance(R, list | tuple) and R and all(isinstance(one, str) for one in R):
            R = ",".join(R)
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
        """Tests each term, under the fit's `cov`.

        These are type II tests. Each asks what a term adds to the model without it and without the
        interactions that contain it. If the fit has no formula, each column is a term.

        Parameters
        ----------
        library : {"pandas", "polars", "pyarrow"}, optional
            Of the frame. By default it is that of X, or pandas.

        Returns
        -------
        data frame
            The columns are `term`, `df`, `f_statistic` and `p_value`, and with several targets
            `target`. A term that the others explain has `df` 0 and NaN for its test. The test is
            also NaN if a robust covariance has too few clusters or rows to judge it.

        Examples
        --------
        >>> import gramfit as gf
        >>> frame = {"x": [0, 1, 2, 3, 4, 5], "g": list("ababab"), "y": [1, 4, 5, 9, 9, 12]}
        >>> gf.fit_formula("y ~ x + g", frame).anova().round(4)
          term  df  f_statistic  p_value
        0    x   1     288.0000   0.0004
        1    g   1      10.9714   0.0453
        """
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
        """The variance inflation factor of each slope.

        It is 1 / (1 - R^2), for the fit of that column on the others. So it does not depend on y or
        `cov`. With absorbed effects, the columns are taken less those.

        Returns
        -------
        array of shape (p,)
            It is infinite for an aliased column and for those that it is made of. It is NaN for a
            constant that stands for the intercept.

        Examples
        --------
        >>> import gramfit as gf
        >>> X = [[0, 1], [1, 0], [2, 1], [3, 1], [4, 0], [5, 0]]
        >>> y = [1.2, 2.7, 5.1, 6.8, 9.3, 10.9]
        >>> gf.fit(X, y).vif().round(2)
        array([1.31, 1.31])
        """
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
        """Measures how much each row pulls on the fit.

        Parameters
        ----------
        X, y, weights, counts, absorb
            The same that were fitted. Other rows are refused.

        Returns
        -------
        Influence

        Examples
        --------
        >>> import gramfit as gf
        >>> x, y = [0, 1, 2, 3], [2, 2, 4, 8]
        >>> gf.fit(x, y).influence(x, y).leverage.round(2)
        array([0.7, 0.3, 0.3, 0.7])
        """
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
        """Says whether the noise is Gaussian, and what to try if it is not.

        Parameters
        ----------
        X, y, weights, counts, absorb
            The same that were fitted. y must be one target.

        Returns
        -------
        NoiseCheck

        Examples
        --------
        >>> import numpy as np
        >>> import gramfit as gf
        >>> rng = np.random.default_rng(0)
        >>> x = rng.normal(size=2000)
        >>> y = x + rng.standard_t(3, 2000)
        >>> gf.fit(x, y).check_noise(x, y).best
        'student_t'
        """
        rows = self._fitted_rows(X, y, weights, counts, absorb)
        return check_noise(self._core, rows)._about(X, self._labels)

    def summary(self, *, fold: int | None = None) -> Summary:
        r"""A table of the fit, as text. A notebook shows it as HTML.

        Parameters
        ----------
        fold : int, optional
            A term with more columns than this takes one line, which has its test from `anova`.

        Examples
        --------
        >>> import gramfit as gf
        >>> fit = gf.fit([0, 1, 2, 3], [2, 2, 4, 8])
        >>> print(*fit.summary().splitlines()[:5], sep="\n")
        Linear regression of y
        <BLANKLINE>
                   Estimate  Std. error  t value  Pr(>|t|)
        intercept         1       1.183     0.85     0.487
        x0                2      0.6325     3.16    0.0871  .
        """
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
        codes = factors.codes_among(absorbed, fitted_levels(self._core))
        return rows._replace(absorb=codes), factors

    def _at_rows(self, X: Data, absorb: Data, unseen: str, job: Callable[[Inputs], Array]) -> Array:
        check_unseen(unseen)
        rows, factors = self._with_keys(self._new_rows(X), absorb, X=X)
        values = job(rows)
        if factors and unseen == "raise" and np.isnan(values).any():
            factors.refuse_unseen(rows.absorb, fitted_levels(self._core))
        return values

    def _fitted_rows(
        self, X: Data, y: Data, weights: Data, counts: Data, absorb: Data = None
    ) -> Inputs:
        rows = self._observed(X, y, weights=weights, counts=counts)
        rows, factors = self._with_keys(rows, absorb, X=X, y=y)
        gaps = self._labels.gaps(rows.X.shape[0]) if factors is None else factors.missing
        if gaps is None:
            return rows
        return rows._replace(weights=readable(marked_missing(weights, gaps), "weights"))


def fitted_levels(core: _gramfit.Fit) -> list[Array]:
    return [core.levels(factor) for factor in range(core.factors())]


def _doubles(array: Array) -> Array:
    return np.ascontiguousarray(array, dtype=np.float64)


def _degrees(each: PerTarget) -> float:
    """Degrees of freedom are the same for every target."""
    return whole(float(np.ravel(each)[0]))
