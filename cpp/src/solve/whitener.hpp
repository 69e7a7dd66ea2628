#pragma once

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
  /// Its two halves. `ones` is what stands for the intercept's column; null for ones.
  void centre(const RowBlock& block) const;
  void apply(const double* ones, const double* x, size_t rows, double* out) const;
  /// The sum of squares of each row of those columns.
  void squared_norms(const double* columns, size_t rows, double* out) const;
  double work_per_row() const { return square(real(solution_.p)) / 2 + 20 * real(solution_.p); }

 private:
  const Solution& solution_;
  std::vector<double> matrix_;
  std::vector<size_t> lengths_;
};

}  // namespace gramfit::detail
