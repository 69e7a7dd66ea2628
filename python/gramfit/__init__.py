"""Linear regression as a probability model, y ~ N(w'x, sigma^2).

Start with `fit` for arrays and data frames, or `fit_formula` for formulas.
"""

from typing import Any

from gramfit import _gramfit, _pickling
from gramfit._formula.fit import fit_formula
from gramfit._formula.results import FormulaFit, FormulaFits, FormulaMapFit, FormulaRobustFit
from gramfit._gramfit import ConvergenceError
from gramfit._models.comparison import compare
from gramfit._models.diagnostics import NoiseCheck
from gramfit._models.fit import Fit
from gramfit._models.fits import Fits
from gramfit._models.fitting import fit
from gramfit._models.inference import Comparison, FTest, Influence
from gramfit._models.likelihood import log_likelihood
from gramfit._models.many import fit_groups, fit_many, fit_rolling, fit_targets
from gramfit._models.moments import Moments, fit_stream, moments
from gramfit._models.prior import MapFit, fit_map
from gramfit._models.robust import RobustFit, fit_laplace, fit_student_t
from gramfit._models.selection import Selection, Step, select_columns
from gramfit._models.table import Table, table
from gramfit._models.validation import CrossValidation, cross_validate
from gramfit._report.warning import AccuracyWarning, LeverageWarning, RankWarning

__all__ = [
    "AccuracyWarning",
    "Comparison",
    "ConvergenceError",
    "CrossValidation",
    "FTest",
    "Fit",
    "Fits",
    "FormulaFit",
    "FormulaFits",
    "FormulaMapFit",
    "FormulaRobustFit",
    "Influence",
    "LeverageWarning",
    "MapFit",
    "Moments",
    "NoiseCheck",
    "RankWarning",
    "RobustFit",
    "Selection",
    "Step",
    "Table",
    "build_info",
    "compare",
    "cross_validate",
    "fit",
    "fit_formula",
    "fit_groups",
    "fit_laplace",
    "fit_many",
    "fit_map",
    "fit_rolling",
    "fit_stream",
    "fit_student_t",
    "fit_targets",
    "log_likelihood",
    "moments",
    "select_columns",
    "table",
]


def build_info() -> dict[str, Any]:
    """How gramfit was built, and how it runs here.

    Returns
    -------
    dict
        The "version", the instruction set in use as "isa", the "available_isas", and the default
        number of "threads".

    Examples
    --------
    >>> import gramfit as gf
    >>> sorted(gf.build_info())
    ['available_isas', 'isa', 'threads', 'version']
    """
    return _gramfit.build_info()


__version__: str = build_info()["version"]

ConvergenceError.__module__ = __name__
ConvergenceError.__doc__ = "A robust fit reached no maximum, or absorbed effects did not settle."
_pickling.publish(__name__, map(globals().get, __all__))
