// The penalty alpha |slopes|^2, for the fits that take one.
#pragma once

#include <optional>

#include "models/moments_data.hpp"
#include "support/message.hpp"

namespace gramfit::detail {

inline void check_alpha(std::optional<double> alpha) {
  if (alpha && !(*alpha >= 0 && *alpha <= square_limit)) {
    fail("alpha is ", *alpha, "; it must be from 0 to ", square_limit);
  }
}

/// A penalty determines every slope, so the rounding of the input then aliases no column.
inline kernels::Problem ridge_problem(const Moments::Data& data, bool intercept, double alpha) {
  return {.intercept = intercept,
          .rounding = data.rounding.data(),
          .centred_rule = alpha > 0,
          .ridge = alpha};
}

}  // namespace gramfit::detail
