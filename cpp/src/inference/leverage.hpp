#pragma once

#include <algorithm>

#include "values/solution.hpp"

namespace gramfit::detail {

/// A row whose leverage is within this of 1 determines its own fitted value.
inline double unit_leverage_tolerance(const Solution& solution) {
  return 1e-14 * std::max(solution.record().condition(), 100.0);
}

}  // namespace gramfit::detail
