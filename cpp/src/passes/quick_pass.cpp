#include "passes/quick_pass.hpp"

#include <algorithm>
#include <atomic>
#include <bit>
#include <vector>

#include "passes/work.hpp"
#include "support/buffer.hpp"
#include "support/numbers.hpp"

namespace gramfit::detail {
namespace {

/// A sum of squares is folded into its total after so many rows, which bounds its rounding.
constexpr size_t most_summed_rows = 2048;

/// The kernels take so many rows at once.
constexpr size_t tile = 32;
/// Values that are not contiguous floats to convert at once, so that they stay in cache. Columns
/// need more, to be read in runs of some length.
constexpr size_t converted_by_rows = 1 << 12, converted_by_columns = 1 << 15;
/// Shorter rows with gaps are read more quickly by their columns, unless all gaps are alike.
constexpr size_t least_spaced = 32;
/// Memory is quickest in long streams, so a task has this many values of each, if there are enough.
constexpr size_t long_run = 8192;
constexpr size_t least_quick_tasks = 2, most_quick_tasks = 64;
/// An array of no more values is likely to be in the caches, where prefetching only costs.
constexpr size_t near_values = 1 << 19;

bool is_plain(const Column& column, Type type) {
  return column.type == type && type != Type::generated && !column.swapped && !column.chunks &&
         column.data;
}

/// A power of two, since a few tasks must divide evenly between the threads.
size_t count_tasks(const Matrix& X, bool along_columns) {
  const double work = work::streaming * real(X.cols() + 1) * real(X.rows());
  if (work < least_shared_work) return 1;
  const size_t stream = along_columns ? X.rows() : X.rows() * X.cols() / line;
  const size_t wanted = std::max(std::clamp(stream / long_run, least_quick_tasks, most_quick_tasks),
                                 static_cast<size_t>(work / most_task_work));
  const size_t most = along_columns ? divide_up(X.rows(), 2 * tile) : X.rows() / line;
  return std::bit_floor(std::min({wanted, static_cast<size_t>(work / least_task_work), most}));
}

/// Whether the kernels read it where it lies.
bool is_direct(const kernels::FloatArray& x) {
  const std::ptrdiff_t size = kernels::value_size(x.type);
  return (x.type == Type::f64 || x.type == Type::f32) &&
         (x.row_stride == size || x.column_stride == size);
}

/// As `float_array`, for any type, and for an array's rows with gaps between their values.
std::optional<kernels::FloatArray> plain_array(const Matrix& X) {
  if (X.cols() == 0) return std::nullopt;
  const Column first = X.column(0);
  const std::ptrdiff_t size = kernels::value_size(first.type);
  if (!is_plain(first, first.type)) return std::nullopt;
  const auto distance = [&](const Column& column) {
    return static_cast<std::ptrdiff_t>(reinterpret_cast<std::uintptr_t>(column.data) -
                                       reinterpret_cast<std::uintptr_t>(first.data));
  };
  const std::ptrdiff_t step = X.cols() > 1 ? distance(X.column(1)) : size;
  const std::span list = X.list();
  const bool joined = first.stride == step * static_cast<std::ptrdiff_t>(X.cols());
  const bool spaced =
      list.empty() && step > 0 && first.stride > step && (joined || X.cols() >= least_spaced);
  if (first.stride != size && step != size && !spaced) return std::nullopt;
  for (size_t j = 0; j < list.size(); ++j) {
    const bool adjacent = distance(list[j]) == static_cast<std::ptrdiff_t>(j) * size;
    if (!is_plain(list[j], first.type) || list[j].stride != first.stride ||
        list[j].size != X.rows() || (first.stride != size && !adjacent)) {
      return std::nullopt;
    }
  }
  return kernels::FloatArray{list.data(), first.data, first.stride, step, first.type};
}

/// Does the job on a few rows at a time, converted to float64 in the layout that they have.
bool combine_converted(const kernels::QuickJob& whole, double& squares) {
  const kernels::FloatArray& x = whole.x;
  Column like;
  like.type = x.type;
  const bool by_columns = x.row_stride == kernels::value_size(x.type);
  like.stride = by_columns ? x.row_stride : x.column_stride;
  const size_t p = whole.model.p, least = by_columns ? 2 * tile : tile / 2;
  const size_t usual =
      std::max((by_columns ? converted_by_columns : converted_by_rows) / p / least, size_t{1}) *
      least;
  const size_t most = std::min(usual + least, round_up(whole.rows)) + line;
  const Buffer values(most * p);
  const auto step = static_cast<std::ptrdiff_t>(sizeof(double));
  kernels::QuickJob job = whole;
  job.x = {nullptr, values.data(), by_columns ? step : step * static_cast<std::ptrdiff_t>(p),
           by_columns ? step * static_cast<std::ptrdiff_t>(most) : step, Type::f64};
  job.first = 0;
  job.far = false;
  for (size_t done = 0; done < whole.rows; done += job.rows) {
    job.rows = whole.rows - done < usual + least ? whole.rows - done : usual;
    const auto widen = [&](size_t i, size_t j, size_t count, size_t place) {
      const char* column = static_cast<const char*>(x.columns ? x.columns[j].data : x.data) +
                           (x.columns ? 0 : static_cast<std::ptrdiff_t>(j) * x.column_stride);
      const auto row = static_cast<std::ptrdiff_t>(whole.first + done + i);
      return cpu().widen(like, column + row * x.row_stride, count, values.data() + place);
    };
    const bool joined = x.row_stride == like.stride * static_cast<std::ptrdiff_t>(p);
    bool exact = !joined || widen(0, 0, job.rows * p, 0);
    for (size_t r = 0; exact && !joined && r < (by_columns ? p : job.rows); ++r)
      exact = by_columns ? widen(0, r, job.rows, r * most) : widen(r, 0, p, r * p);
    if (whole.y) job.y = static_cast<const char*>(whole.y) + done * sizeof(double);
    if (whole.out) job.out = whole.out + done;
    if (!exact || !cpu().combine_quickly(job, squares)) return false;
  }
  return true;
}

}  // namespace

std::optional<kernels::FloatArray> float_array(const Matrix& X) {
  const std::optional array = plain_array(X);
  return array && is_direct(*array) ? array : std::nullopt;
}

std::optional<double> quick_pass(const Matrix& X, const Column* y, const kernels::Linear& model,
                                 double* out, Workers& workers) {
  const std::optional array = plain_array(X);
  if (!array || X.rows() < line ||
      (y && !(is_plain(*y, Type::f64) && y->stride == sizeof(double) && y->size == X.rows())))
    return std::nullopt;
  const auto* targets = y ? static_cast<const char*>(y->data) : nullptr;
  const bool along_columns = array->row_stride == kernels::value_size(array->type);
  const size_t tasks = count_tasks(X, along_columns);
  // With few rows, even shares count for more than whole tiles.
  const size_t tile_rows = X.rows() / tasks >= 4 * tile ? tile : along_columns ? line : 1;
  const auto combine = is_direct(*array) ? cpu().combine_quickly : combine_converted;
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
                   if (!failed && !combine(job, squares)) failed = true;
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
