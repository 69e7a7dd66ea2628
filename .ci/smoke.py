"""The main jobs of an installed gramfit, with only its required dependencies: smoke.py [ISA]"""

import sys
from pathlib import Path

import numpy as np
from numpy.testing import assert_allclose

import gramfit as gf
from gramfit import reference

info = gf.build_info()
assert sys.argv[1:] in ([], [info["isa"]]), info
assert all(Path(gf.__file__).with_name(name).exists() for name in ("py.typed", "_gramfit.pyi"))

rng = np.random.default_rng(0)
X = np.round(1000 * rng.normal(size=(20_000, 7)))
y = X @ np.arange(7) + 500 * rng.normal(size=len(X))
fit = gf.fit(X, y)
assert_allclose(fit.params, reference.fit(X, y).params, 1e-8)
assert_allclose(gf.log_likelihood(X, y, fit.params, fit.sigma), fit.log_likelihood, 1e-12)
assert_allclose(gf.moments(X + 1.7e9, y).fit().coef, fit.coef, 1e-9)
assert_allclose(gf.fit_rolling(X[:900], y[:900]).params[-1], gf.fit(X[:900], y[:900]).params, 1e-9)
assert "R-squared" in fit.summary()
print(f"Python {sys.version.split()[0]}: {info}")
