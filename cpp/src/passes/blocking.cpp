#include "passes/blocking.hpp"

#include <algorithm>

#include "support/workers.hpp"

namespace gramfit::detail {
namespace {

/// Memory stays busy only while blocks are short enough for one, and the rows on their way, to stay
/// in the first-level cache. Against that, every block costs a fold of its sums.
size_t rows_in_block(size_t rows, size_t width, std::optional<Precision> precision) {
  if (!precision) return width <= 6 || width > 48 ? 128 : width <= 14 ? 64 : 32;
  if (precision == Precision::extended) return kernels::extended_rows;
  if (width > 64) return 256;
  const bool cached = rows * width < (size_t{3} << 19U);
  return cached || width <= 6 || width > 16 ? 128 : 64;
}

}  // namespace

Blocking::Blocking(size_t total_rows, size_t width, double work_per_row,
                   std::optional<Precision> precision)
    : rows(total_rows),
      block_rows(cpu().block_rows),
      task_rows(std::max(rows, size_t{1})),
      tasks(1),
      distance(0) {
  const double work = work_per_row * real(rows);
  block_rows = std::min(block_rows, rows_in_block(rows, width, precision));
  if (rows > 2 * block_rows) distance = block_rows;
  if (work < least_shared_work) return;
  distance = round_up(prefetch_rows(width + 1) + 1, block_rows);
  // Enough tasks to balance the threads, each long enough to be worth handing out and adding up.
  const double task_work = std::clamp(work / 96, least_shared_work / 5, most_task_work);
  const size_t least_rows = std::min(8 * width, rows / 8);
  task_rows = round_up(std::max(static_cast<size_t>(task_work / work_per_row), least_rows) + 1,
                       cpu().block_rows);
  tasks = divide_up(rows, task_rows);
}

}  // namespace gramfit::detail
