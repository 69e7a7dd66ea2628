// Residuals in double-double, and their products with the columns: what a repair needs.
#pragma once

#include "kernels/double_double.hpp"

namespace gramfit::kernels {
namespace {

/// A sum in double-double takes some 8 registers with its operands.
constexpr size_t pairs_at_once = registers / 8;

GRAMFIT_INLINE Pair<Vec> load_terms(const double* x, const double* low, size_t at) {
  return {load(x + at), low ? load(low + at) : Vec{}};
}

/// Rows from i on, in tiles of Runs vectors and then of fewer.
template <size_t Runs = pairs_at_once>
GRAMFIT_INLINE void subtract_rows(const double* x, const double* low, size_t rows,
                                  const Linear& model, Array<double> out, size_t i = 0) {
  for (; i + (Runs - 1) * lanes < rows; i += Runs * lanes) {
    Pair<Vec> rests[Runs];
    GRAMFIT_UNROLL for (size_t r = 0; r < Runs; ++r) rests[r] =
        out.run(i + r * lanes) - splat(Pair<double>{model.intercept, model.intercept_low});
    for (size_t j = 0; j < model.p; ++j) {
      const Pair<Vec> slope = splat(-Pair<double>{model.slopes[j], model.low ? model.low[j] : 0});
      GRAMFIT_UNROLL for (size_t r = 0; r < Runs; ++r) rests[r] =
          madd(slope, load_terms(x, low, j * pitch + i + r * lanes), rests[r]);
    }
    GRAMFIT_UNROLL for (size_t r = 0; r < Runs; ++r)
        out.set_run(i + r * lanes, exact_sum(rests[r].hi, rests[r].lo));
  }
  if constexpr (Runs > 1) subtract_rows<1>(x, low, rows, model, out, i);
}

void subtract(const double* x, const double* low, size_t rows, const Linear& model, double* left) {
  low ? subtract_rows(x, low, rows, model, {left, pitch})
      : subtract_rows(x, nullptr, rows, model, {left, pitch});
}

/// Rows from i on, in tiles of Runs vectors and then of fewer.
template <size_t Runs = 8>
GRAMFIT_INLINE void add_magnitude_rows(const double* x, size_t p, size_t rows,
                                       const double* factors, double* out, size_t i = 0) {
  for (; i + (Runs - 1) * lanes < rows; i += Runs * lanes) {
    Vec sums[Runs];
    GRAMFIT_UNROLL for (size_t r = 0; r < Runs; ++r) sums[r] = load(out + i + r * lanes);
    for (size_t j = 0; j < p; ++j) {
      GRAMFIT_UNROLL for (size_t r = 0; r < Runs; ++r) sums[r] =
          madd(magnitude(load(x + j * pitch + i + r * lanes)), splat(factors[j]), sums[r]);
    }
    GRAMFIT_UNROLL for (size_t r = 0; r < Runs; ++r) store(out + i + r * lanes, sums[r]);
  }
  if constexpr (Runs > 1) add_magnitude_rows<Runs / 2>(x, p, rows, factors, out, i);
}

void add_magnitudes(const double* x, size_t p, size_t rows, const double* factors, double* out) {
  add_magnitude_rows(x, p, rows, factors, out);
}

/// Columns from j on, Count at a time and then fewer.
template <size_t Count = pairs_at_once>
GRAMFIT_INLINE void add_column_products(const double* x, const double* low, size_t p, size_t rows,
                                        const double* u, DoubleDouble* totals, size_t j = 0) {
  for (; j + Count <= p; j += Count) {
    Pair<Vec> products[Count];
    for (size_t i = 0; i < rows; i += lanes) {
      const Vec factor = load(u + i);
      GRAMFIT_UNROLL for (size_t c = 0; c < Count; ++c) {
        const Pair<Vec> value =
            select(factor != 0.0, load_terms(x, low, (j + c) * pitch + i), Pair<Vec>{});
        const Pair<Vec> term = low ? value * factor : exact_product(value.hi, factor);
        const Pair<Vec> added = exact_sum(products[c].hi, term.hi);
        products[c] = {added.hi, products[c].lo + (added.lo + term.lo)};
      }
    }
    GRAMFIT_UNROLL for (size_t c = 0; c < Count; ++c) totals[j + c] =
        totals[j + c] + sum(products[c]);
  }
  if constexpr (Count > 1) add_column_products<1>(x, low, p, rows, u, totals, j);
}

void add_products(const double* x, const double* low, size_t p, size_t rows, const double* u,
                  DoubleDouble* totals) {
  low ? add_column_products(x, low, p, rows, u, totals)
      : add_column_products(x, nullptr, p, rows, u, totals);
}

}  // namespace
}  // namespace gramfit::kernels
