"""Holds the choice of pass against exact arithmetic: how near does each come to the promise?"""

from __future__ import annotations

import argparse
import sys
import warnings
from pathlib import Path

import numpy as np

import gramfit as gf

sys.path.append(str(Path(__file__).parent.parent / "tests"))
from hard_problems import SHAPES, either_side_of_the_switch, make_problem
from oracle import exact_fit


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--problems", type=int, default=4000)
    parser.add_argument("--rows", type=int, help="default: 30 to 2,500")
    parser.add_argument("--columns", type=int, help="default: 1 to 6")
    options = parser.parse_args()
    for category in (gf.RankWarning, gf.AccuracyWarning):
        warnings.simplefilter("ignore", category)
    verdicts: list[bool] = []
    errors: dict[tuple[str, bool], list[float]] = {}
    for seed in range(options.problems):
        rng, shape = np.random.default_rng([seed, 1]), SHAPES[seed % len(SHAPES)]
        margin, noise = -9 * rng.random(2)
        problems = [make_problem(seed, shape, margin, noise, options.rows, options.columns)]
        problems += either_side_of_the_switch(seed, shape, options.rows or 2500, options.columns)
        for X, y, given in problems:
            exact = exact_fit(X, y, **given)
            if exact.doubtful:
                continue
            fit = gf.fit(X, y, **given)
            verdicts.append(np.array_equal(fit.aliased, exact.aliased))
            if exact.margin >= 1e-9:
                errors.setdefault((shape, fit.extended), []).append(exact.error_of(fit))
    print("| Columns | Plain fits | Worst error | Extended fits | Worst error |")
    print("|---|--:|--:|--:|--:|")
    for shape in SHAPES:
        groups = [errors.get((shape, extended), []) for extended in (False, True)]
        print(
            f"| {shape} |", " | ".join(f"{len(e)} | {max(e, default=0):.0e}" for e in groups), "|"
        )
    print(f"\nThe right columns are aliased in {sum(verdicts)} of {len(verdicts)} fits.")


if __name__ == "__main__":
    main()
