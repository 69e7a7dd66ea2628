// Products of vectors, and of matrices that outgrow the caches. There a strip of the left factor is
// copied so that it stays in the first-level cache, while a slice of the right one passes by from
// the second.
#pragma once

#include "kernels/product.hpp"

namespace gramfit::kernels {
namespace {

double dot(const double* a, const double* b, size_t size) {
  Vec sums[4] = {};
  size_t i = 0;
  for (; i + 4 * lanes <= size; i += 4 * lanes) {
    GRAMFIT_UNROLL for (size_t r = 0; r < 4; ++r) sums[r] =
        madd(load(a + i + r * lanes), load(b + i + r * lanes), sums[r]);
  }
  for (; i < size; i += lanes)
    sums[0] = madd(load_first(a + i, size - i), load_first(b + i, size - i), sums[0]);
  return sum((sums[0] + sums[1]) + (sums[2] + sums[3]));
}

void add_multiple(const double* a, double factor, size_t size, double* out) {
  size_t i = 0;
  for (; i + lanes <= size; i += lanes)
    store(out + i, madd(load(a + i), splat(factor), load(out + i)));
  for (; i < size; ++i) out[i] = madd(a[i], factor, out[i]);
}

/// Terms of a sum to take at once: a strip of so many is half of a small first-level cache.
constexpr size_t strip_depth = 96;

/// Rows from `row` on, for the terms [begin, end). `next_rows` more follow, which it prefetches.
template <size_t Runs>
void add_strip(const MatrixProduct& job, size_t row, size_t begin, size_t end, size_t next_rows) {
  using Tiles = Product<const double, false>;
  constexpr size_t height = Runs * lanes, columns = Tiles::tile_columns;
  if (job.left_shape == Triangle::upper) begin = greater(begin, row);
  if (job.left_shape == Triangle::lower) end = lesser(end, row + height);
  if (begin >= end) return;
  const double* left = job.left + begin * job.left_pitch + row;
  alignas(line_bytes) double strip[strip_depth * height];
  for (size_t i = 0; i < end - begin; ++i) {
    GRAMFIT_UNROLL for (size_t r = 0; r < height; r += lanes)
        store(strip + i * height + r, load(left + i * job.left_pitch + r));
  }
  const Strided right = job.right;
  const Tiles product{
      {strip}, height, {right.data + begin * right.row_step}, right.row_step, right.column_step};
  const auto add = [out = job.out + row, out_pitch = job.out_pitch, sign = splat(job.sign)](
                       size_t i, size_t j, Vec sum) __attribute__((always_inline)) {
    store(out + j * out_pitch + i, madd(sum, sign, load(out + j * out_pitch + i)));
  };
  size_t j = job.columns.begin, last = job.columns.end, fetched = 0;
  if (job.lower_only) last = lesser(last, row + height);
  if (j >= last) return;
  const size_t share = next_rows ? (end - begin) / ((last - j) / columns + 1) + 1 : 0;
  for (; j + columns <= last; j += columns) {
    for (const size_t due = lesser(fetched + share, end - begin); fetched < due; ++fetched) {
      GRAMFIT_UNROLL for (size_t r = 0; r < height; r += line)
          __builtin_prefetch(left + fetched * job.left_pitch + height + r, 0, 2);
    }
    product.tile<Runs, columns>(0, j, 0, end - begin, add);
  }
  for (; j < last; ++j) product.tile<Runs, 1>(0, j, 0, end - begin, add);
}

void add_matrix_product(const MatrixProduct& job) {
  constexpr size_t runs = Product<const double, false>::tile_runs;
  for (size_t begin = job.terms.begin; begin < job.terms.end; begin += strip_depth) {
    const size_t end = lesser(begin + strip_depth, job.terms.end);
    size_t row = job.rows.begin;
    for (; row + (runs - 1) * lanes < job.rows.end; row += runs * lanes)
      add_strip<runs>(job, row, begin, end,
                      job.rows.end - lesser(row + runs * lanes, job.rows.end));
    for (; row < job.rows.end; row += lanes) add_strip<1>(job, row, begin, end, 0);
  }
}

}  // namespace
}  // namespace gramfit::kernels
