"""Memory is that of the job, as the system measures it."""

import pytest
from test_sturdiness import linux, run

pytestmark = linux

TALL = "X = rng.normal(size=(3_000_000, 10)); y = X[:, 0] + rng.normal(size=len(X))"
RECORD = "8 * len(fits) * (7 + 3 * len(fits.names))"


@pytest.mark.parametrize(
    ("data", "call", "result"),
    [
        (TALL, 'gf.fit(X, y, cov="HAC", lags=20)', "0"),
        (TALL, 'gf.fit(X, y, cov="HC3")', "0"),
        (TALL, "gf.fit(X, X[:, 3])", "0"),
        *(
            (f"{TALL}; g = (y > 0) * {far}", 'gf.fit(X, y, cov="cluster", clusters=g)', "0")
            for far in (2_999_999, 10**15)
        ),
        ("X = rng.normal(size=(600, 501))", "gf.fit_rolling(X[:, 1:], X[:, 0])", RECORD),
        (
            "X = rng.normal(size=(420, 401))",
            "gf.fit_rolling(X[:, 1:], X[:, 0], window=410)",
            RECORD,
        ),
        (
            "X = rng.normal(size=(9000, 51))",
            "gf.fit_rolling(X[:, 1:], X[:, 0], window=3000)",
            RECORD,
        ),
        ("X = rng.normal(size=(600_000, 11))", "gf.fit_rolling(X[:, 1:], X[:, 0])", RECORD),
        (
            "X = rng.normal(size=(600_000, 11))",
            "gf.fit_rolling(X[:, 1:], X[:, 0], window=900)",
            RECORD,
        ),
        (
            "X = rng.normal(size=(1500, 301))",
            "gf.fit_groups(X[:, 1:], X[:, 0], np.arange(1500))",
            RECORD,
        ),
    ],
)
def test_little_is_needed_beyond_the_result(data, call, result):
    code = f"""
        rng = np.random.default_rng(0)
        {data}
        open("/proc/self/clear_refs", "w").write("5")
        peak = lambda: 1024 * int(open("/proc/self/status").read().split("VmHWM:")[1].split()[0])
        before = peak()
        fits = {call[:-1]}, threads=2)
        print(peak() - before - {result})
    """
    assert int(run(code)) < 32e6


@pytest.mark.parametrize(
    ("call", "advice"),
    [
        ("gf.fit_rolling(zeros(10**6, 4000), zeros(10**6), keep_cov=True)", "GB"),
        ("gf.fit_rolling(zeros(10**4, 9000), zeros(10**4), keep_cov=True)", "keep_cov=False"),
        ("gf.fit_rolling(zeros(10**12, 3), zeros(10**12))", "152000 GB"),
        ("gf.fit_many(zeros(40, 1, 2000), zeros(40, 1, 1000)).cov", "use std_errors"),
        ("gf.fit_many(zeros(10**12, 9, 3), zeros(10**12, 9))", "fewer"),
    ],
)
def test_a_result_too_large_is_refused_with_its_size(call, advice):
    code = f"""
        zeros = lambda *shape: np.broadcast_to(0.0, shape)
        try:
            {call}
        except MemoryError as error:
            print(error)
    """
    assert advice in run(code)


@pytest.mark.parametrize("call", ["Ridge(2.0).fit(X, y).coef_", "gf.fit_map(X, y, alpha=2).coef"])
def test_wide_sparse_rows_need_far_less_than_a_dense_copy(call):
    code = f"""
        from scipy import sparse
        from gramfit.sklearn import Ridge
        rng = np.random.default_rng(0)
        places = np.arange(300).repeat(100), rng.integers(200_000, size=30_000)
        X = sparse.csr_array((rng.normal(size=30_000), places), shape=(300, 200_000))
        y = rng.normal(size=300)
        open("/proc/self/clear_refs", "w").write("5")
        peak = lambda: 1024 * int(open("/proc/self/status").read().split("VmHWM:")[1].split()[0])
        before = peak()
        coef = {call}
        residuals = y - X @ coef
        assert np.allclose((residuals - residuals.mean()) @ X, 2 * coef, 0, 1e-11)
        print(peak() - before)
    """
    assert int(run(code)) < 8 * 300 * 200_000 / 4
