#pragma once

#include <optional>
#include <vector>

#include "kernels/dispatch.hpp"
#include "values/solution.hpp"

namespace gramfit::detail {

/// The accuracy promise.
inline constexpr double promised_error = 1e-10;

/// Moments that were solved in plain precision.
struct PlainResult {
  Shape shape;
  ConstMomentsView sums;
  ConstRecordView record;
  ConstFactorView factor;
  double inflation = 1;
  /// The rows of the whole job over those that were summed.
  double growth = 1;
  /// The moments will serve other fits, in which any parameter may be near 0.
  bool reused = false;
  double ridge = 0;
};

/// Estimates the relative errors of such a result, as the accuracy promise measures them. It judges
/// the columns that were kept, and cannot say whether the others are truly aliased.
class PlainError {
 public:
  explicit PlainError(const PlainResult& result, double tolerance = promised_error);

  /// Whether the factor, and so each standard error over sigma, is within the tolerance.
  bool columns_within();
  /// Whether a target's parameters and rss are too.
  bool target_within(size_t target);
  /// Whether a target's rss is more than the rounding of its squares.
  bool resolves(size_t target) const;
  /// Whether all is, and no column was dropped.
  bool all_within();
  /// The largest norm of its terms, over sigma, that a correction may have if it was solved with
  /// this factor from exact products. Only for columns that are within the tolerance.
  double largest_correction() const;

 private:
  bool eigenvalue_within(double limit);
  double largest_eigenvalue() const;

  PlainResult result_;
  double allowed_;             ///< The tolerance, in units of the products' error.
  std::vector<double> norms_;  ///< Squared.
  double trace_ = 0, largest_diagonal_ = 1;
  std::optional<double> eigenvalue_;
};

}  // namespace gramfit::detail
