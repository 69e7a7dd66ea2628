"""Drop-in replacements for scikit-learn's linear models, with an exact `partial_fit`."""

from gramfit._extras import require

require("sklearn", "sklearn")

import gramfit.threadpool  # noqa: E402, F401
from gramfit.sklearn._bayesian import BayesianRidge  # noqa: E402
from gramfit.sklearn._least_squares import LinearRegression, Ridge  # noqa: E402

__all__ = ["BayesianRidge", "LinearRegression", "Ridge"]

# Pickles name a class by its module, so that must be one that never moves.
for _public in (BayesianRidge, LinearRegression, Ridge):
    _public.__module__ = __name__
