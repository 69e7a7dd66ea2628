"""A category with many levels reaches the core as codes, and gives the fit of its columns."""

import tracemalloc

import formulaic
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import gramfit as gf
from gramfit._formula import blocks

TERMS = [
    "g",
    "0 + g",
    "x * g",
    "g:x + z",
    "x:g:z",
    "g * h",
    "h:x:g",
    "C(g, contr.sum) + x:C(g, contr.helmert)",
    "C(g, contr.treatment('g05')) * C(h, contr.sum)",
    "poly(x, 2):g + g:poly(z, 3)",
    "g:flag + 2:h:g",
]


@pytest.fixture(scope="module")
def frame():
    rng, n = np.random.default_rng(4), 3000
    columns = {name: rng.normal(size=n) for name in "xyz"} | {"flag": rng.random(n) < 0.5}
    columns["g"] = rng.choice([f"g{j:02}" for j in range(45)], n)
    return pd.DataFrame(columns | {"h": rng.choice(["p", "q", "r"], n)})


@pytest.mark.filterwarnings("ignore::gramfit.RankWarning")
@pytest.mark.parametrize("terms", TERMS)
def test_codes_give_the_fit_of_the_columns_written_out(terms, frame, monkeypatch):
    gappy = frame.assign(x=frame.x.mask(frame.index == 5), g=frame.g.mask(frame.index == 8))
    options = {"missing": "drop", "cov": "HC1", "weights": 1 + frame.z**2}
    coded = gf.fit_formula(f"y ~ {terms}", gappy, **options)
    design, predicted = coded.design(gappy)[0], coded.predict(gappy)
    monkeypatch.setattr(blocks, "_LEAST_CODED", np.inf)
    written = gf.fit_formula(f"y ~ {terms}", gappy, **options)
    assert coded.names == written.names
    assert_allclose(design, written.design(gappy)[0], 1e-15)
    assert_array_equal(coded.aliased, written.aliased)
    assert_allclose(coded.params, written.params, 1e-10, 1e-12)
    assert_allclose(coded.std_errors, written.std_errors, 1e-9)
    assert_allclose(predicted, written.predict(gappy), 1e-10, 1e-12)


def test_the_columns_are_formulaics(frame):
    theirs = formulaic.model_matrix("x * g * h", frame).drop(columns="Intercept")
    ours = gf.fit_formula("y ~ x * g * h", frame).design(frame)[0]
    assert_allclose(ours, theirs[list(ours)], 1e-15)


@pytest.mark.parametrize(
    ("using", "options"),
    [
        (gf.fit_map, {}),
        (gf.fit_student_t, {"df": 4}),
        (gf.fit_groups, {"groups": "h"}),
        (gf.fit_rolling, {"window": 1500}),
    ],
)
def test_every_model_takes_codes(using, options, frame, monkeypatch):
    frame = frame.assign(g="g" + frame.g.str[-1])
    coded = gf.fit_formula("y ~ x * g", frame, using, **options).predict(frame)
    monkeypatch.setattr(blocks, "_LEAST_CODED", np.inf)
    assert_allclose(
        coded, gf.fit_formula("y ~ x * g", frame, using, **options).predict(frame), 1e-8
    )


def test_memory_does_not_grow_as_rows_times_levels(rng):
    n = 200_000
    frame = pd.DataFrame({"g": rng.integers(250, size=n), "x": rng.normal(size=n)})
    frame["y"] = frame.x * frame.g + rng.normal(size=n)
    tracemalloc.start()
    fit = gf.fit_formula("y ~ x * C(g)", frame)
    fit.predict(frame)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 100 * n
    assert_allclose(fit.params[-1], 249, 1e-2)
