"""Calls leave the process as they found it."""

import os
import sys
import warnings
from concurrent.futures import ThreadPoolExecutor

import pandas as pd
import pytest
from threadpoolctl import threadpool_limits

import gramfit as gf
import gramfit.threadpool


def threads():
    return gf.build_info()["threads"]


@pytest.mark.skipif(sys.platform != "linux", reason="sets the CPU affinity")
@pytest.mark.parametrize("user_api", [None, "gramfit", "blas"])
def test_the_default_threads_follow_the_affinity_after_a_limit(user_api):
    before, cpus = threads(), os.sched_getaffinity(0)
    with threadpool_limits(before + 1, user_api):
        pass
    try:
        os.sched_setaffinity(0, [min(cpus)])
        assert threads() == 1
        with threadpool_limits(1, user_api):
            pass
    finally:
        os.sched_setaffinity(0, cpus)
    assert threads() == before


def test_limits_nest():
    before = threads()
    with threadpool_limits(before + 2):
        with threadpool_limits(before + 5):
            assert threads() == before + 5
        assert threads() == before + 2
    assert threads() == before


def test_formulas_in_threads_leave_the_warning_filters(data):
    frame = pd.DataFrame({"x": data[0][:, 0], "y": data[1], "g": list("abcd") * 50})

    def work(_):
        return gf.fit_formula("y ~ center(x) + g", frame).predict(frame)

    work(0)
    before, interval = list(warnings.filters), sys.getswitchinterval()
    sys.setswitchinterval(1e-5)
    try:
        with ThreadPoolExecutor(8) as pool:
            list(pool.map(work, range(48)))
    finally:
        sys.setswitchinterval(interval)
    assert warnings.filters == before
