"""Wide products, in panels with paired rows and without, and on any number of threads."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import gramfit as gf

SHAPES = [(p, 1) for p in (*range(223, 241), 385, 401, 402, 415, 600)] + [(96, 310), (101, 333)]


@pytest.mark.parametrize(("p", "k"), SHAPES)
def test_plain_products_agree_with_extended_ones(p, k, rng):
    n = 2 * p + int(rng.integers(240))
    X = rng.normal(size=(n, p)) * 10 ** rng.uniform(-9, 9, p)
    X[:, 5] = np.arange(n) < 9  # It is all zeros in most blocks.
    Y, weights = rng.normal(size=(n, k)), rng.random(n) if p % 2 else None
    fit, exact = gf.fit(X, Y, weights=weights), gf.moments(X, Y, weights=weights).fit()
    assert not fit.extended
    assert_allclose((fit.params - exact.params) / exact.std_errors, 0, atol=1e-11)
    assert_allclose(fit.std_errors, exact.std_errors, 1e-12)


@pytest.mark.parametrize(("n", "p"), [(9000, 230), (3000, 230), (7000, 410)])
def test_any_number_of_threads_gives_the_same_bits(n, p, rng):
    X, y = rng.normal(size=(n, p)), rng.normal(size=n)
    for call in (gf.fit, lambda X, y, threads: gf.moments(X, y, threads=threads).fit()):
        alone = call(X, y, threads=1).params
        for threads in (2, 7, 64):
            assert_array_equal(call(X, y, threads=threads).params, alone)


@pytest.mark.parametrize("bad", [np.nan, np.inf])
@pytest.mark.parametrize("threads", [1, 4])
def test_a_bad_value_is_named(bad, threads, rng):
    X, y, weights = rng.normal(size=(4000, 410)), rng.normal(size=4000), np.ones(4000)
    X[3210, 333] = bad
    with pytest.raises(ValueError, match="row 3210, column 333"):
        gf.fit(X, y, threads=threads)
    weights[1500] = -1
    with pytest.raises(ValueError, match="row 1500"):
        gf.fit(np.nan_to_num(X, posinf=0), y, weights=weights, threads=threads)
