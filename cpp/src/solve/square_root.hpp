#pragma once

#include <span>
#include <vector>

#include "solve/solver.hpp"
#include "values/solution.hpp"

namespace gramfit::detail {

/// A least-squares problem as a few short vectors with the same products as its variables: their
/// coordinates in an orthonormal basis of the columns' span. They come from the factorisation in
/// double-double, so rounding them costs the condition number and not its square.
class SquareRoot {
 public:
  SquareRoot(ConstMomentsView sums, kernels::Problem problem, Workers& workers, Buffer& space);

  /// How many coordinates there are: the rank, less any intercept.
  size_t size() const { return kept_.size(); }
  /// The column from which each coordinate was made.
  std::span<const size_t> kept() const { return kept_; }
  /// Of a column, or of what the columns explain of a target.
  std::span<const double> variable(size_t j) const { return {values_.data() + j * size(), size()}; }
  /// The fit on all columns.
  const Solution& solution() const { return solution_; }

 private:
  Solution solution_;
  std::vector<size_t> kept_;
  std::vector<double> values_;
};

}  // namespace gramfit::detail
