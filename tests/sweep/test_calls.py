"""Runs each call's cases, a width at a time."""

import os

import pytest

import sweep.calls  # noqa: F401
from sweep.design import CALLS

pytestmark = pytest.mark.filterwarnings("ignore::gramfit.RankWarning")
PART, PARTS = map(int, os.environ.get("GRAMFIT_SWEEP_PART", "0/1").split("/"))
"""Slow builds deal the cases out between runs. Each run still tries every call at every width."""


@pytest.mark.parametrize(
    ("name", "width"), [(name, width) for name, call in CALLS.items() for width in call.widths]
)
def test_the_call_agrees_with_the_reference(name, width):
    cases = [case for case in CALLS[name].cases if case["width"] == width]
    assert cases
    for case in cases[(PART + width) % min(PARTS, len(cases)) :: PARTS]:
        CALLS[name].run(case)
