// Arithmetic that gives a result for each row of a loaded block.
#pragma once

#include "kernels/product.hpp"

namespace gramfit::kernels {
namespace {

/// The terms of a prediction may be far larger than their sum, as on timestamps, so each row is
/// summed from an anchor of four times their magnitudes and keeps its rounding errors.
template <size_t Runs, bool Low>
GRAMFIT_INLINE void combine_runs(const double* x, size_t p, Pair<double> constant,
                                 const double* slopes, const double* low, const double* y,
                                 double* out, Ahead ahead, size_t row) {
  // Each visit to a column prefetches half of a run, so that the requests do not come in a burst.
  const auto prefetch = [&](size_t run, size_t half) __attribute__((always_inline)) {
    constexpr size_t lines = Runs * lanes / line;
    if (run >= ahead.count) return;
    for (size_t l = half * (lines / 2); l < (half == 0 ? lines / 2 : lines); ++l) {
      __builtin_prefetch(ahead.strips[run] + (row + l * line) * sizeof(double));
    }
  };
  Vec anchors[Runs], sums[Runs], errors[Runs];
  GRAMFIT_UNROLL for (size_t r = 0; r < Runs; ++r) anchors[r] = splat(magnitude(constant.hi));
  for (size_t j = 0; j < p; ++j) {
    prefetch(j, 0);
    GRAMFIT_UNROLL for (size_t r = 0; r < Runs; ++r) {
      const Vec size = magnitude(load(x + j * pitch + r * lanes));
      anchors[r] = madd(size, splat(magnitude(slopes[j])), anchors[r]);
    }
  }
  GRAMFIT_UNROLL for (size_t r = 0; r < Runs; ++r) {
    anchors[r] *= 4.0;
    const Pair<Vec> start = ordered_sum(anchors[r], splat(constant.hi));
    sums[r] = start.hi;
    errors[r] = start.lo + constant.lo;
  }
  for (size_t j = 0; j < p; ++j) {
    prefetch(j, 1);
    GRAMFIT_UNROLL for (size_t r = 0; r < Runs; ++r) {
      const Vec value = load(x + j * pitch + r * lanes);
      add_anchored(sums[r], errors[r], value, splat(slopes[j]));
      if constexpr (Low) errors[r] = madd(value, splat(low[j]), errors[r]);
    }
  }
  for (size_t run = p; run < ahead.count; ++run) {
    prefetch(run, 0);
    prefetch(run, 1);
  }
  GRAMFIT_UNROLL for (size_t r = 0; r < Runs; ++r) {
    const Vec fitted = sums[r] - anchors[r];
    Vec result = y ? (load(y + r * lanes) - fitted) - errors[r] : fitted + errors[r];
    // What is under the error of the parameters' low parts is noise. In a wild row that is large.
    if constexpr (Low) result = magnitude(result) < 0x1p-104 * anchors[r] ? Vec{} : result;
    store(out + r * lanes, result);
  }
}

/// Rows from i on, in tiles of Runs vectors and then of fewer.
template <bool Low, size_t Runs = registers / 4>
GRAMFIT_INLINE void combine_rows(const double* x, size_t p, size_t rows, Pair<double> constant,
                                 const double* slopes, const double* low, const double* y,
                                 double* out, Ahead ahead, size_t i = 0) {
  for (; i + (Runs - 1) * lanes < rows; i += Runs * lanes) {
    combine_runs<Runs, Low>(x + i, p, constant, slopes, low, y ? y + i : nullptr, out + i, ahead,
                            i);
  }
  if constexpr (Runs > 1)
    combine_rows<Low, Runs / 2>(x, p, rows, constant, slopes, low, y, out, ahead, i);
}

void combine(const double* x, size_t rows, const Linear& model, const double* y, double* out,
             Ahead ahead) {
  const Pair<double> constant{model.intercept, model.intercept_low};
  if (model.low) {
    combine_rows<true>(x, model.p, rows, constant, model.slopes, model.low, y, out, ahead);
  } else {
    combine_rows<false>(x, model.p, rows, constant, model.slopes, nullptr, y, out, ahead);
  }
}

void combine_each(const double* x, const double* low, size_t p, size_t rows, bool intercept,
                  const double* const* params, double* out) {
  const size_t lead = intercept ? 1 : 0;
  for (size_t i = 0; i < rows; ++i) {
    const Array<const double> values{params[i], p + lead};
    Pair<double> total = intercept ? values[0] : Pair<double>{};
    for (size_t j = 0; j < p; ++j) {
      const Pair<double> slope = values[lead + j];
      total = madd(select(__builtin_isnan(slope.hi), Pair<double>{}, slope),
                   Pair<double>{x[j * pitch + i], low ? low[j * pitch + i] : 0}, total);
    }
    out[i] = total.hi + total.lo;
  }
}

void transform(const double* x, size_t rows, Strided matrix, const size_t* lengths, size_t count,
               double* out) {
  using Tiles = Product<const double, false>;
  const Tiles product{{x}, pitch, {matrix.data}, matrix.row_step, matrix.column_step};
  const auto write = [&](size_t i, size_t j, Vec sum) { store(out + j * pitch + i, sum); };
  constexpr size_t columns = Tiles::tile_columns;
  size_t j = 0;
  for (; j + columns <= count; j += columns) {
    product.strip<columns>(0, rows, j, 0, lengths[j + columns - 1], false, write);
  }
  for (; j < count; ++j) product.strip<1>(0, rows, j, 0, lengths[j], false, write);
}

double sum_squares(const double* values, const double* roots, size_t rows) {
  Vec squares{};
  for (size_t i = 0; i < rows; i += lanes) {
    const Vec factor = load(roots + i), z = factor != 0.0 ? load(values + i) * factor : Vec{};
    squares += z * z;
  }
  return sum(squares);
}

}  // namespace
}  // namespace gramfit::kernels
