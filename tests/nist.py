"""NIST's Statistical Reference Datasets for linear least squares."""

import re
from dataclasses import dataclass

import numpy as np

LIMITS = {
    "Norris": 14.1,
    "Pontius": 13.5,
    "NoInt1": 14.7,
    "NoInt2": 15,
    "Filip": 7.6,
    "Longley": 14.6,
    "Wampler1": 15,
    "Wampler2": 13.2,
    "Wampler3": 15,
    "Wampler4": 15,
    "Wampler5": 15,
}
"""Digits of the certified coefficients that the exact fit of the data in float64 has."""


@dataclass
class Certified:
    X: np.ndarray
    y: np.ndarray
    intercept: bool
    params: np.ndarray
    std_errors: np.ndarray
    residual_std: float
    r2: float


def read(folder, name):
    text = (folder / "nist" / f"{name}.dat").read_text()
    rows = re.findall(r"^\s*B(\d+)\s+(\S+)\s+(\S+)\s*$", text, re.MULTILINE)
    numbers, params, errors = np.array(rows, float).T
    table = np.loadtxt(text.splitlines()[60:])
    X = table[:, 1:]
    if X.shape[1] == 1:
        X = np.column_stack([X[:, 0] ** int(k) for k in numbers if k])
    deviation = float(re.search(r"Standard Deviation +([-.\dE+]+)", text)[1])
    r2 = float(re.search(r"R-Squared +(\S+)", text)[1])
    return Certified(X, table[:, 0], bool(numbers[0] == 0), params, errors, deviation, r2)


def digits(values, certified):
    """Of the worst value; absolute where the certified one is 0."""
    error = np.abs(np.subtract(values, certified)) / np.where(certified == 0, 1, np.abs(certified))
    return float(np.clip(-np.log10(max(np.max(error), 1e-15)), 0, 15))
