"""Moments add."""

import itertools

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import gramfit as gf
from samples import assert_same_fit, pattern


def test_chunks_in_any_order_give_the_same_fit():
    k, e = pattern(40)
    chunks = list(
        zip(np.split(1.7e9 + k, [1, 1, 8]), np.split(3 + k / 4 + e, [1, 1, 8]), strict=True)
    )
    for order in itertools.permutations(chunks):
        fit = gf.fit_stream(order)
        assert_allclose([fit.coef[0], fit.rss], [0.25, 40], 1e-15)


def test_the_laws_of_addition(data):
    X, y = data
    whole, empty = gf.moments(X, y), gf.moments(X[:0], y[:0])
    before = whole.to_bytes()
    assert (empty + whole).to_bytes() == (whole + empty).to_bytes() == before
    assert_same_fit((whole + whole).fit(), gf.fit(X, y, counts=np.full(200, 2)))
    assert whole.to_bytes() == before
    with pytest.raises(ValueError, match="no row"):
        empty.fit()
    with pytest.raises(TypeError):
        whole + 1


def test_a_stream_with_weights_and_gaps(data, rng):
    (X, y), weights = data, rng.random(200)
    X[:50, 0] = np.nan
    chunks = ((X[i : i + 30], y[i : i + 30], weights[i : i + 30]) for i in range(0, 200, 30))
    fit = gf.fit_stream(chunks, missing="drop", intercept=False)
    assert_same_fit(fit, gf.fit(X[50:], y[50:], weights=weights[50:], intercept=False))
    assert fit.dropped == 50


def test_chunks_that_disagree_are_refused(data):
    X, y = data
    frame = pd.DataFrame(X, columns=list("abc"))
    for second, message in [
        ((frame[["a", "b"]], y), "2 columns"),
        ((frame[["a", "c", "b"]], y), "column 1 is 'c'"),
        ((X, y), "have names"),
        ((frame, np.c_[y, y]), "2 targets"),
        ((frame.shift(), y), "NaN .* at row 0, column 'a'"),
    ]:
        with pytest.raises(ValueError, match=f"in chunk 1, .*{message}"):
            gf.fit_stream([(frame, y), second])
    with pytest.raises(ValueError, match="empty"):
        gf.fit_stream([])
