"""Groups, stacks and windows."""

import numpy as np

import gramfit as gf
from sweep import results
from sweep.design import SHARED, swept
from sweep.expected import LeastSquares
from sweep.problems import FRAMES
from sweep.results import same

# Nine parts fill the lanes of any vector and start another.
PARTS = {"parts": (1, 3, 9), "block": (8, 64, 256, 1024)}


def some(count, rng):
    """The first, the last, and one between."""
    return sorted({0, int(rng.integers(count)), count - 1})


def check_predictions(found, expected, numbers, problem):
    for number, e in expected.items():
        rows = numbers == number
        same(found[rows], problem.shaped(e.design[rows] @ e.params), "predict")


@swept(order=("sorted", "shuffled"), keys=("integers", "text"), **PARTS)
def fit_groups(problem):
    numbers = np.arange(problem.n) * problem.parts // problem.n
    if problem.order == "shuffled":
        problem.rng.shuffle(numbers)
    keys = np.arange(problem.parts) * 1000 - 5
    keys = keys if problem.keys == "integers" else np.array(list("abcdefghi"))[: problem.parts]
    X, _ = problem.rows()
    fits = problem.fit(gf.fit_groups, groups=keys[numbers])
    expected = {g: LeastSquares(problem, numbers == g) for g in some(len(fits), problem.rng)}
    results.check_fits(fits, expected, problem)
    check_predictions(fits.predict(X, groups=keys[numbers]), expected, numbers, problem)
    same(fits.at(keys[-1]).rss, fits.rss[-1], "at")
    frame = fits.to_frame(key="group", library="polars")
    assert frame["group"].to_list() == fits.keys.tolist() == keys.tolist()
    column = f"coef_{problem.terms[-1]}" if problem.single else frame.columns[3]
    values = fits.params[:, -1] if problem.single else fits.params[:, 0, 0]
    same(frame[column].to_numpy(), values, "to_frame")


@swept(layout=[name for name in SHARED["layout"] if name not in FRAMES], **PARTS)
def fit_many(problem):
    rows = np.arange(problem.n - problem.n % problem.parts).reshape(problem.parts, -1)
    numbers = np.arange(problem.n) // rows.shape[1]
    problem.dropped[rows.size :] = False
    X, y = problem.data(rows)
    fits = gf.fit_many(X, y, **problem.options(rows))
    expected = {g: LeastSquares(problem, numbers == g) for g in some(len(rows), problem.rng)}
    results.check_fits(fits, expected, problem)
    predictions = fits.predict(X)
    for number, e in expected.items():
        same(predictions[number], problem.shaped(e.design[rows[number]] @ e.params), "predict")


@swept(
    parts=(1, 2),
    block=(8, 64, 256),
    window=(False, True),
    min_rows=(False, True),
    half_life=(False, True),
    keep_cov=(False, True),
    timed=(False, True),
)
def fit_rolling(problem):
    p, n, rng = problem.width, problem.n, problem.rng
    keys = rng.permutation(n) % problem.parts
    length = n // problem.parts
    # Each row is solved once its window has elapsed, so a wide problem gets one of nearly all rows.
    wide = p > 50
    least = length - 8 if wide else 2 * p + 10
    window = int(rng.integers(least + 6, length + 1)) if problem.window or wide else None
    min_rows = least if problem.min_rows and not wide else None
    keep_cov = problem.keep_cov and not wide  # Which would be gigabytes.
    half_life = 3.0 * length if problem.half_life else None
    places = np.empty(n, int)
    places[np.argsort(keys, kind="stable")] = np.arange(n) - np.searchsorted(*[np.sort(keys)] * 2)
    # After the first window, stamps come in tied pairs.
    times = np.where(problem.timed & (places > (window or 9)), places // 2 * 2, places)
    X, _ = problem.rows()
    fits = problem.fit(
        gf.fit_rolling,
        window=window,
        min_rows=min_rows,
        half_life=half_life,
        times=times if problem.timed else None,
        groups=keys if problem.parts > 1 else None,
        keep_cov=keep_cov,
    )
    ages = times[:, None] - times
    inside = (keys[:, None] == keys) & (places[:, None] >= places) & (ages < (window or n))
    usable = (inside & problem.present).sum(axis=1)
    made = (usable > p + problem.intercept) & (places + 1 >= (window or 0))
    same(fits.rank > 0, usable >= min_rows if min_rows else made, "which fits are made")

    # The first windows are too nearly singular for the reference.
    sound = np.flatnonzero((fits.rank > 0) & (usable >= least))
    expected = {
        i: LeastSquares(problem, inside[i], fade=0.5 ** (ages[i] / (half_life or np.inf)))
        for i in sound[some(len(sound), rng)[-1 if wide else 0 :]]
    }
    results.check_fits(fits, expected, problem, keep_cov)
    check_predictions(fits.predict(X), expected, np.arange(n), problem)
    before = [
        np.flatnonzero((keys == key) & (places == place - 1)).sum() or -1
        for key, place in zip(keys, places, strict=True)
    ]
    lagged = {i: e for i, e in expected.items() if i in before}
    check_predictions(fits.predict(X, lag=1), lagged, np.array(before), problem)


@swept(targets=(1, 2, 9), block=(8, 64, 256, 1024), dtype=("f8", "f4", "i4"))
def fit_targets(problem):
    complete = ~np.isnan(problem.X.sum(axis=1) + problem.w) & ~problem.absent
    problem.Y[problem.rng.random(problem.Y.shape) < 0.05] = np.nan
    fits, X = problem.fit(gf.fit_targets), problem.rows()[0]
    Y, predictions = problem.Y, fits.predict(X)
    for t in some(len(fits), problem.rng):
        problem.Y, problem.single, problem.present = Y[:, [t]], True, complete & ~np.isnan(Y[:, t])
        problem.dropped = ~problem.present & ~problem.absent
        results.check_fit(fits.at(fits.keys[t]), e := LeastSquares(problem), problem)
        same(predictions[:, t], (e.design @ e.params)[:, 0], "predict")
