"""Prints how gramfit's times compare with its peers' and with the machine's limits."""

from __future__ import annotations

import argparse
import os
import platform
import re
import statistics
import sys
from pathlib import Path

# These pin OpenBLAS to an older kernel, which would slow the peers.
for variable in ("OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE"):
    os.environ.pop(variable, None)
if "--blas" in sys.argv[:-1]:
    os.environ["OPENBLAS_CORETYPE"] = sys.argv[sys.argv.index("--blas") + 1]

import chart  # noqa: E402
import gramfit as gf  # noqa: E402
import limits  # noqa: E402
from suite_fit import fit_suite  # noqa: E402
from suites import SUITES  # noqa: E402
from survey import survey  # noqa: E402
from timing import OURS, Job, Suite, race  # noqa: E402


def shape(text: str) -> tuple[int, int]:
    rows, columns = (int(float(part)) for part in text.lower().replace(",", "").split("x"))
    return rows, columns


def machine() -> str:
    info = gf.build_info()
    cpuinfo = Path("/proc/cpuinfo")
    model = re.search(r"model name\s*: (.*)", cpuinfo.read_text() if cpuinfo.exists() else "")
    return f"{model[1] if model else platform.machine()}, {info['isa']}, {info['threads']} threads"


def blas() -> str:
    try:
        from threadpoolctl import threadpool_info
    except ImportError:
        return "unknown, as threadpoolctl is not installed"
    fields = "internal_api", "version", "architecture"
    found = [pool for pool in threadpool_info() if pool["user_api"] == "blas"]
    return "; ".join(" ".join(str(pool.get(field)) for field in fields) for pool in found)


def duration(seconds: float) -> str:
    unit, size = next(((u, s) for u, s in [("s", 1), ("ms", 1e-3)] if seconds >= s), ("µs", 1e-6))
    return f"{seconds / size:.3g} {unit}"


def measure(job: Job, quick: bool, skipped: set[str]) -> dict[str, str]:
    """A row of the table."""
    calls = {}
    for name in [OURS, *job.peers, *job.also]:
        if (
            quick
            and name in ("lstsq", "scikit-learn", "statsmodels", "reference")
            and name in job.also
        ):
            continue
        try:
            calls[name] = job.contender(name)
        except ImportError:
            skipped.add(name)
    job.check({name: call() for name, call in calls.items()})
    times = race(calls)
    own = times.pop(OURS)
    ratio = min((times[name] / own for name in job.peers if name in times), default=None)
    row = {
        OURS: duration(own),
        "times faster": f"**{ratio:,.{2 if ratio > 0.1 else 4}f}**" if ratio else "",
    }
    row |= {name: f"{time / own:,.2f}" for name, time in times.items()}
    if job.arrays and sum(array.nbytes for array in job.arrays) > 1e6:
        row["of bandwidth"] = f"{limits.read_time(job.arrays) / own:.0%}"
        if job.multiply_adds:
            row["of peak fma"] = f"{job.multiply_adds / limits.multiply_add_rate() / own:.0%}"
    return row | ({"pass": job.note} if job.note else {})


def run(name: str, suite: Suite, match: str, quick: bool) -> None:
    rows, skipped = {}, set()
    for label, make in suite.items():
        if not re.search(match, label):
            continue
        print(f"timing {label}", file=sys.stderr, flush=True)
        try:
            rows[label] = measure(make(), quick, skipped)
        except ImportError as error:
            skipped.add(f"{error.name} (for {label})")
    columns = list(dict.fromkeys(column for row in rows.values() for column in row))
    print(f"\n| {name} | {' | '.join(columns)} |\n|---|{'--:|' * len(columns)}")
    for label, row in rows.items():
        print(f"| {label} | {' | '.join(row.get(column, '') for column in columns)} |")
    if skipped:
        print(f"\nSkipped, as not installed: {', '.join(sorted(skipped))}")


def report_survey(seed: int, count: int, path: Path | None) -> None:
    found = survey(seed, count)
    print(f"\n| survey, seed {seed} | {OURS} | times faster | than |\n|---|--:|--:|---|")
    for draw, (ratio, time, peer) in found.items():
        print(f"| {draw} | {duration(time)} | **{ratio:,.2f}** | {peer} |")
    ratios = {draw: ratio for draw, (ratio, *_) in found.items()}
    slower = sum(ratio < 1 for ratio in ratios.values())
    print(f"\nMedian {statistics.median(ratios.values()):.1f}; {slower} of {count} are under 1.")
    if path:
        chart.draw(ratios, machine(), path)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "suites", nargs="*", help=f"{', '.join(SUITES)} or all, or survey (default: fit)"
    )
    parser.add_argument("--seed", type=int, default=0, help="of the survey")
    parser.add_argument("--count", type=int, default=200, help="of the survey's jobs")
    parser.add_argument("--shape", type=shape, action="append", help="your own, as 50000x20")
    parser.add_argument("--match", default="", help="only jobs whose label matches this pattern")
    parser.add_argument("--quick", action="store_true", help="leave out the slow peers")
    parser.add_argument("--blas", help="pin OpenBLAS to a kernel, such as Haswell for AVX2")
    parser.add_argument("--chart", type=Path, help="draw the survey to this file")
    options = parser.parse_args()
    suites = SUITES | ({"fit": fit_suite(options.shape)} if options.shape else {})
    names = list(suites) if options.suites == ["all"] else options.suites or ["fit"]
    if unknown := set(names) - {*suites, "survey"}:
        parser.error(f"there is no suite {', '.join(unknown)}")

    print(f"{machine()}. BLAS: {blas()}. Peak: {limits.multiply_add_rate() / 1e9:.0f}e9 fma/s.")
    print("Each figure is the peer's time divided by gramfit's.")
    for name in names:
        if name == "survey":
            report_survey(options.seed, options.count, options.chart)
        else:
            run(name, suites[name], options.match, options.quick)


if __name__ == "__main__":
    main()
