"""Texts are numbered as Python itself would sort and tell them apart, in any container."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import gramfit as gf
from gramfit._input.texts import numbered_texts

CONTAINERS = {
    "objects": lambda v: np.fromiter(v, object),
    "reversed objects": lambda v: np.fromiter(v[::-1], object)[::-1],
    "pandas objects": lambda v: pd.Series([np.nan if t is None else t for t in v], dtype=object),
    "pandas' own": lambda v: pd.Series(v, dtype="string[python]"),
    "pandas on Arrow": lambda v: pd.Series(v, dtype="string[pyarrow]"),
    "a slice of Polars": lambda v: pl.Series(["x", None, "y" * 20, *v])[3:],
    "chunks of Arrow": lambda v: pa.chunked_array([pa.array(["x", None, *v])[2:3], [], v[1:]]),
}
# Those of one length differ only in a place that a careless comparison of words would skip.
ALIKE = [size * "a" for size in range(20)]
ALIKE += [f"{'a' * j}b{'a' * (size - j - 1)}" for size in range(1, 20) for j in range(size)]


def check(values, container):
    found = numbered_texts(CONTAINERS[container](values))
    distinct = sorted({value for value in values if value is not None})
    assert found.distinct == distinct == [values[row] for row in found.rows]
    assert [None if code < 0 else distinct[code] for code in found.codes] == values


@pytest.mark.parametrize("container", CONTAINERS)
def test_texts_that_are_nearly_alike(container):
    check([*ALIKE, None, "\0", "a\0", "é", "\U0001f600", "\uffff", *ALIKE[::-1]], container)


@settings(max_examples=60)
@given(st.lists(st.none() | st.text(max_size=24)), st.sampled_from(list(CONTAINERS)))
def test_any_texts(values, container):
    check(["first", *values, *values], container)


@pytest.mark.parametrize("odd", ["\ud800", np.str_("b"), pd.NaT])
def test_other_objects_take_the_general_way(odd):
    keys = np.array(["a", "a", odd, odd, "c", "c"], object)
    assert numbered_texts(keys) is None
    fits = gf.fit_groups(np.empty((6, 0)), np.arange(6), keys, missing="drop")
    assert fits.params[0, 0] == 0.5
    assert len(fits) == 2 + (odd is not pd.NaT)
