// Readies a packed block for products in panels: pads it, sums each column, and scales the columns
// for pairing.
#pragma once

#include "kernels/simd.hpp"

namespace gramfit::kernels {
namespace {

/// Panels take a block in *laps* of three vectors of rows.
constexpr size_t lap_rows = 3 * lanes, most_laps = block_rows / lap_rows;
constexpr size_t panel_rows = most_laps * lap_rows;

/// The sums that `balance` leaves, with an element for each column after the roots.
struct ColumnSums {
  GRAMFIT_INLINE ColumnSums(const Block& block, size_t width)
      : weight(block.norms),
        plain(weight + line),
        squares(plain + column_sums_pitch(width)),
        pairs(squares + column_sums_pitch(width)),
        unscale(pairs + column_sums_pitch(width)) {}

  double *weight, *plain, *squares;
  double* pairs;    ///< Of -a0 a1, after scaling.
  double* unscale;  ///< Undoes a column's scale; 0 for a column of zeros, which so stays exact.
};

template <bool Paired>
void balance(const Block& block, size_t width, bool with_roots) {
  const size_t rows = round_up(block.rows, lap_rows), filled = round_up(block.rows, lanes);
  const ColumnSums out(block, width);
  double* roots = block.values;
  for (size_t j = 0; j <= width + spare_columns; ++j) {
    const size_t from = (j == 0 && !with_roots) || j > width ? 0 : filled;
    for (size_t i = from; i < rows; i += lanes) store(roots + j * pitch + i, Vec{});
  }
  Vec weight{};
  for (size_t i = 0; i < filled; i += lanes)
    weight = madd(load(roots + i), load(roots + i), weight);
  *out.weight = sum(weight);

  double wanted = 1;
  for (size_t j = 0; j < width; j += group) {
    double* x = roots + (1 + j) * pitch;
    Vec plain[group] = {}, squares[group] = {}, pairs[group] = {};
    for (size_t i = 0; i < rows; i += lap_rows) {
      Vec first[group];
      GRAMFIT_UNROLL for (size_t t = 0; t < 3; ++t) {
        const Vec factor = load(roots + t * lanes + i);
        GRAMFIT_UNROLL for (size_t c = 0; c < group; ++c) {
          const Vec z = pinned(load(x + c * pitch + t * lanes + i));
          plain[c] = madd(z, factor, plain[c]);
          squares[c] = madd(z, z, squares[c]);
          if (t == 0) first[c] = z;
          if (Paired && t == 1) pairs[c] = madd(first[c], z, pairs[c]);
        }
      }
    }
    const Vec square = sum_each<group>(squares);
    store(out.plain + j, sum_each<group>(plain));
    store(out.squares + j, square);
    if constexpr (Paired) {
      // The first column sets the size, so that columns which are alike already are left alone.
      if (j == 0 && square[0] > 1 / usual_limit && square[0] < usual_limit) wanted = square[0];
      constexpr std::int64_t exponent = std::int64_t{0x7ff} << 52;
      const Vec scale =
          square > 0.0 ? from_bits(bits(root(2 * wanted) / root(square)) & exponent) : splat(1.0);
      store(out.pairs + j, -sum_each<group>(pairs) * scale * scale);
      store(out.unscale + j, square == 0.0 ? Vec{} : 1.0 / scale);
      GRAMFIT_UNROLL for (size_t c = 0; c < group; ++c, x += pitch) {
        if (scale[c] == 1) continue;
        for (size_t i = 0; i < filled; i += lanes) store(x + i, load(x + i) * scale[c]);
      }
    }
  }
}

}  // namespace
}  // namespace gramfit::kernels
