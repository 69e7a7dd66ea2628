#include "passes/quick_pass.hpp"

#include <algorithm>
#include <atomic>
#include <bit>
#include <vector>

#include "passes/work.hpp"
#include "support/numbers.hpp"

namespace gramfit::detail {
namespace {

/// A sum of squares is folded into its total after so many rows, which bounds its rounding.
constexpr size_t most_summed_rows = 2048;

/// Tasks have whole tiles of rows.
constexpr size_t tile_rows = 32;
/// Memory is quickest in long streams, so a task has this many values of each, if there are enough.
constexpr size_t long_run = 8192;
constexpr size_t least_quick_tasks = 2, most_quick_tasks = 64;
/// An array of no more values is likely to be in the caches, where prefetching only costs.
constexpr size_t near_values = 1 << 19;

bool is_plain(const Column& column, Type type) {
  return column.type == type && !column.swapped && !column.chunks && column.data;
}

/// A power of two, since a few tasks must divide evenly between the threads.
size_t count_tasks(const Matrix& X, bool along_columns) {
  const double work = work::streaming * real(X.cols() + 1) * real(X.rows());
  if (work < least_shared_work) return 1;
  const size_t stream = along_columns ? X.rows() : X.rows() * X.cols() / line;
  const size_t wanted = std::max(std::clamp(stream / long_run, least_quick_tasks, most_quick_tasks),
                                 static_cast<size_t>(work / most_task_work));
  return std::bit_floor(std::min(
      {wanted, static_cast<size_t>(work / least_task_work), divide_up(X.rows(), 2 * tile_rows)}));
}

}  // namespace

std::optional<kernels::FloatArray> float_array(const Matrix& X) {
  if (X.cols() == 0) return std::nullopt;
  const Column first = X.column(0);
  const std::ptrdiff_t size = first.type == Type::f32 ? sizeof(float) : sizeof(double);
  if (!is_plain(first, first.type == Type::f32 ? Type::f32 : Type::f64)) return std::nullopt;
  const auto distance = [&](const Column& column) {
    return static_cast<std::ptrdiff_t>(reinterpret_cast<std::uintptr_t>(column.data) -
                                       reinterpret_cast<std::uintptr_t>(first.data));
  };
  const std::ptrdiff_t step = X.cols() > 1 ? distance(X.column(1)) : size;
  if (first.stride != size && step != size) return std::nullopt;
  const std::span list = X.list();
  for (size_t j = 0; j < list.size(); ++j) {
    const bool adjacent = distance(list[j]) == static_cast<std::ptrdiff_t>(j) * size;
    if (!is_plain(list[j], first.type) || list[j].stride != first.stride ||
        list[j].size != X.rows() || (first.stride != size && !adjacent)) {
      return std::nullopt;
    }
  }
  return kernels::FloatArray{list.data(), first.data, first.stride, step, first.type};
}

std::optional<double> quick_pass(const Matrix& X, const Column* y, const kernels::Linear& model,
                                 double* out, Workers& workers) {
  const std::optional array = float_array(X);
  if (!array || X.rows() < line ||
      (y && !(is_plain(*y, Type::f64) && y->stride == sizeof(double) && y->size == X.rows())))
    return std::nullopt;
  const auto* targets = y ? static_cast<const char*>(y->data) : nullptr;
  const size_t tasks = count_tasks(X, array->row_stride <= std::ptrdiff_t{sizeof(double)});
  const auto start = [&](size_t task) {
    return task == tasks ? X.rows() : X.rows() / tile_rows * task / tasks * tile_rows;
  };
  std::atomic<bool> failed = false;
  const auto run = [&](size_t task) {
    double squares = 0;
    split_evenly(start(task), start(task + 1), y ? most_summed_rows : X.rows(),
                 [&](size_t first, size_t rows) {
                   const kernels::QuickJob job{*array,
                                               model,
                                               first,
                                               rows,
                                               y ? targets + first * sizeof(double) : nullptr,
                                               out ? out + first : nullptr,
                                               X.rows() * X.cols() > near_values};
                   if (!failed && !cpu().combine_quickly(job, squares)) failed = true;
                 });
    return squares;
  };
  double squares = tasks == 1 ? run(0) : 0;
  if (tasks > 1) {
    std::vector<double> parts(tasks);
    workers.run(tasks, [&](size_t task, size_t) { parts[task] = run(task); });
    for (const double part : parts) squares += part;
  }
  return failed || !is_finite(squares) ? std::nullopt : std::optional(squares);
}

}  // namespace gramfit::detail
