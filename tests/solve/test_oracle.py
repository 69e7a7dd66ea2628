"""The oracle itself, against plain fractions."""

from fractions import Fraction

import numpy as np
import pytest
from flint import fmpq, fmpq_mat
from numpy.testing import assert_allclose, assert_array_equal

from hard_problems import SHAPES, make_problem
from oracle import exact_fit
from samples import pattern


def rational(values):
    return fmpq_mat([[fmpq(*Fraction(v).as_integer_ratio()) for v in row] for row in values])


@pytest.mark.parametrize("seed", range(16))
def test_it_gives_the_solution_of_the_normal_equations_in_fractions(seed):
    X, y, options = make_problem(seed, SHAPES[seed % 8], -7, -7, rows=60, columns=seed + 1)
    exact, ones = exact_fit(X, y, **options), np.ones(len(y))
    A = rational((np.c_[ones, X] if options["intercept"] else X)[:, ~exact.aliased])
    W = rational(np.diag(options.get("weights", ones)))
    W *= rational(np.diag(options.get("counts", ones) * 1.0))
    inverse = (A.transpose() * W * A).inv()
    params = inverse * A.transpose() * W * rational(y[:, None])
    residuals = rational(y[:, None]) - A * params
    rss = float((residuals.transpose() * W * residuals)[0, 0])
    variances = np.array([float(inverse[j, j]) for j in range(A.ncols())])
    errors = np.sqrt(variances * rss / (options.get("counts", ones).sum() - A.ncols()))
    assert_array_equal(exact.params[~exact.aliased], [float(v) for v in params.entries()])
    assert exact.rss == rss
    assert_allclose(exact.std_errors[~exact.aliased], errors, 1e-15)


@pytest.mark.parametrize(("dtype", "origin"), [(np.int64, -(2**63)), (np.uint64, 2**64 - 10**6)])
def test_it_takes_integers_exactly(dtype, origin):
    k, e = pattern(40)
    x = np.array([origin + 7 * int(i) for i in k], dtype)
    exact = exact_fit(x, x + (50 + 20 * e).astype(dtype))
    assert [*exact.params, exact.rss] == [50, 1, 16_000]
    assert exact_fit(x.astype(float), e).aliased.tolist() == [False, True]


@pytest.mark.parametrize(("distance", "aliased"), [(0, True), (3e-15, True), (1e-13, False)])
def test_it_rules_on_aliasing(distance, aliased):
    _, e = pattern(40)
    other = np.tile([1.0, 1, -1, -1], 10)
    exact = exact_fit(np.c_[e, e + distance * other], np.arange(40))
    assert (exact.aliased.tolist(), exact.doubtful) == ([False, False, aliased], False)
    assert exact_fit(np.c_[e, e + 2e-14 * other], np.arange(40)).doubtful
