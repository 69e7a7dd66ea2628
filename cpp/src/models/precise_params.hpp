#pragma once

#include <vector>

#include "gramfit/coefficients.hpp"
#include "kernels/double_double.hpp"
#include "values/solution.hpp"

namespace gramfit::detail {
namespace {  // As Pair is.

using Precise = DoubleDouble;

/// A target's intercept, 0 if there is none, and then its slopes.
[[maybe_unused]] std::vector<Precise> precise_params(const Solution& s, size_t target) {
  std::vector<Precise> params(1 + s.p);
  for (size_t j = 0; j < s.params(); ++j) {
    params[1 - s.lead() + j] = {s.values[s.record().values(target) + j],
                                s.values[s.record().low(target) + j]};
  }
  return params;
}

[[maybe_unused]] void append(Coefficients& coefficients, const std::vector<Precise>& params) {
  for (const auto [high, low] : params) {
    coefficients.params.push_back(high);
    coefficients.low.push_back(low);
  }
}

}  // namespace
}  // namespace gramfit::detail
