"""Errors that are clustered in several ways at once."""

import itertools
import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose

import gramfit as gf


def by_definition(X, y, keys, weights):
    """The bread and the meat."""
    A = np.c_[np.ones(len(y)), X]
    bread = np.linalg.inv(A.T * weights @ A)
    scores = A * (weights * (y - A @ bread @ (A.T * weights @ y)))[:, None]
    meat = 0
    for size in range(1, keys.shape[1] + 1):
        for chosen in itertools.combinations(range(keys.shape[1]), size):
            numbers = np.unique(keys[:, chosen], axis=0, return_inverse=True)[1].ravel()
            sums = np.zeros((numbers.max() + 1, A.shape[1]))
            np.add.at(sums, numbers, scores)
            meat -= (-1) ** size * len(sums) / (len(sums) - 1) * sums.T @ sums
    return bread, meat * (len(y) - 1) / (len(y) - A.shape[1])


def test_petersens_data():
    """Mitchell Petersen's simulated panel, which statsmodels carries. The figures are his."""
    path = Path(sm.stats.__file__).parent / "tests" / "test_data.txt"
    frame = pd.DataFrame(np.loadtxt(path), columns=["firm", "year", "x", "y"])
    fit = gf.fit_formula("y ~ x", frame, cov="cluster", clusters=["firm", "year"])
    assert fit.std_errors.round(4).tolist() == [0.0651, 0.0536]
    groups = frame[["firm", "year"]].to_numpy(int)
    theirs = sm.OLS(frame.y, sm.add_constant(frame.x)).fit("pinv", "cluster", {"groups": groups})
    assert_allclose(fit.cov, theirs.cov_params(), 1e-10)
    assert fit.df_test == 9
    assert "cluster in 2 ways" in pickle.loads(pickle.dumps(fit)).summary()


@pytest.mark.parametrize("p", [1, 7, 8, 20])
@pytest.mark.parametrize("ways", [2, 3, 4])
def test_any_number_of_ways(ways, p, rng):
    keys, X = rng.integers(200, size=(3000, ways)), rng.normal(size=(3000, p))
    weights, Y = rng.uniform(1, 2, 3000), rng.normal(size=(3000, 2)) * [1, 1e-40]
    weights[keys[:, 0] == 5] = 0
    shocks = sum(rng.normal(size=(200, p + 1))[column] for column in keys.T)
    X, Y = X + shocks[:, 1:], Y + shocks[:, :1] * [1, 1e-40]
    fit = gf.fit(X, Y, weights=weights, cov="cluster", clusters=keys * 10**15)
    rows = weights > 0
    for t in range(2):
        bread, meat = by_definition(X[rows], Y[rows, t], keys[rows], weights[rows])
        expected = bread @ meat @ bread
        assert_allclose(fit.cov[..., t], expected, 0, 1e-10 * expected.max())
    assert fit.df_test == 198


def test_a_clustering_within_another_adds_nothing(data, rng):
    fine = rng.integers(60, size=200)
    one = gf.fit(*data, cov="cluster", clusters=fine // 20)
    two = gf.fit(*data, cov="cluster", clusters=[fine, fine // 20])
    assert_allclose(two.cov, one.cov, 0, 1e-12 * one.cov.max())
    assert np.isnan(two.f_statistic)  # Three clusters cannot judge three slopes.


def test_a_negative_variance_is_mended_whatever_the_units(rng):
    X, y, keys = rng.normal(size=(90, 6)), rng.normal(size=90), rng.integers(4, size=(90, 2))
    with pytest.warns(gf.AccuracyWarning, match="negative variance"):
        fit = gf.fit(X, y, cov="cluster", clusters=keys)
    bread, meat = by_definition(X, y, keys, np.ones(90))
    root = np.linalg.cholesky(bread)
    values, vectors = np.linalg.eigh(root.T @ meat @ root)
    assert values.min() < 0
    expected = root @ (vectors * values.clip(0)) @ vectors.T @ root.T
    assert_allclose(fit.cov, expected, 0, 1e-11 * expected.max())
    units = 10.0 ** np.arange(-9, 9, 3)
    with pytest.warns(gf.AccuracyWarning, match="negative variance"):
        scaled = gf.fit(X * units + units, y, cov="cluster", clusters=keys)
    assert_allclose(scaled.std_errors[1:] * units, fit.std_errors[1:], 1e-9)


def test_bad_clusterings_are_named(data, rng):
    keys = rng.integers(9, size=200)
    for message, clusters in {
        "at least 2 clusters": [keys, 0 * keys],
        "at most 8 ways": [keys] * 9,
        "clusters, column 'b', has a missing value at row 0": {"a": keys, "b": [None, *keys[1:]]},
        "clusters, column 1, has 199": [keys, keys[1:]],
    }.items():
        with pytest.raises(ValueError, match=message):
            gf.fit(*data, cov="cluster", clusters=clusters)
    frame = pd.DataFrame({"y": data[1], "a": keys})
    with pytest.raises(ValueError, match="no column 'b'"):
        gf.fit_formula("y ~ 1", frame, cov="cluster", clusters=["a", "b"])


def test_a_formula_clusters_by_pairs(data, rng):
    frame = pd.DataFrame(rng.integers(5, size=(200, 2)), columns=["a", "b"]).assign(y=data[1])
    fit = gf.fit_formula("y ~ a", frame, cov="cluster", clusters="a:b")
    expected = gf.fit(frame.a, frame.y, cov="cluster", clusters=5 * frame.a + frame.b)
    assert_allclose(fit.cov, expected.cov, 1e-12)
