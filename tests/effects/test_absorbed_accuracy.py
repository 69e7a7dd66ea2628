"""A fit with absorbed effects is the exact fit with dummies, to 10 digits."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

import gramfit as gf
from oracle import exact_fit
from panels import PATTERNS, dummies

N = 360


def columns(kind, keys, rng):
    """X and y, both of which have effects of their own."""
    effects = np.sin(keys % 1000 + np.arange(keys.shape[1])).sum(axis=1)
    X, noise = rng.normal(size=(len(keys), 3)) + effects[:, None], rng.normal(size=len(keys))
    if kind == "nearly explained":
        X[:, 1] = effects + 1e-7 * X[:, 1]
    elif kind == "nearly dependent":
        X[:, 2] = X[:, 0] + effects + 1e-7 * X[:, 2]
    y = X @ [1, -2, 0] + 3 * effects + noise * (1e-8 if kind == "little noise" else 1)
    if kind == "offsets":
        return X + np.array([1e9, 0, -3e4]), y + 1e7
    if kind == "long integers":
        return (1e3 * X).astype(np.int64) + 2**61, (1e3 * y).astype(np.int64) - 2**60
    if kind == "odd units":
        return X * [1e-80, 1, 1e70], y * 1e-30
    if kind == "a wild row":
        X[7, 0], y[7] = 1e13, y[7] + 1e13
    return X.astype(np.float32 if kind == "float32" else float), y


KINDS = ["easy", "offsets", "float32", "long integers", "odd units", "a wild row"]
KINDS += ["little noise", "nearly explained", "nearly dependent"]


def oracle(X, y, keys, **factors):
    """The dummies are integers, and X keeps its own type."""
    D = dummies(keys)
    return exact_fit(np.c_[D, X].astype(X.dtype), y, intercept=False, **factors), D.shape[1]


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("pattern", PATTERNS)
def test_slopes_errors_and_rank_are_exact(pattern, kind, rng):
    keys = PATTERNS[pattern](N, rng)
    X, y = columns(kind, keys, rng)
    weighted = (KINDS.index(kind) + len(pattern)) % 2
    factors = {"weights": 10 ** rng.uniform(-2, 2, N), "counts": rng.integers(1, 4, N)}
    factors = factors if weighted else {}
    fit = gf.fit(X, y, absorb=keys, **factors)
    # The oracle measures margins about 0, so it is given the columns without their offsets.
    if kind == "long integers":
        X, y = X - 2**61, y + 2**60
    exact, lead = oracle(X, y, keys, **factors)
    assert fit.rank == (~exact.aliased).sum()
    assert fit.rank_is_exact
    scale = np.maximum(np.abs(exact.params), exact.std_errors)[lead:]
    assert np.max(np.abs(fit.params - exact.params[lead:]) / scale) < 1e-10
    assert_allclose(fit.std_errors, exact.std_errors[lead:], 1e-10)
    assert_allclose(fit.rss, exact.rss, 1e-10)


@pytest.mark.parametrize("kind", ["easy", "offsets", "long integers", "little noise"])
@pytest.mark.parametrize("pattern", PATTERNS)
def test_residuals_are_orthogonal_to_every_dummy(pattern, kind, rng):
    keys = PATTERNS[pattern](N, rng)
    (X, y), weights = columns(kind, keys, rng), rng.uniform(0.1, 9, N)
    fit = gf.fit(X, y, absorb=keys, weights=weights)
    residuals = fit.residuals(X, y, absorb=keys)
    assert_allclose(weights @ residuals**2, fit.rss, 1e-10)
    roots = np.sqrt(weights)
    D = dummies(keys) * roots[:, None]
    along = D @ np.linalg.lstsq(D, roots * residuals)[0]
    assert np.linalg.norm(along) < 1e-10 * np.sqrt(fit.rss)


@pytest.mark.parametrize("dtype", ["f8", "f4", "i8"])
@pytest.mark.parametrize("pattern", PATTERNS)
def test_a_column_that_the_effects_explain_is_aliased(pattern, dtype, rng):
    keys = PATTERNS[pattern](N, rng)
    X, y = columns("easy", keys, rng)
    of_levels = dummies(keys) @ rng.normal(size=dummies(keys).shape[1])
    if dtype == "i8":
        X, of_levels = (100 * X).round(), dummies(keys) @ np.arange(dummies(keys).shape[1]) ** 2
    X = X.astype(dtype)
    more = np.c_[X[:, 0], of_levels + 1900, X[:, 1], X[:, 0] - of_levels, X[:, 2]].astype(dtype)
    with pytest.warns(gf.RankWarning, match="'x1', 'x3'.*absorbed effects"):
        fit = gf.fit(more, y, absorb=keys)
    plain = gf.fit(X, y, absorb=keys)
    assert_array_equal(fit.aliased, [False, True, False, True, False])
    assert_allclose(fit.params[::2], plain.params, 1e-10)
    assert fit.rank == plain.rank


@pytest.mark.parametrize("pattern", PATTERNS)
def test_an_exact_fit_is_called_so_and_a_wild_singleton_does_not_make_one(pattern, rng):
    keys = PATTERNS[pattern](N, rng)
    X, y = columns("easy", keys, rng)
    noise_free = X @ [0.3, -2, 1] + dummies(keys) @ rng.normal(size=dummies(keys).shape[1])
    fit = gf.fit(X, noise_free, absorb=keys)
    assert fit.rss == 0
    whole = (10 * X).astype(int)
    assert gf.fit(whole, whole @ [3, 0, 1] + keys[:, -1] % 3, absorb=keys, weights=y**2).rss == 0
    assert_allclose(fit.params, [0.3, -2, 1], 1e-12)
    keys[0, 0] = 10**6
    tame = gf.fit(X, y, absorb=keys)
    y[0] = 1e20
    wild = gf.fit(X, y, absorb=keys)
    assert_allclose([*wild.params, wild.rss], [*tame.params, tame.rss], 1e-10)
    y[0] = 1e30
    with pytest.raises(gf.ConvergenceError, match="1e22 times the noise"):
        gf.fit(X, y, absorb=keys)


@pytest.mark.parametrize("light", [1e-5, 1e-8, 1e-11])
def test_parts_that_only_a_light_row_connects(light, rng):
    keys = np.c_[np.arange(N) // 4, np.arange(N) // 180 * 10 + rng.integers(10, size=N)]
    keys[0, 1], weights = 15, np.r_[light, np.ones(N - 1)]
    X, y = columns("easy", keys, rng)
    fit = gf.fit(X, y, absorb=keys, weights=weights)
    assert fit.rank == 3 + 90 + 20 - 1
    assert abs(fit.residuals(X, y, absorb=keys)[0]) < 1e-10


def large_panel(pattern, rng):
    n = 120_000
    worker = np.arange(n) // 6
    if pattern == "near moves":
        steps = rng.choice([-2, -1, 1, 2], (n // 6, 6)) * (rng.random((n // 6, 6)) < 0.15)
        firm = ((rng.integers(1500, size=(n // 6, 1)) + steps.cumsum(axis=1)) % 1500).ravel()
    elif pattern == "hubs":
        firm = np.where(rng.random(n) < 0.2, rng.zipf(1.3, n), rng.zipf(1.3, n // 6)[worker]) % 5000
    elif pattern == "a long chain":
        firm = (np.arange(n) + 3) // 6
    else:
        firm = rng.integers(1500, size=n)
    third = rng.integers(1200 if pattern == "three large" else 7, size=n)
    keys = np.c_[worker, firm, third]
    return keys[rng.permutation(n)] if pattern == "hubs" else keys


@pytest.mark.parametrize("pattern", ["afresh", "near moves", "hubs", "a long chain", "three large"])
def test_large_panels_give_the_slopes_that_were_built_in(pattern, rng):
    """Rows come in pairs with the same keys and X, and opposite noise. So the answer is known."""
    keys = np.repeat(large_panel(pattern, rng), 2, axis=0)
    n = len(keys)
    effects = sum(rng.integers(-999, 999, column.max() + 1)[column] for column in keys.T)
    X = np.repeat(rng.integers(-99, 99, (n // 2, 2)), 2, axis=0) + effects[:, None] * [1, 0]
    noise = np.repeat(rng.integers(500, size=n // 2), 2) * (-1) ** np.arange(n)
    y = X @ [3, -5] + 2 * effects + noise
    fits = [gf.fit(X / 8, y / 8, absorb=keys, threads=threads) for threads in (1, 2, 5)]
    assert_allclose([*fits[0].params, fits[0].rss], [3, -5, noise @ noise / 64], 1e-11)
    error = fits[0].residuals(X / 8, y / 8, absorb=keys) - noise / 8
    assert np.linalg.norm(error) < 1e-10 * np.linalg.norm(noise / 8)
    assert len({fit._core.to_bytes() for fit in fits}) == 1


def test_the_rank_of_random_designs_is_that_of_their_dummies(rng):
    for _ in range(300):
        n, sizes = rng.integers(5, 90), rng.integers(1, 25, rng.integers(2, 6))
        keys = rng.integers(sizes, size=(n, len(sizes)))
        if rng.random() < 0.3:
            keys[:, -1] = (keys[:, 0] + keys[:, 1]) // rng.integers(1, 3)
        weights = (rng.random(n) < 0.9) | (np.arange(n) == 0)
        D = dummies(keys)
        fit = gf.fit(np.empty((n, 0)), rng.normal(size=n), absorb=keys, weights=weights)
        assert fit.rank == np.linalg.matrix_rank(D[weights] * 1.0)
        # A new row is predicted just if it lies in the span of the fitted ones.
        new = np.column_stack([rng.permutation(column) for column in keys.T])
        rows = dummies(np.r_[keys, new])[n:] * 1.0
        spanned = np.abs(rows - rows @ np.linalg.pinv(D[weights]) @ D[weights]).max(axis=1) < 1e-8
        predicted = fit.predict(np.empty((n, 0)), absorb=new, unseen="nan")
        assert_array_equal(np.isfinite(predicted), spanned)


def test_the_rank_of_three_large_factors_is_bounded_from_above(rng):
    a, b = rng.integers(1010, size=(2, 9000))
    x, y = rng.normal(size=(2, 9000))
    for third, exact in [(rng.integers(1005, size=9000), False), (a, True)]:
        keys = np.c_[a, b, third]
        fit = gf.fit(x, y, absorb=keys)
        with pytest.warns(gf.RankWarning):
            written = gf.fit(sparse.csr_array(np.c_[dummies(keys), x]), y, intercept=False)
        assert fit.rank_is_exact == exact == ("lower bound" not in fit.summary())
        assert written.rank <= fit.rank <= written.rank + 2 * (not exact)
        assert_allclose([fit.params[0], fit.rss], [written.params[-1], written.rss], 1e-10)


def test_a_bound_on_the_rank_leaves_residuals_a_degree_of_freedom(rng):
    block, a, b, c = np.indices((300, 2, 2, 2)).reshape(4, -1)
    keys = 4 * block[:, None] + np.c_[2 * a + b, 2 * a + c, 2 * b + c]
    fit = gf.fit(*rng.normal(size=(2, 2400)), absorb=keys)
    assert 1 <= fit.df_resid <= 299
    assert np.isfinite(fit.std_errors).all()


@pytest.mark.parametrize("levels", [1, 2])
def test_a_wild_row_among_a_few_does_not_make_a_fit_exact(levels, rng):
    for _ in range(50):
        x, y, keys = 3e6 + rng.normal(size=8), rng.normal(size=8), np.arange(8)[:, None] % levels
        x[0], y[0] = 3e20, -6e17
        assert_allclose(gf.fit(x, y, absorb=keys).rss, oracle(x, y, keys)[0].rss, 1e-10)


def test_float32_that_the_effects_explain_is_always_aliased(rng):
    for _ in range(300):
        keys = rng.integers(4, size=(60, 2))
        x = (dummies(keys) @ rng.normal(size=8)).astype("f4")
        with pytest.warns(gf.RankWarning):
            gf.fit(x, rng.normal(size=60), absorb=keys)


@pytest.mark.parametrize("factors", [2, 3])
def test_a_tangle_of_levels_beside_a_lattice(factors, rng):
    """The tangle fills a Cholesky factor in, and the lattice is slow to converge without one."""
    side = 70
    cells = np.arange(side * side).reshape(side, side)
    links = np.r_[
        np.c_[cells[1:].ravel(), cells[:-1].ravel()],
        np.c_[cells[:, 1:].ravel(), cells[:, :-1].ravel()],
        cells.size - 1 + rng.integers(0, 2000, (5000, 2)),
    ]
    keys = np.c_[np.repeat(np.arange(len(links)), 2), links.ravel()]
    keys = np.c_[keys, rng.integers(0, 150, len(keys))][:, :factors].repeat(2, axis=0)
    # Each row is there twice, so what changes sign between the two is orthogonal to every dummy.
    x, noise = np.kron(rng.normal(size=(2, len(keys) // 2)), [1, -1])
    effects = np.sin(keys).sum(axis=1), np.cos(keys / 50).sum(axis=1)
    fit = gf.fit(x + effects[0], 2 * x + noise + 9 * effects[1], absorb=keys)
    slope = x @ noise / (x @ x)
    assert_allclose(fit.coef, 2 + slope, 1e-13)
    residuals = fit.residuals(x + effects[0], 2 * x + noise + 9 * effects[1], absorb=keys)
    assert_allclose(residuals, noise - slope * x, 0, 1e-10)
