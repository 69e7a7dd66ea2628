// Predictions straight from an array of floats. One use of each value does not repay a copy into a
// block, least of all into a wide one that outgrows the first-level cache.
#pragma once

#include "kernels/double_double.hpp"
#include "kernels/load.hpp"

namespace gramfit::kernels {
namespace {

/// Contiguous columns: Count at a time are added to the rows' sums, with vectors along the rows.
template <class T, size_t Count>
GRAMFIT_INLINE void add_columns(const Column* columns, size_t j, const Linear& model, size_t first,
                                size_t rows, Array<double> sums) {
  const char *from[Count], *next[Count];
  Pair<Vec> slopes[Count];
  GRAMFIT_UNROLL for (size_t c = 0; c < Count; ++c) {
    from[c] = advance(columns[j + c].data, first, sizeof(T));
    slopes[c] = {splat(model.slopes[j + c]), splat(model.low ? model.low[j + c] : 0)};
    // The column that comes eight later, which may be one of the next block.
    const size_t later = j + c + line, wrap = later < model.p ? 0 : 1;
    next[c] = address(reinterpret_cast<std::uintptr_t>(columns[later - wrap * model.p].data),
                      first + wrap * rows, sizeof(T));
  }
  const auto add = [&](size_t i, size_t count) __attribute__((always_inline)) {
    Pair<Vec> sum =
        j == 0 ? splat(Pair<double>{model.intercept, model.intercept_low}) : sums.run(i);
    GRAMFIT_UNROLL for (size_t c = 0; c < Count; ++c) {
      __builtin_prefetch(address(reinterpret_cast<std::uintptr_t>(next[c]), i, sizeof(T)));
      const Pair<Vec> term = slopes[c] * load_first<T>(from[c] + i * sizeof(T), count);
      const Pair<Vec> added = exact_sum(sum.hi, term.hi);
      sum = {added.hi, sum.lo + (added.lo + term.lo)};
    }
    sums.set_run(i, sum);
  };
  size_t i = 0;
  for (; i + lanes <= rows; i += lanes) add(i, lanes);
  if (i < rows) add(i, rows - i);
}

template <class T>
void sum_columns(const Column* columns, const Linear& model, size_t first, size_t rows,
                 Array<double> sums) {
  size_t j = 0;
  for (; j + 4 <= model.p; j += 4) add_columns<T, 4>(columns, j, model, first, rows, sums);
  if (model.p - j == 3) add_columns<T, 3>(columns, j, model, first, rows, sums);
  if (model.p - j == 2) add_columns<T, 2>(columns, j, model, first, rows, sums);
  if (model.p - j == 1) add_columns<T, 1>(columns, j, model, first, rows, sums);
}

/// Contiguous rows: `group` at a time, with vectors along each. A row's lanes share an anchor, as
/// in a tile of the extended pass, so their sums add exactly.
template <class T>
void sum_rows(const Column& first_column, const Linear& model, size_t first, size_t rows,
              Array<double> sums) {
  const std::ptrdiff_t stride = first_column.stride;
  const size_t p = model.p, distance = group * (1 + prefetch_rows(group * p));
  const auto each_vector = [&](auto visit) __attribute__((always_inline)) {
    size_t j = 0;
    for (; j + lanes <= p; j += lanes) visit(j, lanes);
    if (j < p) visit(j, p - j);
  };
  for (size_t i = 0; i < round_up(rows, lanes); i += group) {
    const char* from[group];
    Vec sizes[group] = {}, anchors[group], totals[group], errors[group] = {};
    GRAMFIT_UNROLL for (size_t r = 0; r < group; ++r) from[r] =
        advance(first_column.data, first + lesser(i + r, rows - 1), stride);
    each_vector([&](size_t j, size_t count) __attribute__((always_inline)) {
      const Vec slopes = magnitude(load_first(model.slopes + j, count));
      GRAMFIT_UNROLL for (size_t r = 0; r < group; ++r) {
        sizes[r] = madd(magnitude(load_first<T>(from[r] + j * sizeof(T), count)), slopes, sizes[r]);
      }
    });
    const Vec size = anchor_factor * sum_each<group>(sizes);
    GRAMFIT_UNROLL for (size_t r = 0; r < group; ++r) totals[r] = anchors[r] = splat(size[r]);
    each_vector([&](size_t j, size_t count) __attribute__((always_inline)) {
      const Vec slopes = load_first(model.slopes + j, count);
      const Vec low = model.low ? load_first(model.low + j, count) : Vec{};
      GRAMFIT_UNROLL for (size_t r = 0; r < group; ++r) {
        const char* at = from[r] + j * sizeof(T);
        __builtin_prefetch(address(reinterpret_cast<std::uintptr_t>(at), distance, stride));
        const Vec x = load_first<T>(at, count);
        add_anchored(totals[r], errors[r], x, slopes);
        errors[r] = madd(x, low, errors[r]);
      }
    });
    GRAMFIT_UNROLL for (size_t r = 0; r < group; ++r) totals[r] -= anchors[r];
    const Pair<Vec> sum = exact_sum(sum_each<group>(totals), splat(model.intercept));
    sums.set_run(i, {sum.hi, sum.lo + (sum_each<group>(errors) + model.intercept_low)});
  }
}

void combine_in_place(const Column* columns, const Linear& model, size_t first, size_t rows,
                      const double* y, double* scratch, double* out, Ahead ahead) {
  const Array<double> sums{scratch, pitch};
  const bool narrow = columns->type == Type::f32;
  if (columns->stride == value_size(columns->type)) {
    (narrow ? sum_columns<float> : sum_columns<double>)(columns, model, first, rows, sums);
  } else {
    (narrow ? sum_rows<float> : sum_rows<double>)(*columns, model, first, rows, sums);
  }
  for (size_t i = 0; i < rows; i += lanes) {
    for (size_t r = 0; r < ahead.count; ++r)
      __builtin_prefetch(ahead.strips[r] + i * sizeof(double));
    const Pair<Vec> sum = sums.run(i);
    const Vec result = y ? (load(y + i) - sum.hi) - sum.lo : sum.hi + sum.lo, known = load(out + i);
    store(out + i, magnitude(known) >= 0.0 ? known : result);
  }
}

}  // namespace
}  // namespace gramfit::kernels
