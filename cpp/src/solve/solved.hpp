#pragma once

#include "solve/stages.hpp"

namespace gramfit::detail {

class WeakColumns;

/// The rows of a fit, their moments, and how those were read and solved.
struct Solved {
  const Rows& rows;
  Shape shape;
  MomentsView sums;
  kernels::Problem problem;
  const double* scale;  ///< What each column was multiplied by, or null.
  /// If given, it takes the place of least squares: it fits what the stages leave of their target,
  /// whose moments are then in `sums`, and writes that target's rss and parameters to a record.
  const Callback<const Stages&, RecordView>* correct = nullptr;
  /// Given if the moments are plain. Its factor then solves for the corrections.
  const WeakColumns* plain = nullptr;
};

}  // namespace gramfit::detail
