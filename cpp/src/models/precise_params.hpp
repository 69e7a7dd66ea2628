#pragma once

#include <vector>

#include "gramfit/coefficients.hpp"
#include "values/double_double.hpp"
#include "values/solution.hpp"

namespace gramfit::detail {
/// A target's intercept, 0 if there is none, and then its slopes.
inline std::vector<DoubleDouble> precise_params(ConstRecordView record, size_t target) {
  const Shape& shape = record.shape();
  std::vector<DoubleDouble> params(1 + shape.p);
  for (size_t j = 0; j < shape.params(); ++j)
    params[1 - shape.lead() + j] = record.param(target, j).value();
  return params;
}

inline void append(Coefficients& coefficients, const std::vector<DoubleDouble>& params) {
  for (const auto [high, low] : params) {
    coefficients.params.push_back(high);
    coefficients.low.push_back(low);
  }
}

}  // namespace gramfit::detail
