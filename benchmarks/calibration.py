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


def wide_errors(problems: int, columns: int) -> None:
    """Too wide for the oracle to be quick, so the extended pass, which it has checked, stands in.

    Half lie round the margins and the noise at which a repair begins, and half far past them.
    """
    print("| Columns | Plain or repaired fits | Worst error |\n|---|--:|--:|")
    for number, shape in enumerate(SHAPES):
        errors = []
        for seed in range(number, problems, len(SHAPES)):
            rng = np.random.default_rng([seed, 1])
            margin, noise = -rng.choice([2.5, 6]) * rng.random(2)
            rows = int(columns * rng.choice([2, 10, 100]))
            X, y, given = make_problem(seed, shape, margin, noise, rows, columns)
            intercept = given.pop("intercept")
            fit = gf.fit(X, y, **given, intercept=intercept)
            exact = gf.moments(X, y, **given).fit(intercept=intercept)
            if fit.extended or exact.condition > 1e9:
                continue
            assert np.array_equal(fit.aliased, exact.aliased)
            scale = np.maximum(np.abs(exact.params), exact.std_errors)
            gaps = (fit.params - exact.params) / scale, fit.std_errors / exact.std_errors - 1
            errors.append(np.nanmax(np.abs(np.r_[*gaps, fit.rss / exact.rss - 1])))
        print(f"| {shape} | {len(errors)} | {max(errors, default=0):.0e} |")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--problems", type=int, default=4000)
    parser.add_argument("--rows", type=int, help="default: 30 to 2,500")
    parser.add_argument("--columns", type=int, help="default: 1 to 6")
    options = parser.parse_args()
    for category in (gf.RankWarning, gf.AccuracyWarning):
        warnings.simplefilter("ignore", category)
    if options.columns and options.columns > 100:
        return wide_errors(options.problems, options.columns)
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
    return None


if __name__ == "__main__":
    main()
