"""Seeded problems that go wrong in the ways that real data does."""

import warnings

import numpy as np

import gramfit as gf

SHAPES = (
    "gaussian",
    "spiky",
    "sorted",
    "drifting",
    "early outliers",
    "periodic",
    "dummies",
    "skewed",
)


def make_problem(seed, shape, log_margin, log_noise, rows=None, columns=None):
    """Returns X, y and the options of the fit.

    One column is 10**log_margin from dependent, and the noise is 10**log_noise of the signal.
    """
    rng = np.random.default_rng(seed)
    p = columns or int(rng.integers(1, 7))
    n = rows or int(rng.choice([30, 300, 1100, 2500]))
    Z = _columns(rng, shape, n, p + 1)
    X, noise = Z[:, :p], Z[:, p] if rng.random() < 0.5 else rng.normal(size=n)
    if p > 1:
        j = rng.integers(1, p)
        X[:, j] = X[:, :j] @ rng.normal(size=j) + 10**log_margin * X[:, j]
    slopes = rng.normal(size=p) * (rng.random(p) < 0.7)
    slopes[0] += not slopes.any()
    signal = X @ slopes
    y = signal + 10**log_noise * signal.std() * noise / (noise.std() or 1)

    options = {"intercept": bool(rng.random() < 0.85)}
    if rng.random() < 0.35:
        size = np.abs(X[:, 0]) + 1e-4
        options["weights"] = [size**-2, size**2, np.exp(8 * rng.normal(size=n)), rng.random(n)][
            rng.integers(4)
        ]
    if rng.random() < 0.2:
        options["counts"] = rng.integers(0, 4, n) + 0.5 * (rng.random() < 0.5)
    if options["intercept"] and rng.random() < 0.6:
        offsets = (
            rng.normal(size=p)
            * 10 ** rng.uniform(-1, 9 + log_margin / 2, p)
            * (rng.random(p) < 0.7)
        )
        X = X + offsets
        y = y + (offsets @ slopes if rng.random() < 0.5 else 10 ** rng.uniform(0, 4))
    X = X * 10 ** rng.uniform(-8, 8, p)
    return np.asarray(X, order=rng.choice(["C", "F"])), y * 10 ** rng.uniform(-5, 5), options


def either_side_of_the_switch(seed, shape, rows=2500, columns=None):
    """The hardest problem along a line that takes the plain pass, and the easiest that does not."""
    direction = np.random.default_rng([seed, 2]).choice([0, 0.3, 1, 1], 2) + 0.01
    ends, bounds = {}, {False: 0.0, True: 8.0}
    for _ in range(9):
        middle = sum(bounds.values()) / 2
        X, y, options = make_problem(seed, shape, *(-middle * direction), rows, columns)
        with warnings.catch_warnings(action="ignore"):
            extended = gf.fit(X, y, **options).extended
        ends[extended], bounds[extended] = (X, y, options), middle
    return list(ends.values())


def near_the_threshold(seed, dtype):
    """One column is within a few powers of ten of being aliased, on either side."""
    rng = np.random.default_rng([seed, 3])
    p, n = int(rng.choice([2, 3, 5, 9, 20])), int(rng.choice([60, 300, 1100]))
    j, options = rng.integers(1, p), {"intercept": bool(rng.random() < 0.7)}
    if rng.random() < 0.3:
        options["weights"] = np.exp(rng.normal(size=n))
    if dtype[0] == "f":
        X = rng.normal(size=(n, p)) + rng.normal(size=p) * 10 ** rng.uniform(-1, 3, p)
        combination = X[:, :j] @ rng.normal(size=j)
        distance = np.finfo(dtype).eps * np.abs(combination).max() * 10 ** rng.uniform(-3, 4)
        X[:, j] = combination + distance * rng.normal(size=n)
        X = (X * 10 ** rng.uniform(-8, 8, p)).astype(dtype)
    else:
        # Integers are exact, so only their spread counts, however far they are from 0.
        X = (rng.normal(size=(n, p)) * 10 ** rng.uniform(10, 15)).astype(np.int64)
        X[:, j] = X[:, :j] @ rng.integers(-1, 2, j) + X[:, 0] + rng.integers(-2, 3, n)
        if options["intercept"]:
            X += rng.integers(2**61, 2**62, p)
        X = (X + 2**60 * (dtype == "u8")).astype(dtype)
    return X, rng.normal(size=n), options


FLAWS = ("weak", "aliased", "chain", "powers", "levels", "constant", "integers", "wild", "none")


def flawed_problem(seed, flaw, columns=None):
    """Many sound columns and a few flawed ones, at any place. y has any noise, or none."""
    rng = np.random.default_rng([seed, 4])
    p = columns or int(rng.integers(64, 100))
    n = int(p * rng.choice([2, 5, 12]))
    X = _columns(rng, rng.choice(["gaussian", "dummies", "skewed", "sorted"]), n, p)
    a, b, c, d = rng.choice(p, 4, replace=False)
    small = 10 ** rng.uniform(-13, -1.5, 3)
    if flaw == "weak":
        X[:, a] = X @ (rng.normal(size=p) * (np.arange(p) != a)) + small[0] * X[:, a]
        X[:, b] = X[:, c] + small[1] * X[:, b]
    elif flaw == "aliased":
        X[:, a], X[:, b] = X[:, c] - 0.3 * X[:, d], X[:, c]
    elif flaw == "chain":
        X[:, a] = X[:, c] + small[0] * X[:, d]
        X[:, b] = X[:, a] + small[1] * X[:, b]
    elif flaw == "powers":
        X[:, [a, b, c, d]] = (rng.random(n) + 10 ** rng.uniform(-1, 2))[:, None] ** np.arange(1, 5)
    elif flaw == "levels":
        X[:, [a, b, c, d]] = rng.integers(0, 4, n)[:, None] == np.arange(4)
    elif flaw == "constant":
        X[:, a], X[:, b], X[:, c] = 0, 0.1, 7 + small[0] * X[:, c]
    elif flaw == "integers":
        X = np.round(X * 10 ** rng.uniform(1, 11))
        X[:, a] = X[:, b] - X[:, c] + rng.integers(0, 2) * rng.integers(0, 2, n)
    elif flaw == "wild":
        X[0, a] = 10 ** rng.uniform(3, 25)
    options = {"intercept": bool(rng.random() < 0.8)}
    if options["intercept"] and flaw != "levels" and rng.random() < 0.5:
        X += np.round(10 ** rng.uniform(0, 4, p) * (rng.random(p) < 0.3))
    signal = X @ (rng.normal(size=p) * (rng.random(p) < 0.7))
    y = signal + np.median(np.abs(signal)) * 10 ** rng.uniform(-12, 0) * rng.normal(size=n)
    if rng.random() < 0.3:
        options["weights"] = np.exp(rng.normal(size=n)) * (rng.random(n) < 0.95)
    X = X.astype(np.int64) if flaw == "integers" else X * 2.0 ** rng.integers(-20, 20, p)
    return np.asarray(X, order=rng.choice(["C", "F"])), y, options


def _columns(rng, shape, n, p):
    Z = rng.normal(size=(n, p))
    if shape == "spiky":
        Z *= 10 ** (rng.uniform(2, 6, p) * (rng.random((n, p)) < 3 / n))
    elif shape == "sorted":
        Z = Z[np.argsort(Z[:, 0])]
    elif shape == "drifting":
        Z = Z.cumsum(axis=0)
    elif shape == "early outliers":
        Z[:2] *= 10 ** rng.uniform(1, 5)
    elif shape == "periodic":  # Every lane of a vector then adds the same number again and again.
        Z = Z[np.arange(n) % (8 * (p // 8 + 1))]
    elif shape == "dummies":
        Z = (rng.uniform(-1, 1, p) < Z) * rng.normal(size=p)
    elif shape == "skewed":
        Z = np.exp(Z)
    return Z
