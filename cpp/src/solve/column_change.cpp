#include "solve/column_change.hpp"

#include "kernels/dispatch.hpp"

namespace gramfit::detail {

// Each step changes only what the later ones do not read.

void ColumnChange::to_old(std::span<double> v) const {
  for (const auto& [j, weights] : combinations) {
    if (j < v.size() && v[j] != 0) cpu().add_multiple(weights.data(), v[j], j, v.data());
  }
}

void ColumnChange::to_old(std::span<DoubleDouble> v) const {
  for (const auto& [j, weights] : combinations) {
    for (size_t i = 0; i < j; ++i) v[i] = v[i] + v[j] * weights[i];
  }
}

void ColumnChange::to_new(std::span<DoubleDouble> v) const {
  for (auto it = combinations.rbegin(); it != combinations.rend(); ++it) {
    const auto& [j, weights] = *it;
    for (size_t i = 0; i < j; ++i) v[j] = v[j] + v[i] * weights[i];
  }
}

}  // namespace gramfit::detail
