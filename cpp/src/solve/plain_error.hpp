#pragma once

#include "kernels/dispatch.hpp"
#include "values/solution.hpp"

namespace gramfit::detail {

/// A solved plain pass.
struct PlainResult {
  Shape shape;
  ConstMomentsView sums;
  ConstRecordView record;
  ConstFactorView factor;
  double inflation;
  /// The rows of the whole job over those that were summed.
  double growth = 1;
  /// The moments will serve other fits, in which any parameter may be near 0.
  bool reused = false;
};

/// Whether the estimated relative error of every parameter, standard error and residual sum of
/// squares is at most `tolerance`, as the accuracy promise measures it.
bool plain_error_within(const PlainResult& result, double tolerance);

}  // namespace gramfit::detail
