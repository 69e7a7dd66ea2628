"""Forks, signals, and the limits of memory."""

import contextlib
import mmap
import os
import subprocess
import sys
import textwrap

import numpy as np
import pytest
from numpy.testing import assert_allclose

import gramfit as gf

linux = pytest.mark.skipif(sys.platform != "linux", reason="uses Linux's limits and signals")


def run(code, **env):
    script = "import os, signal, numpy as np, gramfit as gf\n" + textwrap.dedent(code)
    done = subprocess.run(
        [sys.executable, "-c", script],
        env=os.environ | env,
        capture_output=True,
        text=True,
        timeout=120,
    )
    assert done.returncode == 0, done.stderr
    return done.stdout.strip()


@linux
def test_a_fit_in_a_child_forked_during_a_fit():
    code = """
        import threading
        X = np.random.default_rng(0).normal(size=(200_000, 6))
        fit = lambda: gf.fit(X[:, 1:], X[:, 0], threads=4).params.tobytes()
        expected = fit()
        threading.Thread(target=lambda: [fit() for _ in range(500)]).start()
        codes = []
        for _ in range(20):
            if (child := os.fork()) == 0:
                signal.alarm(30)
                os._exit(fit() != expected)
            codes.append(os.waitpid(child, 0)[1])
        print(set(codes))
    """
    assert run(code) == "{0}"


@linux
@pytest.mark.parametrize(
    "call",
    [
        "gf.fit(np.broadcast_to(1.0, (10**12, 20)), np.broadcast_to(1.0, 10**12))",
        "gf.fit(np.broadcast_to(1.0, (10**9, 600)), np.broadcast_to(1.0, 10**9))",
        "gf.fit_rolling(X, X[:, 0], window=2000, min_rows=1)",
    ],
)
def test_ctrl_c_stops_a_long_fit(call):
    code = f"""
        X = np.random.default_rng(0).normal(size=(3000, 300))
        signal.signal(signal.SIGALRM, signal.default_int_handler)
        signal.setitimer(signal.ITIMER_REAL, 0.5)
        try:
            {call}
        except KeyboardInterrupt:
            print(gf.fit([0, 1, 2, 3], [2, 2, 4, 8]).rss)
    """
    assert run(code) == "4.0"


@linux
def test_ctrl_c_stops_the_questions_put_to_a_wide_fit():
    code = """
        X = np.random.default_rng(0).normal(size=(3300, 3001))
        fit = gf.fit(X[:, 1:], X[:, 0], cov="HC1")
        # With so few clusters, the F statistic has to go through its restrictions one by one.
        few = gf.fit(X[:1700, 1:1401], X[:1700, 0], cov="cluster", clusters=np.arange(1700) // 2)
        signal.signal(signal.SIGALRM, signal.default_int_handler)
        core, R = few._core, np.eye(1401)
        for call, *arguments in (
            (fit._core.cov, 0),
            (core.statistic, gf._gramfit.Statistic.f_statistic, 0),
            (gf._gramfit.test, core, R, R[0], 0),
        ):
            done = []
            signal.setitimer(signal.ITIMER_REAL, 0.01)
            try:
                done.extend(map(call, *zip(arguments)))  # No Python sees the signal first.
            except KeyboardInterrupt:
                print(len(done), end="")
    """
    assert run(code) == "000"


@pytest.mark.parametrize("call", ["fit", "fit_laplace"])
def test_python_exits_cleanly_during_a_fit_in_a_daemon_thread(call):
    code = f"""
        import threading, time
        X = np.random.default_rng(0).normal(size=(100_000, 20))
        work = lambda: [gf.{call}(X[:, 1:], X[:, 0]) for _ in range(10**6)]
        threading.Thread(target=work, daemon=True).start()
        time.sleep(0.3)
        print("done")
    """
    assert run(code) == "done"


@linux
def test_more_than_two_to_the_31_elements():
    rows, no_reserve = 2**28 + 3, 0x4000  # Pages that are only read take no memory.
    memory = mmap.mmap(-1, rows * 9 * 4, mmap.MAP_PRIVATE | no_reserve)
    with contextlib.suppress(OSError):  # Not every kernel has them.
        memory.madvise(mmap.MADV_HUGEPAGE)
    table = np.frombuffer(memory, np.float32).reshape(rows, 9)
    tail = np.random.default_rng(0).normal(size=(40, 9)).astype(np.float32)
    table[-40:] = tail
    fit = gf.fit(table[:, :8], table[:, 8], intercept=False)
    assert fit.nobs == rows
    assert_allclose(fit.params, gf.fit(tail[:, :8], tail[:, 8], intercept=False).params, 1e-10)


@linux
@pytest.mark.parametrize("dtype", ["f8", "f4", ">i2"])
def test_extra_memory_does_not_grow_with_the_rows(dtype):
    code = f"""
        values = np.random.default_rng(0).normal(0, 100, 20_000_020).astype("{dtype}", copy=False)
        X = np.lib.stride_tricks.sliding_window_view(values, 10)[:20_000_000]
        open("/proc/self/clear_refs", "w").write("5")
        peak = lambda: int(open("/proc/self/status").read().split("VmHWM:")[1].split()[0])
        before = peak()
        fit = gf.fit(X, values[20:])
        gf.log_likelihood(X, values[20:], fit.params, fit.sigma)
        print(peak() - before)
    """
    assert int(run(code)) < 8 * 1024


@linux
def test_running_out_of_memory_is_a_memory_error():
    code = """
        import resource
        X = np.zeros((4, 16_000))
        used = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
        resource.setrlimit(resource.RLIMIT_AS, (used + 2**28, -1))
        try:
            gf.fit(X, np.arange(4.0))
        except MemoryError:
            print(gf.fit([0, 1, 2, 3], [2, 2, 4, 8]).rss)
    """
    assert run(code) == "4.0"


@linux
def test_the_default_threads_follow_the_environment_and_the_affinity():
    assert run("print(gf.build_info()['threads'])", OMP_NUM_THREADS="1") == "1"
    code = (
        "os.sched_setaffinity(0, [min(os.sched_getaffinity(0))]); print(gf.build_info()['threads'])"
    )
    assert run(code, OMP_NUM_THREADS="8") == "1"
