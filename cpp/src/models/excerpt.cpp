#include "models/excerpt.hpp"

#include <algorithm>

namespace gramfit::detail {

Moments::Data excerpt(const Moments::Data& from, std::span<const size_t> variables,
                      std::optional<size_t> target) {
  Moments::Data part(variables.size(), 1);
  part.precision = from.precision;
  std::vector<size_t> picks(variables.begin(), variables.end());
  for (size_t j = 0; j < picks.size(); ++j) {
    if (picks[j] < from.p) part.rounding[j] = from.rounding[picks[j]];
  }
  if (target) picks.push_back(from.p + *target);
  part.sums().assign_picked(from.sums(), picks);
  return part;
}

Moments::Data products_of(const Moments::Data& from, std::span<const size_t> variables,
                          bool intercept) {
  Moments::Data part = excerpt(from, variables, std::nullopt);
  for (size_t j = 0; intercept && j < part.p; ++j) part.sums().mean(j).set({});
  return part;
}

}  // namespace gramfit::detail
