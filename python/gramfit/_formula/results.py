"""The results of formulas. Each is a result of arrays whose methods take a frame for X and y."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np

from gramfit._input.inputs import pandas_index, prepare
from gramfit._input.labels import library_of
from gramfit._models.diagnostics import NoiseCheck, check_noise
from gramfit._models.estimate import deviations
from gramfit._models.fit import Fit
from gramfit._models.fits import Fits
from gramfit._models.inference import Influence
from gramfit._models.prior import MapFit
from gramfit._models.robust import RobustFit
from gramfit._models.selection import Selection
from gramfit._types import Array, Data

if TYPE_CHECKING:
    from gramfit._formula.model import Model, NewRows

_KINDS: dict[type, type[_FromFormula]] = {}


def with_formula(result: Any, model: Model, frame: Data) -> Any:
    """A result that cannot predict, or is not gramfit's, is returned as it is."""
    if isinstance(result, Selection):
        design = model.design.with_predictors(result._terms)
        result.fit = with_formula(result.fit, model.of_one_fit(design), frame)
    if type(result) not in _KINDS:
        return result
    result._labels = result._labels._replace(
        library=library_of(frame), terms=model.design.labelled or ()
    )
    if isinstance(result, Fits) and "index" in result._axis:
        result._axis["index"] = pandas_index(frame)
    return object.__new__(_KINDS[type(result)])._adopt(result, model)


class _FromFormula:
    """Goes before the class of a result. `_plain` is that result, which takes encoded columns."""

    __slots__ = ()
    _plain_type: ClassVar[type]
    _plain: Any
    _model: Model

    def __init_subclass__(cls) -> None:
        if len(cls.__bases__) == 2:
            cls._plain_type = cls.__bases__[1]
            _KINDS[cls._plain_type] = cls

    def __getstate__(self) -> dict[str, Any]:
        return dict(self._plain.__getstate__(), model=self._model.to_plain())

    def __setstate__(self, state: dict[str, Any]) -> None:
        from gramfit._formula.migration import migrate
        from gramfit._formula.model import Model

        plain: Any = object.__new__(self._plain_type)
        plain.__setstate__(state)
        if "model" not in state:
            plain._labels = plain._labels._replace(terms=None)
        self._adopt(plain, Model.from_plain(state["model"]) if "model" in state else migrate(state))

    def _adopt(self, plain: Any, model: Model) -> Self:
        slots = [name for kind in type(plain).__mro__ for name in vars(kind).get("__slots__", ())]
        for name in slots:
            if hasattr(plain, name):
                setattr(self, name, getattr(plain, name))
        self._plain, self._model = plain, model  # type: ignore[misc]
        return self

    @property
    def formula(self) -> str:
        """The formula that was fitted."""
        return self._model.formula

    def design(self, frame: Data) -> tuple[Any, Any]:
        """The columns that the formula makes of a frame.

        Parameters
        ----------
        frame : data frame
            It must have the response too.

        Returns
        -------
        X, y : pandas objects
            X has no intercept, and y is less any offset.

        Examples
        --------
        >>> import gramfit as gf
        >>> frame = {"x": [0, 1, 2, 3, 4, 5], "g": list("ababab"), "y": [1, 4, 5, 9, 9, 12]}
        >>> gf.fit_formula("y ~ x + g", frame).design(frame)[0].head(2)
             x  g[T.b]
        0  0.0     0.0
        1  1.0     1.0
        """
        return self._model.as_pandas(frame)


class _Predicting(_FromFormula):
    __slots__ = ()

    def predict(self, X: Data, *, unseen: str = "raise", scale: str = "model") -> Array:
        """Predicts each row of a frame. The result is NaN where a row has a gap.

        Parameters
        ----------
        X : data frame
            It needs no response.
        unseen : {"raise", "nan"}
            What to do about a level that was not fitted.
        scale : {"model", "response"}
            For a response such as `log(price)`, "response" gives the mean of the price.

        Examples
        --------
        >>> import gramfit as gf
        >>> frame = {"x": [0, 1, 2, 3, 4, 5], "g": list("ababab"), "y": [1, 4, 5, 9, 9, 12]}
        >>> gf.fit_formula("log(y) ~ x", frame).predict({"x": [2]}, scale="response").round(2)
        array([4.53])
        """
        rows = self._model.new_rows(X, unseen, scale)
        return rows.finish(
            self._plain.predict(rows.X, **rows.keys(unseen)), lambda unit: self._excess(rows, unit)
        )

    def residuals(self, X: Data, y: Data = None) -> Array:
        """The response less its prediction, on the scale of the model.

        Parameters
        ----------
        X : data frame
            It must have the response.
        y : None
            The formula gives y.

        Examples
        --------
        >>> import gramfit as gf
        >>> frame = {"x": [0, 1, 2, 3, 4, 5], "g": list("ababab"), "y": [1, 4, 5, 9, 9, 12]}
        >>> gf.fit_formula("y ~ x", frame).residuals(frame)[:2].round(2)
        array([-0.38,  0.5 ])
        """
        columns, response, keys = self._model.observed(X, y)
        return np.asarray(self._plain.residuals(columns, response, **keys))

    def _excess(self, rows: NewRows, unit: Any) -> Any:
        """The log of the mean of exp(unit * noise), in each row."""
        return _spread(rows, self._plain._deviation(), unit) ** 2 / 2


class _WithIntervals(_Predicting):
    __slots__ = ()

    def interval(
        self,
        X: Data,
        *,
        level: float = 0.95,
        kind: str = "observation",
        weights: Data = None,
        unseen: str = "raise",
        scale: str = "model",
    ) -> Array:
        """Intervals for the rows of a frame.

        Parameters
        ----------
        X, unseen, scale
            As in `predict`.
        level, kind
            As in `Fit.interval`.
        weights : array or column name, optional
            By default, the column that the fit named, if X has it.

        Examples
        --------
        >>> import gramfit as gf
        >>> frame = {"x": [0, 1, 2, 3, 4, 5], "g": list("ababab"), "y": [1, 4, 5, 9, 9, 12]}
        >>> gf.fit_formula("y ~ x", frame).interval({"x": [2]}).round(2)
        array([[2.95, 8.27]])
        """
        rows = self._model.new_rows(X, unseen, scale)
        if kind == "observation" or weights is not None:
            weights = rows.option("weights", weights)
        bounds = self._plain.interval(
            rows.X, level=level, kind=kind, weights=weights, **rows.keys(unseen)
        )
        if kind == "observation":
            return rows.finish(bounds)

        def excess(unit: Any) -> Any:
            return np.broadcast_to(self._excess(rows, unit), bounds[:, 0].shape)[:, None]

        return rows.finish(bounds, excess)


class FormulaFit(_WithIntervals, Fit):  # type: ignore[misc]
    """A `Fit` of a formula. Its methods take a frame in place of X, y and `absorb`.

    Examples
    --------
    >>> import gramfit as gf
    >>> frame = {"x": [0, 1, 2, 3, 4, 5], "g": list("ababab"), "y": [1, 4, 5, 9, 9, 12]}
    >>> gf.fit_formula("y ~ x + g", frame).names
    ('intercept', 'x', 'g[T.b]')
    """

    __slots__ = ("_model", "_plain")

    def sample(  # type: ignore[override]
        self, X: Data, *, rng: Any = None, weights: Data = None
    ) -> Array:
        """Draws the response, on the scale of the model.

        Parameters
        ----------
        X, weights
            As in `interval`.
        rng : numpy.random.Generator or int, optional
            The generator, or a seed.

        Examples
        --------
        >>> import gramfit as gf
        >>> frame = {"x": [0, 1, 2, 3, 4, 5], "g": list("ababab"), "y": [1, 4, 5, 9, 9, 12]}
        >>> gf.fit_formula("y ~ x", frame).sample({"x": [2]}, rng=0).round(2)
        array([5.7])
        """
        rows = self._model.new_rows(X)
        return rows.finish(
            self._plain.sample(
                rows.X, rng=rng, weights=rows.option("weights", weights), **rows.keys()
            )
        )

    def influence(  # type: ignore[override]
        self, X: Data, y: Data = None, *, weights: Data = None, counts: Data = None
    ) -> Influence:
        """Measures how much each row pulls on the fit.

        Parameters
        ----------
        X : data frame
            The one that was fitted.
        y : None
            The formula gives y.
        weights, counts : array, optional
            Needed only if the fit was given arrays, and not column names.

        Returns
        -------
        Influence

        Examples
        --------
        >>> import gramfit as gf
        >>> frame = {"x": [0, 1, 2, 3, 4, 5], "g": list("ababab"), "y": [1, 4, 5, 9, 9, 12]}
        >>> gf.fit_formula("y ~ x", frame).influence(frame).leverage[:2].round(2)
        array([0.52, 0.3 ])
        """
        columns, response, options = self._model.observed(
            X, y, self._labels, weights=weights, counts=counts
        )
        return Fit.influence(self._plain, columns, response, **options)._about(X, self._labels)

    def check_noise(  # type: ignore[override]
        self, X: Data, y: Data = None, *, weights: Data = None, counts: Data = None
    ) -> NoiseCheck:
        """Says whether the noise is Gaussian, and what to try if it is not.

        Parameters
        ----------
        X, y, weights, counts
            As in `influence`.

        Returns
        -------
        NoiseCheck

        Examples
        --------
        >>> import gramfit as gf
        >>> frame = {"x": [0, 1, 2, 3, 4, 5], "g": list("ababab"), "y": [1, 4, 5, 9, 9, 12]}
        >>> gf.fit_formula("y ~ x", frame).check_noise(frame).best
        'gaussian'
        """
        columns, response, options = self._model.observed(
            X, y, self._labels, weights=weights, counts=counts
        )
        rows = self._plain._fitted_rows(columns, response, **options)
        check = check_noise(self._core, rows, self._model.call)
        if self._model.design.terms.offsets:
            fitted = self._model.new_rows(X, "nan").finish(check.fitted.copy())
            check = check._replace(fitted=fitted)
        return check._about(X, self._labels)


class FormulaMapFit(_WithIntervals, MapFit):
    """A `MapFit` of a formula. Its methods take a frame in place of X and y.

    Examples
    --------
    >>> import gramfit as gf
    >>> frame = {"x": [0, 1, 2, 3, 4, 5], "g": list("ababab"), "y": [1, 4, 5, 9, 9, 12]}
    >>> gf.fit_formula("y ~ x + g", frame, using=gf.fit_map, alpha=1).coef.round(2)
    array([1.93, 0.84])
    """

    __slots__ = ("_model", "_plain")


class FormulaRobustFit(_WithIntervals, RobustFit):
    """A `RobustFit` of a formula. Its methods take a frame in place of X and y.

    Examples
    --------
    >>> import gramfit as gf
    >>> frame = {"x": [0, 1, 2, 3, 4, 5], "g": list("ababab"), "y": [1, 4, 5, 9, 9, 12]}
    >>> gf.fit_formula("y ~ x", frame, using=gf.fit_student_t, df=4).coef.round(2)
    array([2.11])
    """

    __slots__ = ("_model", "_plain")

    def _excess(self, rows: NewRows, unit: Any) -> Any:
        spread = _spread(rows, self.scale, unit)
        if not math.isnan(self.df) or np.any(spread >= 1):
            law = "Laplace noise of this scale" if math.isnan(self.df) else "Student's t noise"
            raise ValueError(
                f"under {law} the mean of the response is infinite; for its median, take the "
                "exponential of the prediction on the model's scale"
            )
        return -np.log1p(-(spread**2))


class FormulaFits(_FromFormula, Fits):
    """The `Fits` of a formula. Its methods take a frame in place of X.

    Examples
    --------
    >>> import gramfit as gf
    >>> frame = {"x": [0, 1, 2, 3, 4, 5], "g": list("ababab"), "y": [1, 4, 5, 9, 9, 12]}
    >>> gf.fit_formula("y ~ x", frame, using=gf.fit_groups, groups="g").at("a")
    FormulaFit(y: intercept=1, x=2; nobs=3)
    """

    __slots__ = ("_model", "_plain")

    def __getitem__(self, number: int) -> FormulaFit:
        fit, design = self._plain[number], None
        if "targets" in self._axis:
            if len(self._model.design.terms.response) != len(self):
                raise ValueError("a term of the response has several columns; write each as a term")
            design = self._model.design.with_response(number)
        return object.__new__(FormulaFit)._adopt(fit, self._model.of_one_fit(design))

    def predict(
        self,
        X: Data,
        *,
        groups: Data = None,
        lag: int = 0,
        unseen: str = "raise",
        scale: str = "model",
    ) -> Array:
        """Predicts each row of a frame by its own fit.

        Parameters
        ----------
        X, unseen, scale
            As in `FormulaFit.predict`. `unseen` covers new groups too.
        groups : column of keys or column name, optional
            By default, the column that the fit named.
        lag : int
            As in `Fits.predict`.

        Examples
        --------
        >>> import gramfit as gf
        >>> frame = {"x": [0, 1, 2, 3, 4, 5], "g": list("ababab"), "y": [1, 4, 5, 9, 9, 12]}
        >>> fits = gf.fit_formula("y ~ x", frame, using=gf.fit_groups, groups="g")
        >>> fits.predict({"x": [6], "g": ["a"]})
        array([13.])
        """
        rows = self._model.new_rows(X, unseen, scale)
        if "keys" in self._axis or groups is not None:
            groups = rows.option("groups", groups)
        self._check_pairing(X, groups, lag)
        numbers = self._numbers(rows.frame.rows, groups, unseen, lag)

        def excess(unit: Any) -> Any:
            relative = deviations(rows.frame.rows, rows.option("weights"), 1.0)
            return (unit * (self.residual_std[numbers].T * relative).T) ** 2 / 2

        return rows.finish(self._predicted(prepare(rows.X), numbers), excess)


def _spread(rows: NewRows, deviation: Any, unit: Any) -> Any:
    return unit * deviations(rows.frame.rows, rows.option("weights"), deviation)
