"""The four laws of a formula, over generated terms, types, libraries, gaps, weights and names."""

import pickle
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from numpy.testing import assert_allclose, assert_array_equal

import gramfit as gf
from formula_tables import ROWS, seeds, tables
from samples import assert_same_fit


def fitted(table, seed):
    return gf.fit_formula(table.formula, table.frame(seed), **table.options)


@settings(max_examples=250)
@given(tables, seeds)
def test_the_fit_is_that_of_the_terms_written_out(table, seed):
    X, y, weights, known = table.written_out()
    fit, expected = fitted(table, seed), gf.fit(X, y, weights=weights)
    assert_same_fit(fit, expected, 1e-9)
    predictions = np.where(known, expected.predict(X), np.nan)
    assert_allclose(fit.predict(table.frame(seed)), predictions, 1e-9, 1e-9)
    assert_allclose(fit.residuals(table.frame(seed)), y - predictions, 1e-9, 1e-9)


@settings(max_examples=120)
@given(tables, seeds, seeds)
def test_any_container_gives_the_same(table, first, second):
    one, other = fitted(table, first), fitted(table, second)
    assert_same_fit(one, other, 1e-9)
    assert (one.names, one.dropped) == (other.names, other.dropped)
    expected = one.interval(table.frame(first))
    assert_allclose(one.interval(table.frame(second)), expected, 1e-12, 1e-12)
    assert_array_equal(pickle.loads(pickle.dumps(one)).interval(table.frame(first)), expected)


@settings(max_examples=120)
@given(tables, seeds)
def test_a_row_is_predicted_alone(table, seed):
    fit, rng = fitted(table, seed), np.random.default_rng(seed)
    whole = fit.predict(table.frame(seed))
    lags = any(term.lags for term in table.terms)
    for rows in (rng.integers(ROWS, size=1), rng.permutation(ROWS)[:30]):
        rows = np.arange(rows[0], ROWS) if lags else rows
        part = fit.predict(table.frame(seed + 1, rows))
        reached = ~np.isnan(part) if lags else slice(None)
        assert_allclose(part[reached], whole[rows][reached], 1e-12, 1e-12)
        # Only the first row of the frame, or of each of three groups, has nothing to lag.
        assert np.isnan(part).sum() <= np.isnan(whole[rows]).sum() + 4 * lags


@settings(max_examples=120)
@given(tables, seeds)
def test_nothing_that_was_written_is_ignored(table, seed):
    fit, width = fitted(table, seed), table.written_out()[0].shape[1]
    assert len(set(fit.names)) == fit.rank == 1 + width
    plain = replace(table, names={name: name for name in table.names})
    assert_same_fit(fit, fitted(plain, seed), 1e-12)
    z = f"`{table.names['z']}`"
    for idle in (f" + {z}**2", f" + {z}^3", f" - {z}", f" + {z}*{z}"):
        with pytest.raises(ValueError, match=r"write I\("):
            gf.fit_formula(table.formula + idle, table.frame(seed), **table.options)
