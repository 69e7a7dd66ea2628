#include "models/excerpt.hpp"

#include <algorithm>

namespace gramfit::detail {

Moments::Data excerpt(const Moments::Data& from, std::span<const size_t> variables,
                      std::span<const size_t> targets) {
  Moments::Data part(variables.size(), std::max(targets.size(), size_t{1}));
  part.precision = from.precision;
  std::vector<size_t> picks(variables.begin(), variables.end());
  for (size_t j = 0; j < picks.size(); ++j) {
    if (picks[j] < from.p) part.rounding[j] = from.rounding[picks[j]];
  }
  for (const size_t t : targets) picks.push_back(from.p + t);
  part.sums().assign_picked(from.sums(), picks);
  return part;
}

Moments::Data products_of(const Moments::Data& from, std::span<const size_t> variables,
                          bool intercept) {
  Moments::Data part = excerpt(from, variables, {});
  for (size_t j = 0; intercept && j < part.p; ++j) part.sums().mean(j).set({});
  return part;
}

}  // namespace gramfit::detail
