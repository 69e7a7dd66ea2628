// Passes that give a result for each row.
#pragma once

#include <array>
#include <optional>
#include <vector>

#include "input/table.hpp"
#include "passes/work.hpp"
#include "support/workers.hpp"
#include "values/record_view.hpp"

namespace gramfit::detail {

/// What the tasks of a pass add up, in a fixed order.
struct RowTotals {
  kernels::Tally tally;
  std::array<double, 3> sums{};
  std::vector<DoubleDouble> pairs;  ///< See `RowJob::pairs`.

  void operator+=(const RowTotals& other);
  bool sound() const { return !tally.fault && is_finite(sums[0] + sums[1] + sums[2]); }
};

/// The function that some parameters give. `low` may be null.
kernels::Linear linear(const Shape& shape, const double* params, const double* low);
kernels::Linear linear(ConstRecordView record, size_t target);

/// A block of a table's rows, as they are, and columns to work in.
class RowBlock {
 public:
  /// Doubles of memory that one needs.
  static size_t size(const Table& table, size_t spare);

  /// Loads and weighs `count` rows. If `in_place` gives the `skipped` columns of X, the reader has
  /// only those of y, and X serves for nothing but `combine`.
  RowBlock(kernels::Reader& reader, double* memory, size_t from, size_t count,
           kernels::Tally& tally, const kernels::FloatArray* in_place = nullptr,
           size_t skipped = 0);

  /// sqrt(weight * count), or 0 for a row that is absent or dropped.
  const double* roots() const { return block_.values; }
  /// Column j of the table.
  double* column(size_t j) const { return block_.values + (1 + j - skipped_) * pitch_; }
  /// What rounding took from its long integers; null if it took nothing from any column.
  const double* remainders(size_t j) const {
    return has_remainders_ ? block_.low + (1 + j - skipped_) * pitch_ : nullptr;
  }
  double* spare(size_t j) const { return spare_ + j * pitch_; }
  double weight(size_t i) const { return weighted_ ? block_.scratch[i] : 1; }
  double count(size_t i) const { return counted_ ? block_.scratch[pitch_ + i] : 1; }
  bool absent(size_t i) const { return weight(i) == 0 || count(i) == 0; }

  /// Writes the predictions of a model, or the residuals of a target if one is given. The
  /// first call also prefetches the rows to come.
  void combine(const kernels::Linear& model, std::optional<size_t> target, double* out) const;
  /// The last step of that: what long integers have beyond their rounded values.
  void add_remainders(const kernels::Linear& model, std::optional<size_t> target,
                      double* out) const;
  /// To their last digit.
  void residuals(ConstRecordView record, size_t target, double* out) const {
    combine(linear(record, target), target, out);
  }

  /// Notes a fault if a value is not finite although its row has no NaN.
  void check(const double* values, RowTotals& totals) const;
  /// Checks `count` columns, and writes them to a row-major array of `targets`, from `target` on.
  void write(const double* columns, size_t target, size_t count, size_t targets,
             std::span<double> out, RowTotals& totals) const;

  size_t first, rows;  ///< Positions, which are rows unless the source has an order.

 private:
  kernels::Block block_;
  kernels::Reader& reader_;
  const kernels::FloatArray* in_place_;
  size_t skipped_, pitch_;
  double* spare_;
  bool weighted_, counted_, has_remainders_;
};

struct RowJob {
  size_t spare;         ///< Columns to work in.
  double work_per_row;  ///< Beyond reading it.
  Callback<const RowBlock&, RowTotals&> visit;
  /// Set if `visit` needs X only to combine it, and notes a fault or a sum that is not finite
  /// wherever the outcome is not. X is then read in place until that happens.
  bool only_combines = false;
  size_t pairs = 0;               ///< How many sums `RowTotals::pairs` holds.
  const double* scale = nullptr;  ///< If given, a power of two to multiply each column by.
};

/// Visits every block, on several threads. Throws Error on an invalid value, or if a sum overflows.
RowTotals each_block(const Rows& rows, Workers& workers, const RowJob& job);

/// Refuses X and y of another width than the solution's.
void check_widths(const Shape& shape, const Table& table);

/// The table of a call that writes a value for each row and target, NaN for a row with NaN.
Table output_table(const Shape& shape, const Matrix& X, const Matrix* y, std::span<double> out,
                   const Options& options);

}  // namespace gramfit::detail
