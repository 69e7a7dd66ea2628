"""Prints the correct digits of the worst coefficient on NIST's data, beside the peers'."""

from __future__ import annotations

import argparse
import sys
import warnings
from pathlib import Path

import numpy as np
import statsmodels.api as sm
from scipy import linalg
from sklearn.linear_model import LinearRegression

import gramfit as gf

sys.path.append(str(Path(__file__).parent.parent / "tests"))
import nist
from oracle import exact_fit


def solutions(case: nist.Certified) -> dict[str, np.ndarray]:
    X, y, intercept = case.X, case.y, case.intercept
    A = np.c_[np.ones(len(y)), X] if intercept else X
    try:
        textbook = linalg.cho_solve(linalg.cho_factor(A.T @ A), A.T @ y)
    except linalg.LinAlgError:
        textbook = np.zeros(A.shape[1])
    q, r = np.linalg.qr(A)
    model = LinearRegression(fit_intercept=intercept).fit(X, y)
    return {
        "Limit": exact_fit(X, y, intercept=intercept).params,
        "gramfit": gf.fit(X, y, intercept=intercept).params,
        "Textbook Cholesky": textbook,
        "Householder QR": linalg.solve_triangular(r, q.T @ y),
        "numpy lstsq": np.linalg.lstsq(A, y)[0],
        "scikit-learn": np.r_[[model.intercept_] * intercept, model.coef_],
        "statsmodels": sm.OLS(y, A).fit().params,
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="holds nist/Norris.dat and the ten others")
    folder = parser.parse_args().folder
    warnings.simplefilter("ignore")
    for index, name in enumerate(nist.LIMITS):
        case = nist.read(folder, name)
        found = solutions(case)
        if index == 0:
            print(f"| Set | {' | '.join(found)} |\n|---|{'--:|' * len(found)}")
        digits = (f"{nist.digits(params, case.params) + 0:.1f}" for params in found.values())
        print(f"| {name} | {' | '.join(digits)} |")


if __name__ == "__main__":
    main()
