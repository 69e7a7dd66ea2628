"""The core against the numpy reference. test_instruction_sets.py runs this on each build."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

import gramfit as gf
from gramfit import reference
from samples import LAYOUTS

# Around the vector lengths and the block sizes of every build.
ROWS = [edge + step for edge in (8, 16, 32, 64, 128, 256, 512, 1024, 4096) for step in (-1, 0, 1)]


@st.composite
def problems(draw):
    p = draw(st.integers(1, 27))
    n = draw(st.sampled_from([n for n in ROWS if n > 3 * p + 6]))
    rng = np.random.default_rng(draw(st.integers(0, 2**32)))
    dtype = draw(st.sampled_from(["f8", "f8", "f4", "f2", "i8", "i4", "i2", "i1"]))
    X = (rng.normal(size=(n, p)) * 20 + 5).clip(-120, 120).astype(dtype)
    shape = (n, *draw(st.sampled_from([(), (), (1,), (3,), (9,)])))
    y = X @ rng.normal(size=(p, *shape[1:])) + 10 * rng.normal(size=shape)
    options = {name: rng.uniform(1, 3, n) for name in ("weights", "counts") if draw(st.booleans())}
    for values in options.values():
        values[rng.integers(n)] = 0
    return X, y.astype(draw(st.sampled_from(["f8", "f4"]))), options, draw(st.booleans())


def assert_parity(fit, expected, rtol=1e-8):
    for name in expected._fields:
        assert_allclose(getattr(fit, name), getattr(expected, name), rtol, 1e-10, err_msg=name)


@settings(max_examples=250)
@given(problems(), st.sampled_from(list(LAYOUTS.values())))
def test_fit_matches_the_reference(problem, layout):
    X, y, options, intercept = problem
    expected = reference.fit(X, y, **options, intercept=intercept)
    arranged = {name: layout(values) for name, values in options.items()}
    assert_parity(gf.fit(layout(X), layout(y), **arranged, intercept=intercept), expected)
    assert_parity(gf.moments(layout(X), layout(y), **arranged).fit(intercept=intercept), expected)


@settings(max_examples=150)
@given(problems(), st.sampled_from(list(LAYOUTS.values())), st.booleans())
def test_log_likelihood_matches_the_reference(problem, layout, pointwise):
    X, y, options, intercept = problem
    params = np.random.default_rng(0).normal(size=(X.shape[1] + intercept, *y.shape[1:]))
    options |= {"intercept": intercept, "pointwise": pointwise}
    expected = reference.log_likelihood(X, y, params, 30.0, **options)
    assert_allclose(
        gf.log_likelihood(layout(X), layout(y), params, 30.0, **options), expected, 1e-11
    )


@settings(max_examples=60)
@given(problems())
def test_dropping_rows_equals_leaving_them_out(problem):
    X, y, options, intercept = problem
    X, y, gone = X.astype(float), y.copy(), [0, len(y) // 2, len(y) - 1]
    kept = {name: np.delete(values, gone) for name, values in options.items()}
    expected = reference.fit(
        np.delete(X, gone, 0), np.delete(y, gone, 0), **kept, intercept=intercept
    )
    X[0, -1] = y[gone[1]] = next(iter(options.values()), X[:, 0])[-1] = np.nan
    assert_parity(gf.fit(X, y, **options, intercept=intercept, missing="drop"), expected, 1e-6)


@pytest.mark.parametrize("p", [47, 48, 49, 94, 95, 96, 97, 191, 200, 400, 401, 481])
def test_widths_at_the_edges_of_panels_and_bands(p, rng):
    X = np.asarray(rng.normal(size=(3 * p + 5, p)), order="CF"[p % 2])
    y = X @ rng.normal(size=(p, 2)) + 3 * rng.normal(size=(len(X), 2))
    options = {"weights": rng.uniform(1, 2, len(X))} if p % 3 == 0 else {}
    expected = reference.fit(X, y, **options)
    assert_parity(gf.fit(X, y, **options), expected)
    assert_parity(gf.moments(X, y, **options).fit(), expected)


def test_many_targets(rng):
    X, y = rng.normal(size=(700, 3)), rng.normal(size=(700, 300))
    assert_parity(gf.fit(X, y), reference.fit(X, y))


@pytest.mark.parametrize("dtype", ["?", "u1", "u2", "u4", "u8", "g", "O"])
def test_other_dtypes_give_the_fit_of_their_values(dtype, rng):
    X, y = rng.integers(0, 2 if dtype == "?" else 250, (300, 3)), rng.normal(size=300)
    assert_array_equal(gf.fit(X.astype(dtype), y).params, gf.fit(X.astype(float), y).params)


@pytest.mark.parametrize("shape", [(200_003, 3), (30_001, 21), (9_001, 130), (1_501, 420)])
def test_every_thread_count_and_layout_gives_the_same_bits(shape, rng):
    X, weights = rng.normal(size=shape) + 3, rng.random(shape[0])
    y = X[:, 0] + rng.normal(size=shape[0])
    params = rng.normal(size=shape[1] + 1)
    results = {
        (
            gf.fit(data, y, weights=weights, threads=threads)._core.to_bytes(),
            gf.moments(data, y, threads=threads).to_bytes(),
            gf.log_likelihood(X, y, params, 2.0, threads=threads),
        )
        for data, threads in [(X, 1), (X, 2), (X, 7), (np.asfortranarray(X), 3)]
    }
    assert len(results) == 1
    assert_parity(gf.fit(X, y, weights=weights), reference.fit(X, y, weights=weights), 1e-6)
