import os
from pathlib import Path

import numpy as np
import pytest
from hypothesis import HealthCheck, settings

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")
os.environ["MPLBACKEND"] = "Agg"
# For the processes that the tests start, whose BLAS threads would crowd each other.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")


@pytest.fixture(scope="session")
def reference_data():
    folder = os.environ.get("GRAMFIT_REFERENCE_DATA")
    if not folder:
        pytest.skip("GRAMFIT_REFERENCE_DATA does not name a folder of the public data sets")
    return Path(folder)


@pytest.fixture
def rng():
    return np.random.default_rng(20)


@pytest.fixture
def data(rng):
    """An easy problem of 200 rows and 3 columns."""
    X = rng.normal(size=(200, 3)) + np.array([0, 1, -2])
    return X, 0.5 + X @ [1.0, -2.0, 0.0] + rng.normal(size=200)
