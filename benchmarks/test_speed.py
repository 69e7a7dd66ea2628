"""The same jobs under pytest-benchmark: `pytest benchmarks -k fit`."""

import pytest

from suites import SUITES
from timing import OURS

JOBS = {f"{suite}: {label}": make for suite in SUITES for label, make in SUITES[suite].items()}


@pytest.fixture(scope="module", params=JOBS)
def job(request):
    try:
        return request.param, JOBS[request.param]()
    except ImportError as error:
        pytest.skip(f"{error.name} is not installed")


def first_peer(job):
    for name in job.peers:
        try:
            return name, job.contender(name)
        except ImportError:
            continue
    pytest.skip(f"none of {', '.join(job.peers)} is installed")


@pytest.mark.parametrize("side", [OURS, "peer"])
def test_speed(benchmark, job, side):
    benchmark.group, job = job
    name, peer = first_peer(job)
    benchmark.extra_info["peer"] = name
    ours, theirs = (benchmark(job.ours), peer()) if side == OURS else (job.ours(), benchmark(peer))
    job.check({OURS: ours, name: theirs})
