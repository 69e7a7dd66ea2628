"""Least squares far beyond float64's precision, and how far a fit is from the accuracy promise.

The cross products are exact integers. The columns are then made orthogonal, left to right, in
fixed point, with so many bits that every result is the exact one, rounded to float64.
"""

from dataclasses import dataclass

import numpy as np
from flint import fmpz_mat

SPARE_BITS = 256
"""Beyond the length of the cross products. A kept column can cost at most some 100 of them."""
ROUNDING = {"float64": 1e-14, "float32": 3e-8}
"""Of the input, in the rule for aliasing. Integers and booleans have none."""
LEAST_ROUNDING = 1e-14
DOUBT = 1.25
"""A residual within this factor of the threshold for aliasing may be ruled either way."""


def _integers(values):
    """Integers m and one exponent e with values == m * 2**e."""
    values = np.asarray(values)
    if values.dtype.kind in "iub":
        return np.array([int(value) for value in values.tolist()], object), 0
    mantissas, exponents = np.frexp(values.astype(np.float64))
    lowest = int(exponents.min())
    whole = np.ldexp(mantissas, 53).astype(np.int64).astype(object)
    return whole << (exponents - lowest).astype(object), lowest - 53


def _product(a, b):
    entries = (fmpz_mat(a.tolist()) * fmpz_mat(b.tolist())).entries()
    return np.array(list(map(int, entries)), object).reshape(len(a), -1)


class _Basis:
    """Column j less its fit on the kept columns before it, for each j.

    Column j is measured in units of 2**exponents[j], in which its norm is near 1.
    """

    def __init__(self, columns, factors, rounding, lead):
        values, exponents = zip(*map(_integers, columns), strict=True)
        values = np.column_stack(values)
        weighted, weight_exponent = values.T, 0
        for whole, exponent in map(_integers, factors):
            weighted, weight_exponent = weighted * whole, weight_exponent + exponent
        gram = _product(weighted, values) << weight_exponent % 2
        halves = np.array([square.bit_length() // 2 for square in gram.diagonal()], object)
        self.exponents = (halves + exponents + weight_exponent // 2).astype(int)
        self.bits = 2 * max(halves) + SPARE_BITS
        self.one, self.lead, size = 1 << self.bits, lead, len(columns)
        # Column j of these holds residual j's products with the columns, and its coefficients.
        self.products = gram << (self.bits - halves - halves[:, None])
        self.coefficients = np.eye(size, dtype=object) * self.one

        squares = gram.diagonal() << (self.bits - 2 * halves)
        self.norms = uncentred = self._roots(squares)
        if lead:
            self.means = self.real(self.products[0] * self.one // self.products[0, 0])
            self.norms = self._roots(squares - self.products[0] ** 2 // self.products[0, 0])
        self.slack = np.maximum(np.multiply(rounding, uncentred), LEAST_ROUNDING * self.norms)
        self.kept = np.ones(size, bool)
        self.residuals, self.margins, self.clearances = np.zeros((3, size))
        self._orthogonalise(0, size)

    def real(self, fixed):
        return (fixed / self.one).astype(float)

    def _roots(self, squares):
        return np.sqrt(np.maximum(self.real(squares), 0))

    def _orthogonalise(self, first, end):
        if end - first == 1:
            return self._judge(first)
        middle = (first + end) // 2
        self._orthogonalise(first, middle)
        kept = first + np.flatnonzero(self.kept[first:middle])
        if len(kept):
            shares = self.products[middle:end, kept] * self.one // self.products[kept, kept]
            for part in (self.coefficients[:middle], self.products[middle:]):
                part[:, middle:end] -= _product(part[:, kept], shares.T) >> self.bits
        return self._orthogonalise(middle, end)

    def _judge(self, j):
        """The margin and the rule for aliasing, as docs/accuracy.md gives them."""
        sizes = np.abs(self.real(self.coefficients[:, j]))
        self.residuals[j] = residual = self._roots(self.products[j, j : j + 1])[0]
        if j < self.lead:
            self.clearances[j] = np.inf
        elif self.norms[j] > 0:
            self.margins[j] = residual / (sizes @ self.norms)
            self.clearances[j] = residual / (sizes @ self.slack)
        self.kept[j] = self.clearances[j] > 1


@dataclass
class Exact:
    params: np.ndarray
    std_errors: np.ndarray
    rss: float
    aliased: np.ndarray
    doubtful: bool
    """Whether some column is so near the threshold that either verdict would be right."""
    margin: float
    """The smallest of any column that is kept."""
    y_margin: float
    noise_free_scale: np.ndarray

    def error(self, params, std_errors, rss, rows_at_hand=False):
        """The largest error, in the units in which the promise allows 1e-10."""
        kept = ~self.aliased
        gaps = np.abs(params - self.params)[kept]
        if self.y_margin < 1e-9 and not (rows_at_hand and rss > 0):
            return np.max(gaps / self.noise_free_scale[kept], initial=0)
        scale = np.maximum(np.abs(self.params), self.std_errors)[kept]
        relative = np.abs(np.r_[std_errors[kept] / self.std_errors[kept], rss / self.rss] - 1)
        return np.max(np.r_[gaps / scale, relative])

    def error_of(self, fit, rows_at_hand=False):
        """Infinite if the fit differs in which columns are aliased."""
        if not np.array_equal(fit.aliased, self.aliased):
            return np.inf
        return self.error(fit.params, fit.std_errors, fit.rss, rows_at_hand)

    @property
    def allowed_error(self):
        """1e-10 where the margins hold. Below them the promise is "about" 1e-29 / margin²."""
        return 1e-10 if self.margin >= 1e-9 else max(1e-10, 1e-28 / self.margin**2)


def exact_fit(X, y, weights=None, counts=None, intercept=True):
    """Integers of any size are taken exactly. An aliased column has coefficient 0 and error NaN."""
    X, lead = np.asarray(X).reshape(len(y), -1), int(intercept)
    columns = [np.ones(len(y), int)] * lead + [*X.T, np.asarray(y)]
    rounding = [ROUNDING.get(column.dtype.name, 0) for column in columns]
    basis = _Basis(columns, [v for v in (weights, counts) if v is not None], rounding, lead)

    kept, residual = basis.kept[:-1], basis.residuals[-1]
    coefficients = basis.real(basis.coefficients[:-1])
    params = -coefficients[:, -1]
    present = np.ones(len(y)) if weights is None else np.asarray(weights) > 0
    freedom = float(np.sum(present * (1 if counts is None else counts))) - kept.sum()
    spreads = np.linalg.norm(coefficients[:, :-1][:, kept] / basis.residuals[:-1][kept], axis=1)
    errors = np.where(kept, spreads * residual / np.sqrt(freedom) if freedom > 0 else 0, np.nan)
    scale = np.maximum(
        np.abs(params), basis.norms[-1] / np.where(basis.norms > 0, basis.norms, 1)[:-1]
    )
    if intercept:
        scale[0] = np.abs(basis.means[-1]) + np.abs(params[1:] * basis.means[1:-1]).sum()

    units, clearances = basis.exponents[-1] - basis.exponents[:-1], basis.clearances[:-1]
    return Exact(
        params=np.ldexp(params, units),
        std_errors=np.ldexp(errors, units),
        rss=float(
            np.ldexp(basis.real(basis.products[-1, -1:]).clip(0), 2 * basis.exponents[-1])[0]
        ),
        aliased=~kept,
        doubtful=bool(np.any((clearances > 1 / DOUBT) & (clearances < DOUBT))),
        margin=basis.margins[lead:-1][kept[lead:]].min(initial=1),
        y_margin=basis.margins[-1],
        noise_free_scale=np.ldexp(scale, units),
    )
