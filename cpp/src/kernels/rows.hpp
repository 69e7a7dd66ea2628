// Arithmetic that gives a result for each row of a loaded block.
#pragma once

#include "kernels/product.hpp"
#include "kernels/quick.hpp"

namespace gramfit::kernels {
namespace {

/// What is under this share of a row's anchor is the error of the parameters' low parts, and so
/// noise. In a wild row that is large.
constexpr double low_parts_error = 0x1p-104;

/// The terms of a prediction may be far larger than their sum, as on timestamps. Such a row is
/// summed again from an anchor, and keeps its rounding errors.
template <size_t Runs, bool Low>
GRAMFIT_INLINE void combine_runs(const double* x, const Linear& model, const double* y, double* out,
                                 Ahead ahead, size_t row) {
  const size_t p = model.p;
  const double *slopes = model.slopes, *low = model.low;
  const Pair<double> constant{model.intercept, model.intercept_low};
  const auto prefetch = [&](size_t run) __attribute__((always_inline)) {
    for (size_t l = 0; l < Runs * lanes; l += line)
      __builtin_prefetch(ahead.strips[run] + (row + l) * sizeof(double));
  };
  Vec anchors[Runs] = {}, sums[Runs] = {}, errors[Runs];
  for (size_t strand = 0, strands = count_strands(p), run = 0; strand < strands; ++strand) {
    Vec own[Runs] = {};
    for (size_t j = strand; j < p; j += strands, ++run) {
      if (run < ahead.count) prefetch(run);
      GRAMFIT_UNROLL for (size_t r = 0; r < Runs; ++r)
          add_term(pinned(load(x + j * pitch + r * lanes)), splat(slopes[j]), own[r], anchors[r]);
    }
    GRAMFIT_UNROLL for (size_t r = 0; r < Runs; ++r) sums[r] += own[r];
  }
  for (size_t run = p; run < ahead.count; ++run) prefetch(run);
  Bits doubtful{};
  GRAMFIT_UNROLL for (size_t r = 0; r < Runs; ++r) {
    const Vec result = y ? load(y + r * lanes) - (sums[r] + constant.hi) : sums[r] + constant.hi;
    anchors[r] += magnitude(constant.hi);
    doubtful |= cancels(result, anchors[r], model.floor);
    store(out + r * lanes, result);
  }
  if (!any(doubtful)) return;

  GRAMFIT_UNROLL for (size_t r = 0; r < Runs; ++r) {
    anchors[r] *= anchor_factor;
    const Pair<Vec> start = ordered_sum(anchors[r], splat(constant.hi));
    sums[r] = start.hi;
    errors[r] = start.lo + constant.lo;
  }
  for (size_t j = 0; j < p; ++j) {
    GRAMFIT_UNROLL for (size_t r = 0; r < Runs; ++r) {
      const Vec value = load(x + j * pitch + r * lanes);
      add_anchored(sums[r], errors[r], value, splat(slopes[j]));
      if constexpr (Low) errors[r] = madd(value, splat(low[j]), errors[r]);
    }
  }
  GRAMFIT_UNROLL for (size_t r = 0; r < Runs; ++r) {
    const Vec fitted = sums[r] - anchors[r];
    Vec result = y ? (load(y + r * lanes) - fitted) - errors[r] : fitted + errors[r];
    if constexpr (Low) result = magnitude(result) < low_parts_error * anchors[r] ? Vec{} : result;
    const Vec plain = load(out + r * lanes);
    store(out + r * lanes,
          cancels(plain, anchors[r] / anchor_factor, model.floor) ? result : plain);
  }
}

/// A vector of rows takes registers for its anchor, its sum, its error and a value.
constexpr size_t most_runs = registers / 4;

/// Rows from i on, in tiles of Runs vectors and then of fewer.
template <bool Low, size_t Runs = most_runs>
GRAMFIT_INLINE void combine_rows(const double* x, size_t rows, const Linear& model, const double* y,
                                 double* out, Ahead ahead, size_t i = 0) {
  for (; i + (Runs - 1) * lanes < rows; i += Runs * lanes)
    combine_runs<Runs, Low>(x + i, model, y ? y + i : nullptr, out + i, ahead, i);
  if constexpr (Runs > 1) combine_rows<Low, Runs / 2>(x, rows, model, y, out, ahead, i);
}

[[gnu::noinline]] void combine(const double* x, size_t rows, const Linear& model, const double* y,
                               double* out, Ahead ahead) {
  const Linear own = model;  // No store can change a copy.
  own.low ? combine_rows<true>(x, rows, own, y, out, ahead)
          : combine_rows<false>(x, rows, own, y, out, ahead);
}

/// Of the terms of a vector of rows.
GRAMFIT_INLINE Vec sum_magnitudes(const double* x, const Linear& model) {
  Vec sums[4] = {};
  const auto add = [&](size_t j, Vec& sum) __attribute__((always_inline)) {
    sum = madd(magnitude(load(x + j * pitch)), magnitude(splat(model.slopes[j])), sum);
  };
  size_t j = 0;
  for (; j + 4 <= model.p; j += 4) {
    GRAMFIT_UNROLL for (size_t r = 0; r < 4; ++r) add(j + r, sums[r]);
  }
  for (; j < model.p; ++j) add(j, sums[0]);
  return (sums[0] + sums[1]) + (sums[2] + sums[3]);
}

void finish_sums(const double* x, size_t rows, const Linear& model, const double* y,
                 const double* bounds, double scale, double* out) {
  const double intercept = model.intercept, floor = model.floor;
  for (size_t i = 0; i < rows; i += lanes) {
    const Vec fitted = load(out + i) + intercept, result = y ? load(y + i) - fitted : fitted;
    const Vec own = splat(magnitude(intercept));
    auto doubtful = cancels(result, madd(load(bounds + i), splat(scale), own), floor);
    if (any(doubtful)) doubtful &= cancels(result, sum_magnitudes(x + i, model) + own, floor);
    if (any(doubtful)) combine(x + i, lanes, model, y ? y + i : nullptr, out + i, {});
    store(out + i, doubtful ? load(out + i) : result);
  }
}

bool write_rows(const double* columns, size_t count, size_t rows, double* out, size_t out_pitch) {
  Vec poison{};
  for (size_t i = 0; i < rows; i += lanes) {
    const size_t height = lesser(lanes, rows - i);
    for (size_t j = 0; j < count; j += lanes) {
      Vec v[lanes];
      GRAMFIT_UNROLL for (size_t c = 0; c < lanes; ++c) {
        v[c] = j + c < count ? load(columns + (j + c) * pitch + i) : Vec{};
        poison = madd(v[c], Vec{}, poison);
      }
      if (out_pitch == 1) {
        store_first(out + i, v[0], height);
        continue;
      }
      transpose(v);
      GRAMFIT_UNROLL for (size_t r = 0; r < lanes; ++r) {
        if (r < height) store_first(out + (i + r) * out_pitch + j, v[r], count - j);
      }
    }
  }
  return !any(poison != 0.0);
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
  // A strip of x and so many columns of M stay in the second-level cache, where all of x may not.
  constexpr size_t together = 32;
  for (size_t first = 0; first < count; first += together) {
    const size_t last = lesser(first + together, count);
    for (size_t row = 0; row < rows; row += Tiles::tile_rows) {
      size_t j = first;
      const auto take = [&]<size_t Columns>() __attribute__((always_inline)) {
        for (; j + Columns <= last; j += Columns) {
          product.strip<Columns>(row, lesser(row + Tiles::tile_rows, rows), j, 0,
                                 lengths[j + Columns - 1], false, write);
        }
      };
      take.operator()<Tiles::tile_columns>();
      if constexpr (Tiles::tile_columns > 4) take.operator()<4>();
      take.operator()<3>();
      take.operator()<2>();
      take.operator()<1>();
    }
  }
}

void centre_rows(const double* x, const double* remainders, size_t count, size_t rows,
                 const DoubleDouble* means, const double* factors, double* out) {
  for (size_t j = 0; j < count; ++j) {
    const DoubleDouble mean = means ? means[j] : DoubleDouble{};
    for (size_t i = 0, at = j * pitch; i < rows; i += lanes, at += lanes) {
      Vec value = (load(x + at) - mean.hi) - mean.lo;
      if (remainders) value += load(remainders + at);
      if (factors) value = load(factors + i) != 0.0 ? value * load(factors + i) : Vec{};
      store(out + at, value);
    }
  }
}

void row_squares(const double* x, size_t count, size_t rows, double* out) {
  for (size_t i = 0; i < rows; i += lanes) {
    Vec squares{};
    for (size_t j = 0; j < count; ++j)
      squares = madd(load(x + j * pitch + i), load(x + j * pitch + i), squares);
    store(out + i, squares);
  }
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
