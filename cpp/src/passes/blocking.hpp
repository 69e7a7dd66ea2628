#pragma once

#include <optional>

#include "kernels/dispatch.hpp"
#include "support/numbers.hpp"

namespace gramfit::detail {

/// The best length of a block. `precision` is that of the pass, if it multiplies columns in tiles.
size_t rows_in_block(size_t rows, size_t width, std::optional<Precision> precision);

/// How a pass over rows is cut into blocks and tasks. It depends on the shape alone.
struct Blocking {
  /// `work_per_row` is in the units of `least_shared_work`.
  Blocking(size_t total_rows, size_t width, double work_per_row, size_t rows_in_block);

  /// For a pass whose tasks have next to no totals: shares even a block or two, if they are costly.
  void share_few_rows(double work_per_row);

  size_t rows, block_rows, task_rows, tasks;
  size_t distance;  ///< How many rows ahead to prefetch.

  size_t begin(size_t task) const { return task * task_rows; }
  size_t end(size_t task) const { return rows - begin(task) > task_rows ? begin(task + 1) : rows; }
};

}  // namespace gramfit::detail
