// What float64 has room for: the limits on the size of a value, a sum or a result.
#pragma once

#include "support/lines.hpp"

namespace gramfit::detail {

/// Sums of squares must lie within [1 / square_limit, square_limit], which leaves room for
/// their low parts and for the inverse of a nearly singular matrix.
inline constexpr double square_limit = 1e250;
/// A like bound on single weighted values, which implies that one.
inline constexpr double value_limit = 1e120;
/// A like bound on a value and on its weight, each taken alone, which implies both.
inline constexpr double usual_limit = 1e60;
/// Under this, which only long decay reaches, the low part of a sum of squares has underflowed.
inline constexpr double least_pivot_square = 1e-285;
/// Under this, a result is about to lose digits to underflow.
inline constexpr double least_result = 1e-305;

GRAMFIT_INLINE bool squares_in_range(double sum) {
  return sum >= 1 / square_limit && sum <= square_limit;
}

/// For the magnitudes of the largest and the smallest of some weighted values that are not 0. V is
/// double, or a vector of them.
template <class V>
GRAMFIT_INLINE auto values_out_of_range(V largest, V smallest) {
  return (largest > value_limit) | (smallest < 1 / value_limit);
}
/// For the magnitude of one that is not 0.
GRAMFIT_INLINE bool value_out_of_range(double size) { return values_out_of_range(size, size) != 0; }

/// Whether a standard error is NaN or 0, or has a square that float64 holds in full.
GRAMFIT_INLINE bool can_square(double error) {
  return !(error > 1e154 || (error > 0 && error < 1e-153));
}

}  // namespace gramfit::detail
