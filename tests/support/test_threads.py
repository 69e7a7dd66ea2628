"""Calls from many threads at once. On free-threaded Python they truly overlap."""

import pickle
import sysconfig
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
from test_sturdiness import run

import gramfit as gf

THREADS = 8


def together(work):
    """What `work()` gives on each of some threads that start it at the same moment."""
    start = threading.Barrier(THREADS)

    def wait_and_work(_):
        start.wait()
        return work()

    with ThreadPoolExecutor(THREADS) as pool:
        return list(pool.map(wait_and_work, range(THREADS)))


def bits(*values):
    return [np.asarray(value, float).tobytes() for value in values]


@pytest.mark.skipif(not sysconfig.get_config_var("Py_GIL_DISABLED"), reason="needs free threading")
def test_the_gil_stays_off():
    code = """
        import sys
        gf.fit([0, 1, 2, 3], [2, 2, 4, 8]).summary()
        print(sys._is_gil_enabled())
    """
    assert run(code, PYTHON_GIL="") == "False"


def test_calls_from_many_threads_at_once(rng):
    problems = [(rng.normal(size=(n, 8)), rng.normal(size=n)) for n in (50, 5000, 100_000) * 2]

    def solve(index):
        return gf.fit(*problems[index % 6], threads=3).params.tobytes()

    with ThreadPoolExecutor(THREADS) as pool:
        assert list(pool.map(solve, range(120))) == list(map(solve, range(6))) * 20


def test_the_first_calls_of_a_process_come_at_once():
    code = """
        import threading
        from concurrent.futures import ThreadPoolExecutor
        X, start = np.random.default_rng(0).normal(size=(3000, 250)), threading.Barrier(8)
        def work(_):
            start.wait()
            return gf.fit(X[:, 1:], X[:, 0], threads=2).summary()
        print(len(set(ThreadPoolExecutor(8).map(work, range(8)))))
    """
    assert run(code) == "1"


def test_short_calls_share_their_arguments(data):
    X, y = (values[:20] for values in data)
    fit, moments = gf.fit(X, y), gf.moments(X, y)

    def calls():
        found = [gf.fit(X, y).params, fit.predict(X), (moments + gf.moments(X, y)).fit().params]
        found += [gf.log_likelihood(X, y, fit.params, 1.0), moments.log_likelihood(fit.params, 1.0)]
        return tuple(bits(*found))

    assert together(lambda: {calls() for _ in range(300)}) == [{calls()}] * THREADS


@pytest.mark.parametrize(
    ("make", "ask"),
    [
        (
            lambda X, y: gf.fit(X, y, cov="HC3"),
            lambda fit, X, y: bits(fit.cov, fit.interval(X), fit.influence(X, y).leverage),
        ),
        (gf.fit_map, lambda fit, X, y: bits(fit.cov, fit.interval(X))),
        (gf.fit_laplace, lambda fit, X, y: bits(fit.cov, pickle.loads(pickle.dumps(fit)).params)),
        (
            lambda X, y: gf.fit_groups(X, y, np.arange(len(y)) % 5),
            lambda fits, X, y: bits(fits.cov, fits.r2, fits.std_errors, fits.sigma),
        ),
    ],
    ids=["fit", "fit_map", "fit_laplace", "fit_groups"],
)
def test_a_fresh_result_is_asked_by_all_at_once(make, ask, data):
    expected = ask(make(*data), *data)
    for _ in range(20):
        result = make(*data)
        assert together(lambda result=result: ask(result, *data)) == [expected] * THREADS


def test_texts_are_numbered_by_all_at_once(data):
    for attempt in range(20):
        # Python makes the UTF-8 form of such a text on first use, and keeps it in the object.
        keys = np.array([f"é{attempt} {row % 5}" for row in range(200)], object)
        found = together(lambda keys=keys: bits(gf.fit_groups(*data, keys).params))
        assert found == [bits(gf.fit_groups(*data, np.arange(200) % 5).params)] * THREADS


def test_a_formula_and_its_frame_are_shared(data):
    frame = pd.DataFrame({"x": data[0][:, 0], "y": data[1], "g": list("abcd") * 50})
    formula = "y ~ center(x) * g + np.exp(x)"
    shared = gf.fit_formula(formula, frame)

    def work():
        return bits(gf.fit_formula(formula, frame).params, shared.predict(frame), shared.cov)

    assert together(work) == [work()] * THREADS


def test_each_thread_gets_its_own_error(data):
    def work():
        rows = 2 + threading.get_native_id() % 100
        for _ in range(100):
            with pytest.raises(ValueError, match=f"200 rows but y has {rows}"):
                gf.fit(data[0], data[1][:rows])

    together(work)
