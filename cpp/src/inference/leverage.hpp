#pragma once

#include <algorithm>

#include "values/margins.hpp"
#include "values/solution.hpp"

namespace gramfit::detail {

/// A row whose leverage is within this of 1 determines its own fitted value.
inline double unit_leverage_tolerance(const Solution& solution) {
  constexpr double least_condition = 100;  // A sum over the parameters rounds even so.
  return least_margin * std::max(solution.record().condition(), least_condition);
}

}  // namespace gramfit::detail
