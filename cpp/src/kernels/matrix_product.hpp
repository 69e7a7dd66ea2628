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

/// A strip's place in a product: its first row, and its terms.
struct Strip {
  size_t row;
  Range terms;
};

/// It prefetches the left factor of the `next` strip, and the right factor's rows `later`.
template <size_t Runs>
void add_strip(const MatrixProduct& job, Strip own, Strip next, Range later) {
  using Tiles = Product<const double, false>;
  constexpr size_t height = Runs * lanes, columns = Tiles::tile_columns;
  const size_t row = own.row;
  auto [begin, end] = own.terms;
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
  size_t j = job.columns.begin, last = job.columns.end, fetched = next.terms.begin;
  if (job.lower_only) last = lesser(last, row + height);
  if (j >= last) return;
  const size_t share = (next.terms.end - fetched) / greater((last - j) / columns, size_t{1}) + 1;
  for (; j + columns <= last; j += columns) {
    for (const size_t due = lesser(fetched + share, next.terms.end); fetched < due; ++fetched) {
      GRAMFIT_UNROLL for (size_t r = 0; r < height; r += line)
          __builtin_prefetch(job.left + fetched * job.left_pitch + next.row + r, 0, 2);
    }
    for (size_t i = later.begin; j % line == 0 && i < later.end; ++i)
      __builtin_prefetch(right.data + i * right.row_step + j, 0, 2);
    product.tile<Runs, columns>(0, j, 0, end - begin, add);
  }
  for (; j < last; ++j) product.tile<Runs, 1>(0, j, 0, end - begin, add);
}

void add_matrix_product(const MatrixProduct& job) {
  constexpr size_t runs = Product<const double, false>::tile_runs, height = runs * lanes;
  const Range rows = job.rows;
  const size_t share = strip_depth / greater((rows.end - rows.begin) / height, size_t{1}) + 1;
  const auto slice = [&](size_t begin) {
    return Range{begin, lesser(begin + strip_depth, job.terms.end)};
  };
  for (Range terms = slice(job.terms.begin); terms.begin < terms.end; terms = slice(terms.end)) {
    const Range coming = slice(terms.end);
    size_t row = rows.begin, fetched = job.right.column_step == 1 ? coming.begin : coming.end;
    for (; row + height - lanes < rows.end; row += height, fetched += share) {
      const Strip next =
          row + height < rows.end ? Strip{row + height, terms} : Strip{rows.begin, coming};
      add_strip<runs>(job, {row, terms}, next, {fetched, lesser(fetched + share, coming.end)});
    }
    for (; row < rows.end; row += lanes) add_strip<1>(job, {row, terms}, {}, {});
  }
}

}  // namespace
}  // namespace gramfit::kernels
