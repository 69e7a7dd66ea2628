// Register tiles of a matrix product, for the factorisation and for transforming rows.
#pragma once

#include "kernels/double_double.hpp"

namespace gramfit::kernels {
namespace {

/// Column c of the result combines the columns i of `left` with `weights[i * across + c * along]`.
template <class E, bool Extended>
struct Product {
  using Values = Array<E, Extended>;
  using Run = typename Values::template Of<Vec>;

  static constexpr size_t step = run_length<E>;
  static constexpr size_t tile_runs = Extended ? 2 : 3;
  static constexpr size_t tile_columns = (registers == 32 ? 8 : 4) / (Extended ? 2 : 1);
  static constexpr size_t tile_rows = tile_runs * step;

  Values left;
  size_t pitch;
  Values weights;
  size_t across, along;

  /// Calls `finish(row, column, sum)` for each run of a tile, summing over i in [begin, end).
  template <size_t Runs, size_t Columns, class Finish>
  GRAMFIT_INLINE void tile(size_t row, size_t column, size_t begin, size_t end,
                           Finish finish) const {
    Run sums[Columns][Runs] = {};
    for (size_t i = begin; i < end; ++i) {
      Run runs[Runs];
      GRAMFIT_UNROLL for (size_t r = 0; r < Runs; ++r) runs[r] =
          left.run(i * pitch + row + r * step);
      GRAMFIT_UNROLL for (size_t c = 0; c < Columns; ++c) {
        const Run weight = splat(weights[i * across + (column + c) * along]);
        GRAMFIT_UNROLL for (size_t r = 0; r < Runs; ++r) {
          sums[c][r] = madd(runs[r], weight, sums[c][r]);
        }
      }
    }
    GRAMFIT_UNROLL for (size_t c = 0; c < Columns; ++c) {
      GRAMFIT_UNROLL for (size_t r = 0; r < Runs; ++r)
          finish(row + r * step, column + c, sums[c][r]);
    }
  }

  /// Rows [row, row_end) of Columns columns. If `left` is upper triangular, its zeros are skipped.
  template <size_t Columns, class Finish>
  GRAMFIT_INLINE void strip(size_t row, size_t row_end, size_t column, size_t begin, size_t end,
                            bool upper, Finish finish) const {
    for (; row + tile_rows - step < row_end; row += tile_rows) {
      tile<tile_runs, Columns>(row, column, upper ? greater(begin, row) : begin, end, finish);
    }
    for (; row < row_end; row += step) {
      tile<1, Columns>(row, column, upper ? greater(begin, row) : begin, end, finish);
    }
  }
};

}  // namespace
}  // namespace gramfit::kernels
