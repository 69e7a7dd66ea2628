#pragma once

#include <vector>

#include "input/table.hpp"
#include "solve/column_change.hpp"
#include "solve/solver.hpp"

namespace gramfit::detail {

/// Solves plain moments, and repairs the columns that they cannot resolve.
class WeakColumns {
 public:
  /// `sums` are the moments of the rows. They lose the products of any column that is repaired.
  WeakColumns(const Rows& rows, const Shape& shape, MomentsView sums, double inflation,
              const kernels::Problem& problem);

  /// Writes a record and a factor, and marks the targets that need a repair of their own. Returns
  /// false if the extended pass is needed, or would be quicker.
  bool fit(Workers& workers, Buffer& space, RecordView record, FactorView factor);

  /// After that: fits a target whose products with the columns are exact. Returns whether the
  /// result keeps the promise.
  bool solve(ConstMomentsView sums, size_t target, RecordView record) const;
  /// Once the marked targets have been repaired.
  void finish(RecordView record) const;

 private:
  struct Original {
    DoubleDouble mean, squares;
    double size;   ///< The norm that margins use.
    double slack;  ///< Its s in the aliasing rule.
  };

  bool is_affordable(size_t residuals) const;
  bool has_huge_offset() const;
  bool is_blank(size_t j) const;
  double alias_bound(std::span<const double> combination) const;
  /// Gives the dropped columns that may not be aliased new combinations. Returns whether it did.
  bool choose(ConstFactorView factor);
  bool measure(Workers& workers);
  void restore_moments();
  bool restore_factor(FactorView factor, double& condition) const;
  void write(std::span<DoubleDouble> slopes, size_t target, RecordView record) const;

  const Rows& rows_;
  Shape shape_;
  MomentsView sums_;
  double inflation_;
  kernels::Problem problem_;
  std::vector<Original> originals_;
  std::vector<double> rounding_;  ///< Of the new columns.
  ColumnChange change_;
  std::vector<size_t> blanks_;  ///< Columns that are zeros, or too small to square.

  Buffer copy_;
  ConstFactorView factor_;  ///< Of the new columns.
  std::vector<double> sizes_, unit_errors_;
  double rank_ = 0, largest_correction_ = 0;
};

}  // namespace gramfit::detail
