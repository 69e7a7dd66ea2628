// When a residual counts as rounding. docs/accuracy.md defines the margin.
#pragma once

#include "support/lines.hpp"

namespace gramfit::detail {

/// The rounding that a column is assumed to carry, relative to its norm.
inline constexpr double rounding_f64 = 1e-14;
inline constexpr double rounding_f32 = 3e-8;
/// Integers carry none. This is what a mean in double-double adds.
inline constexpr double rounding_integer = 1e-29;
/// Moments cannot tell a residual from 0 if it is under this share of the norms that cancel in it.
inline constexpr double least_margin = 1e-14;
/// A column or target with less of a margin is *weak*: moments give too few digits of its residual.
inline constexpr double weak_margin = 1e-9;
/// A prediction is summed in plain float64 if its terms are no larger than this many times the
/// result, or the size that the result is to be held against. It then has 12 digits or more.
inline constexpr double most_cancellation = 2048;

/// The largest residual that counts as 0, given the norms that cancel in it: about the means, and
/// of the means themselves.
template <class V>
GRAMFIT_INLINE V exact_residual(V spread, V level) {
  return least_margin * spread + rounding_integer * level;
}

}  // namespace gramfit::detail
