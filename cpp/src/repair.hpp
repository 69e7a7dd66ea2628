#pragma once

#include <vector>

#include "stages.hpp"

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
};

/// Refits the marked targets of a record from the rows, and clears the marks. Returns the stages
/// that it found for each. The moments serve as workspace, and are as before when it returns.
std::vector<Stages> repair(const Solved& fit, Workers& workers, Buffer& space, double* record);

}  // namespace gramfit::detail
