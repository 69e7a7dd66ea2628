#pragma once

#include <memory>
#include <vector>

#include "input/row_copy.hpp"
#include "input/table.hpp"
#include "models/centred_entries.hpp"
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

  std::span<const double> target(size_t t) const { return targets.subspan(t * rows, rows); }
  /// X with a row for each of its columns.
  Matrix transposed() const { return x->transposed(); }

  size_t p, k, rows = 0;
  std::shared_ptr<const RowCopy> x;
  std::span<const double> targets;  ///< One after another.
  std::vector<double> roots;        ///< Of these rows' weights.
  std::vector<DoubleDouble> means;
  std::vector<double> squares;  ///< Of each variable, as it is here.
  double weight = 0;
  kernels::Tally tally;

 private:
  void copy_dense(const Table& table, std::span<const size_t> variables, Workers& workers);
  void copy_entries(const CentredEntries& sparse, std::span<const size_t> dense);

  bool intercept_;
  size_t heaviest_ = 0;
  double heaviest_share_ = 0;  ///< Its root, over that of all the weight.
  std::vector<size_t> picks_;  ///< The table's row that each of these is.
  std::shared_ptr<Buffer> values_ = std::make_shared<Buffer>();  ///< The dense variables.
};

/// Reads rows [first, first + rows) of some columns, less their shifts, and calls
/// `visit(column, row, values)` with each run of them.
void each_run(std::span<const Column> columns, const double* shifts, size_t first, size_t rows,
              Callback<size_t, size_t, std::span<const double>> visit);

}  // namespace gramfit::detail
