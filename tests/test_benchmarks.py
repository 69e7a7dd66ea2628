"""A benchmark times an answer only once something other than gramfit has confirmed it."""

import importlib

import numpy as np
import pytest

from samples import ROOT


@pytest.fixture
def job(monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "benchmarks")
    make = importlib.import_module("timing").Job
    return lambda **options: make(None, {"peer": None}, {"our other way": None}, **options)


def test_a_peer_must_agree(job):
    job().check({"gramfit": 1.0, "peer": 1.0})
    for ours, theirs in [(1.0, 1.1), (np.nan, np.nan)]:
        with pytest.raises(AssertionError, match="peer"):
            job().check({"gramfit": ours, "peer": theirs})


def test_gramfit_cannot_vouch_for_itself(job):
    with pytest.raises(ImportError, match="no peer"):
        job().check({"gramfit": 1.0, "our other way": 1.0})
    with pytest.raises(ImportError, match="no peer"):
        job(unchecked=("peer",)).check({"gramfit": 1.0, "peer": 1.0})


def test_an_expected_answer_stands_in_for_the_peers(job):
    job(expected=1.0, unchecked=("peer",)).check({"gramfit": 1.0, "peer": 2.0})
    with pytest.raises(AssertionError, match="gramfit"):
        job(expected=1.1).check({"gramfit": 1.0})
