"""Slopes and each kind of standard error are pyfixest's, where its conventions are ours."""

import numpy as np
import pandas as pd
import pyfixest as pf
import pytest
from numpy.testing import assert_allclose

import gramfit as gf

CLUSTERS = ["worker", "region", "year", "worker + year", "firm + region"]


@pytest.fixture(scope="module")
def panel():
    rng, n = np.random.default_rng(3), 6000
    worker = rng.integers(500, size=n)
    frame = pd.DataFrame({"worker": worker, "region": worker // 10, "w": rng.uniform(1, 3, n)})
    frame = frame.assign(firm=rng.integers(60, size=n), year=rng.integers(30, size=n))
    frame = frame.assign(a=rng.normal(size=n) + np.sin(worker), b=rng.normal(size=n))
    slopes = np.cos(frame.firm) + np.sin(frame.year) + np.cos(frame.region)
    return frame.assign(y=frame.a * (1 + slopes) + frame.b * slopes + rng.normal(size=n))


@pytest.mark.parametrize("weights", [None, "w"])
@pytest.mark.parametrize("cov", ["classical", "HC1", *CLUSTERS])
@pytest.mark.parametrize("keys", ["worker", "worker + year", "worker + firm + year", "firm:year"])
def test_slopes_and_errors(keys, cov, weights, panel):
    clustered = cov in CLUSTERS
    options = {"cov": "cluster", "clusters": cov.split(" + ")} if clustered else {"cov": cov}
    ours = gf.fit_formula(f"y ~ a + b | {keys}", panel, weights=weights, **options)
    theirs = pf.feols(
        f"y ~ a + b | {keys.replace(':', '^')}",
        panel,
        vcov={"CRV1": cov} if clustered else {"classical": "iid", "HC1": "hetero"}[cov],
        weights=weights,
        ssc=pf.ssc(G_df="conventional"),
        fixef_rm="none",
        demeaner=pf.MapDemeaner(fixef_tol=1e-13),
    )
    assert_allclose(ours.params, theirs.coef(), 1e-9)
    assert_allclose(ours.std_errors, theirs.se(), 1e-9)
    assert_allclose(ours.residuals(panel), theirs.resid(), 0, 1e-9)
    if weights is None:
        assert_allclose([ours.r2, ours.within_r2], [theirs._r2, theirs._r2_within], 1e-9)
