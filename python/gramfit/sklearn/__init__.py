"""Drop-in replacements for scikit-learn's linear models, with an exact `partial_fit`."""

from gramfit._extras import require
from gramfit._pickling import publish

require("sklearn", "sklearn")

import gramfit.threadpool  # noqa: E402, F401
from gramfit.sklearn._bayesian import BayesianRidge  # noqa: E402
from gramfit.sklearn._least_squares import LinearRegression, Ridge  # noqa: E402
from gramfit.sklearn._ridge_cv import RidgeCV  # noqa: E402

__all__ = ["BayesianRidge", "LinearRegression", "Ridge", "RidgeCV"]

publish(__name__, (BayesianRidge, LinearRegression, Ridge, RidgeCV))
