"""Cross-validation and selection."""

import numpy as np
from matplotlib import pyplot

import gramfit as gf
from sweep import results
from sweep.calls.moments import moments_of
from sweep.design import swept
from sweep.expected import LeastSquares
from sweep.results import same


def held_out(problem, keys, **model):
    """The weighted squares of each fold's residuals, and its weight."""
    squares, weights = [], []
    for key in np.unique(keys[problem.present]):
        e, rows = LeastSquares(problem, keys != key, **model), problem.present & (keys == key)
        weights.append(own := (problem.w * problem.c)[rows])
        squares.append(own @ (problem.Y[rows] - e.design[rows] @ e.params) ** 2)
    return np.array(squares), np.array([own.sum() for own in weights])


@swept(
    folds=(3, "keys", "loo"), alpha=(0.0, 40.0, (0, 5, 1e4)), block=(8, 64, 256, 1024), parts=(2,)
)
def cross_validate(problem):
    keys = problem.rng.permutation(problem.n) % 3 * 7 - 7
    folds = keys if problem.folds == "keys" else problem.folds
    found = problem.fit(gf.cross_validate, folds=folds, alpha=problem.alpha, rng=3)
    means, folded = [], []
    for alpha in np.ravel(problem.alpha):
        if problem.folds == "loo":
            e = LeastSquares(problem, alpha=alpha)
            squares = (e.residuals / (1 - e.leverage[:, None])) ** 2
            means.append(np.average(squares, 0, e.v))
            folded.append(e.spread(squares))
        else:
            squares, weights = held_out(
                problem, found.folds if problem.folds == 3 else keys, alpha=alpha
            )
            means.append(squares.sum(axis=0) / weights.sum())
            folded.append(squares / weights[:, None])
    one = 0 if np.isscalar(problem.alpha) else slice(None)
    same(found.mse, problem.shaped(np.array(means)[one]), "mse")
    same(found.fold_mse, problem.shaped(np.stack(folded, axis=1)[:, one]), "fold_mse")
    assert found.best_alpha == np.ravel(problem.alpha)[np.sum(means, axis=1).argmin()]
    same([found.nobs, found.dropped], [problem.c @ problem.present, problem.dropped.sum()], "nobs")
    assert found.unseen == 0
    if problem.width == 1 and problem.single:
        figure = found.plot()
        same(figure.axes[0].lines[0].get_ydata(), np.ravel(found.mse), "the plot")
        pyplot.close(figure)


@swept(
    by=("bic", "aic", "cv"),
    method=("stepwise", "best"),
    of_moments=(False, True),
    never=[{"by": "cv", "of_moments": True}],
    block=(8, 64, 256),
    parts=(2,),
    widest=130,
)
def select_columns(problem):
    p, keys = problem.width, problem.rng.permutation(problem.n) % 3
    keep = list(range(1 if problem.method == "stepwise" else max(p - 6, 1)))
    options = {"by": problem.by, "method": problem.method, "keep": keep}
    if problem.of_moments:
        found = moments_of(problem).select_columns(
            **options, intercept=problem.intercept, threads=problem.threads
        )
    else:
        found = problem.fit(
            gf.select_columns,
            **options,
            **({"folds": keys, "rng": 1} if problem.by == "cv" else {}),
        )
    columns = [int(str(column).lstrip("x")) for column in found.columns]

    def score(own):
        if problem.by != "cv":
            return getattr(LeastSquares(problem, columns=sorted(own)), problem.by).sum()
        squares, weights = held_out(problem, keys, columns=sorted(own))
        return squares.sum() / weights.sum()

    _, _, last = found.path[-1]
    same(last, score(columns), "the score")
    assert set(keep) <= set(columns)
    for j in problem.rng.permutation(np.arange(len(keep), p))[:2]:
        assert score({*columns} ^ {j}) >= last - 1e-8 * abs(last)
    names = ("intercept",) * problem.intercept + tuple(f"x{j}" for j in columns)
    results.check_fit(found.fit, LeastSquares(problem, columns=columns), problem, names)
    step = found.path[0]
    same(step.score, score(keep), f"{step.action} {step.term}")
