#pragma once

#include <vector>

#include "solve/stages.hpp"

namespace gramfit::detail {

using kernels::is_marked;

inline bool any_marked(const double* record, Record at) {
  for (size_t t = 0; t < at.targets; ++t) {
    if (is_marked(record, at, t)) return true;
  }
  return false;
}

/// The rows of a fit, their extended moments, and how those were read and solved.
struct Solved {
  const Rows& rows;
  Shape shape;
  State sums;
  kernels::Problem problem;
  const double* scale;  ///< What each column was multiplied by, or null.
  /// If given, it takes the place of least squares: it fits what the stages leave of their target,
  /// whose moments are then in `sums`, and writes that target's rss and parameters to a record.
  const Callback<const Stages&, double*>* correct = nullptr;
};

/// Refits the marked targets of a record from the rows, and clears the marks. Returns the stages
/// that it found for each. The moments serve as workspace, and are as before when it returns.
std::vector<Stages> repair(const Solved& fit, Workers& workers, Buffer& space, double* record);

}  // namespace gramfit::detail
