"""Small inputs that several test files share."""

from pathlib import Path

import numpy as np
from scipy import optimize

ROOT = Path(__file__).parent.parent
D = np.array([0.0, 1, 2, 3]), np.array([2.0, 2, 4, 8])


def unaligned(array):
    memory = np.zeros(array.nbytes + 1, np.uint8)[1:].view(array.dtype).reshape(array.shape)
    memory[...] = array
    return memory


LAYOUTS = {
    "C": np.ascontiguousarray,
    "F": np.asfortranarray,
    "every other row": lambda a: np.repeat(a, 2, axis=0)[::2],
    "every other column": lambda a: np.repeat(a, 2, axis=-1)[..., ::2],
    "reversed": lambda a: np.flip(np.flip(a).copy()),
    "unaligned": unaligned,
    "swapped": lambda a: a.astype(a.dtype.newbyteorder()),
    "list": np.ndarray.tolist,
}


def pattern(n):
    """0..n-1, and noise that is orthogonal to it and to a constant."""
    return np.arange(n), np.tile([1.0, -1, -1, 1], n // 4)


def assert_same_fit(a, b, rtol=1e-10):
    for name in ("params", "std_errors", "rss", "r2", "log_likelihood", "nobs", "rank"):
        ours, theirs = getattr(a, name), getattr(b, name)
        np.testing.assert_allclose(ours, theirs, rtol=rtol, atol=rtol / 100, err_msg=name)


def non_negative(A, b):
    """Least squares with slopes of 0 or more. The `nnls` of scipy 1.13 fails on singular input."""
    return optimize.lsq_linear(A, b, (0, np.inf), "bvls", tol=1e-15, max_iter=10_000).x
