#pragma once

#include <algorithm>
#include <cmath>
#include <span>
#include <vector>

#include "effects/reduced_system.hpp"

namespace gramfit::detail {

/// The share of its terms by which the sum of a level is off, with the steps that follow it. A sum
/// of n terms is off by some sqrt(n) roundings, and by more if they are alike.
struct SumRounding {
  /// A level is taken to have as many terms as its weight, within these bounds.
  double least_terms = 0, most_terms = 0;

  double of(double weight) const {
    return 0x1p-51 + 0x1p-53 * std::sqrt(std::clamp(weight, least_terms, most_terms));
  }
  double most() const { return of(most_terms); }
};

/// Replaces right-hand sides of the reduced system by their solutions. They are sums by level of
/// variables with the norms `sizes`. Returns for each variable the norm of the error that is left
/// in its fitted values.
std::vector<double> solve_levels(ReducedSystem& system, double* lines,
                                 std::span<const double> sizes, SumRounding rounding);

}  // namespace gramfit::detail
