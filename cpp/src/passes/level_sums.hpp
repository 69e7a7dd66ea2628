#pragma once

#include <span>
#include <vector>

#include "input/key_slots.hpp"
#include "passes/row_pass.hpp"

namespace gramfit::detail {

/// Sums by level, for some factors at once. Each has a line for each of its levels, of `width`
/// variables and then the weight, and the factors' lines follow each other.
class LevelSums {
 public:
  struct Job {
    size_t width;
    Precision precision;
    /// Says what to sum of a block. It is given the block's own columns, and may use `spare` more.
    Callback<const RowBlock&, RowTotals&, kernels::WeightedRows&> choose;
    size_t spare = 0, pairs = 0;
    double work_per_row = 0;
  };

  LevelSums(const Table& table, std::span<const KeySlots* const> factors, const Job& job,
            Workers& workers);

  size_t step() const { return step_; }
  /// The lines, each sum rounded to float64.
  double* lines() const { return lines_.data(); }
  Buffer release() { return std::move(lines_); }
  const RowTotals& totals() const { return totals_; }
  /// How many rows were summed in one go, at most.
  size_t slice_rows() const { return slice_rows_; }

 private:
  size_t step_, slice_rows_;
  Buffer lines_;
  RowTotals totals_;
};

}  // namespace gramfit::detail
