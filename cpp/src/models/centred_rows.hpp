#pragma once

#include <memory>
#include <vector>

#include "input/table.hpp"
#include "support/buffer.hpp"
#include "support/workers.hpp"
#include "values/double_double.hpp"

namespace gramfit::detail {

/// A copy of a table's present rows, each times the root of its weight, with the intercept taken
/// out. That leaves one row fewer, and a model with no intercept that has the same slopes, rss and
/// evidence.
struct CentredRows {
  /// Throws Error on an invalid value, or if the squares leave float64's range.
  CentredRows(const Table& table, bool intercept, Workers& workers);

  /// Variable j: a column, or a target from p on.
  std::span<const double> variable(size_t j) const { return {values->data() + j * rows, rows}; }
  /// X with a row for each of its columns.
  Matrix transposed() const { return row_major(values->data(), p, rows); }

  size_t p, k, rows = 0;
  std::shared_ptr<Buffer> values = std::make_shared<Buffer>();
  std::vector<double> roots;  ///< Of these rows' weights.
  std::vector<DoubleDouble> means;
  std::vector<double> squares;  ///< Of each variable, as it is here.
  double weight = 0;
  kernels::Tally tally;
};

/// Reads rows [first, first + rows) of some columns, less their shifts, and calls
/// `visit(column, row, values)` with each run of them.
void each_run(std::span<const Column> columns, const double* shifts, size_t first, size_t rows,
              Callback<size_t, size_t, std::span<const double>> visit);

}  // namespace gramfit::detail
