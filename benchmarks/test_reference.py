"""gramfit agrees with the numpy reference and is faster, or these fail."""

from functools import partial

import numpy as np
import pytest
from numpy.testing import assert_allclose

import gramfit as gf
import peers
from gramfit import reference
from timing import race

SHAPES = [(100, 3), (10_000, 20), (1_000_000, 5), (50_000, 100), (10_000, 400), (1_500, 1_000)]


@pytest.mark.parametrize("call", ["fit", "log_likelihood"])
@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize(("n", "p"), SHAPES)
def test_as_right_as_the_reference_and_faster(n, p, order, call):
    X, y = peers.make_data(n, p, order)
    arguments = (X, y) if call == "fit" else (X, y, np.linspace(-1, 1, p + 1), 1.5)
    ours, theirs = (partial(getattr(module, call), *arguments) for module in (gf, reference))
    assert_allclose(peers.params(ours()), peers.params(theirs()), 1e-8, 1e-10)
    times = race({"ours": ours, "reference": theirs}, 2)
    assert times["ours"] < times["reference"]
