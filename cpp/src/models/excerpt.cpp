#include "models/excerpt.hpp"

#include <algorithm>

namespace gramfit::detail {

Moments excerpt(const Moments::Data& from, std::span<const size_t> variables,
                std::optional<size_t> target) {
  auto part = std::make_unique<Moments::Data>(variables.size(), 1);
  part->precision = from.precision;
  const State whole = from.state(), out = part->state();
  const auto take = [&](size_t place, size_t source) {
    out.data[place] = whole.data[source];
    out.data[out.low() + place] = whole.data[whole.low() + source];
  };
  for (size_t i = 0; i < State::mean; ++i) take(i, i);
  std::vector<size_t> picks(variables.begin(), variables.end());
  if (target) picks.push_back(from.p + *target);
  for (size_t j = 0; j < picks.size(); ++j) {
    if (picks[j] < from.p) part->rounding[j] = from.rounding[picks[j]];
    take(State::mean + j, State::mean + picks[j]);
    take(out.diagonal(j), whole.diagonal(picks[j]));
    for (size_t i = j + 1; i < picks.size(); ++i) {
      const auto [first, second] = std::minmax(picks[i], picks[j]);
      if (first < from.p) take(out.cross(j) + i, whole.cross(first) + second);
    }
  }
  return Moments(std::move(part));
}

Moments products_of(const Moments::Data& from, std::span<const size_t> variables, bool intercept) {
  Moments part = excerpt(from, variables, std::nullopt);
  const State state = part.data().state();
  for (size_t j = 0; intercept && j < state.p; ++j)
    state.data[State::mean + j] = state.data[state.low() + State::mean + j] = 0;
  return part;
}

}  // namespace gramfit::detail
