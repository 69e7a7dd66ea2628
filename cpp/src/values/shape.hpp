#pragma once

#include "support/message.hpp"
#include "values/layouts.hpp"

namespace gramfit::detail {

/// A model of `k` targets on `p` columns.
struct Shape {
  size_t p = 0, k = 0;
  bool intercept = false;

  /// How many parameters come before the slopes.
  size_t lead() const { return intercept ? 1 : 0; }
  size_t params() const { return p + lead(); }

  void check_target(size_t target) const {
    if (target >= k) fail("there is no target ", target, "; there are ", k);
  }
};

/// Refuses a model with neither columns nor an intercept.
inline void require_params(const Shape& shape) {
  if (shape.params() == 0)
    fail("X has no columns and there is no intercept; there is nothing to fit");
}

}  // namespace gramfit::detail
