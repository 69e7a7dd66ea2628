#pragma once

#include <algorithm>

#include "models/reweighting.hpp"

namespace gramfit::detail {

/// The share by which a Laplace fit's absolute error may exceed the least, and what it aims for,
/// since the last steps are the quickest.
inline constexpr double promised_gap = 1e-11, aimed_gap = 1e-13;

struct Progress {
  double error;  ///< The sum of cost * |residual|.
  double gap;    ///< The most by which that can exceed its least value.

  /// `typical` is what the error would be with no wild rows.
  bool within(double share, double typical) const {
    return gap <= share * std::min(error, typical);
  }
};

/// Moves the problem's parameters until the gap is within `aim`, or stops shrinking.
Progress minimise_absolute_error(Reweighting& problem, double typical, double aim);

}  // namespace gramfit::detail
