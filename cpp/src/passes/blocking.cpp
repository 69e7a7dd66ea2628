#include "passes/blocking.hpp"

#include <algorithm>

#include "support/workers.hpp"

namespace gramfit::detail {
namespace {

// Memory stays busy only while blocks are short enough for one, and the rows on their way, to stay
// in the first-level cache. Against that, every block costs a fold of its sums. The lengths and the
// widths between them were found by timing.
constexpr size_t shortest_block = 32, short_block = 64, usual_block = 128, long_block = 256;
/// Up to this width a usual block fits that cache anyway.
constexpr size_t narrowest = 6;
/// A pass that only reads rows: short blocks up to the first width, and the shortest up to the
/// second, past which none fits.
constexpr size_t short_reads = 14, shortest_reads = 48;
/// The plain pass: short blocks up to the first width. Past the second, the folds are what counts.
constexpr size_t short_products = 16, usual_products = 64;
/// Doubles that the last-level cache may hold, 12 MB. So few need no care for memory.
constexpr size_t cached_values = size_t{3} << 19U;

/// Enough tasks to balance many threads.
constexpr double wanted_tasks = 96;
/// Adding up a task's totals costs as much as `width` rows or so. A task has this many times more,
/// unless that would leave fewer tasks than this.
constexpr size_t rows_per_total = 32, least_tasks = 8;

size_t wanted_rows(size_t rows, size_t width, std::optional<Precision> precision) {
  if (precision == Precision::extended) return kernels::extended_rows;
  if (width <= narrowest) return usual_block;
  if (!precision) {
    if (width > shortest_reads) return usual_block;
    return width <= short_reads ? short_block : shortest_block;
  }
  if (width > usual_products) return long_block;
  return rows * width < cached_values || width > short_products ? usual_block : short_block;
}

}  // namespace

size_t rows_in_block(size_t rows, size_t width, std::optional<Precision> precision) {
  return std::min(cpu().block_rows, wanted_rows(rows, width, precision));
}

Blocking::Blocking(size_t total_rows, size_t width, double work_per_row, size_t rows_in_block)
    : rows(total_rows),
      block_rows(rows_in_block),
      task_rows(std::max(rows, size_t{1})),
      tasks(1),
      distance(0) {
  const double work = work_per_row * real(rows);
  if (rows > 2 * block_rows) distance = block_rows;
  if (work < least_shared_work) return;
  distance = round_up(prefetch_rows(width + 1) + 1, block_rows);
  const double task_work = std::clamp(work / wanted_tasks, least_task_work, most_task_work);
  const size_t least_rows = std::min(rows_per_total * width, rows / least_tasks);
  task_rows = round_up(std::max(static_cast<size_t>(task_work / work_per_row), least_rows) + 1,
                       cpu().block_rows / block_rows * block_rows);
  tasks = divide_up(rows, task_rows);
  if (tasks == 1 || tasks >= least_tasks) return;
  // A short last task would leave a thread idle.
  task_rows = round_up(divide_up(rows, round_up(tasks, 2)));
  tasks = divide_up(rows, task_rows);
}

void Blocking::share_few_rows(double work_per_row) {
  if (tasks > 1 || rows < shortest_block || work_per_row * real(rows) < least_shared_work) return;
  task_rows = round_up(divide_up(rows, 2));
  tasks = divide_up(rows, task_rows);
}

}  // namespace gramfit::detail
