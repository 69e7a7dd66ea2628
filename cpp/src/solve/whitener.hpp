#pragma once

#include <mutex>
#include <vector>

#include "passes/row_pass.hpp"
#include "values/solution.hpp"

namespace gramfit::detail {

/// Takes blocks into a solution's orthonormal basis.
class Whitener {
 public:
  explicit Whitener(const Solution& solution);

  /// Writes a column for each parameter. It centres the block's columns of X in place.
  void operator()(const RowBlock& block, double* out) const;
  /// Its two halves. `factors`, if given, multiply the rows. `ones` is what stands for the
  /// intercept's column; null for ones.
  void centre(const RowBlock& block, const double* factors, double* out) const;
  void apply(const double* ones, const double* x, size_t rows, double* out) const;
  /// The sum of squares of each row of those columns.
  void squared_norms(const double* columns, size_t rows, double* out) const;
  double work_per_row() const {
    return square(real(solution_.p)) / 2 + work::scalar_step * real(solution_.p);
  }

 private:
  /// Made on first use, since some only centre.
  const double* matrix() const;

  const Solution& solution_;
  std::vector<DoubleDouble> means_;
  mutable std::once_flag made_;
  mutable std::vector<double> matrix_;
  std::vector<size_t> lengths_;
};

}  // namespace gramfit::detail
