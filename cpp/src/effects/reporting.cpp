#include "effects/reporting.hpp"

#include <algorithm>
#include <optional>

namespace gramfit::detail {
namespace {

/// Calls `visit(level)` for each of a factor's levels that has rows, numbered among all.
template <class Visit>
void each_used(const Factors& factors, size_t f, Visit visit) {
  for (size_t level = factors.offset(f), end = factors.offset(f + 1); level < end; ++level) {
    if (factors.level_weights[level] > 0) visit(level);
  }
}

/// Moves a constant from one factor to another in each part, so that its first level there has 0.
void shift_effects(const Factors& factors, size_t from, size_t to,
                   std::span<const std::uint32_t> parts, std::span<DoubleDouble> values) {
  std::vector<std::optional<DoubleDouble>> shifts(parts.empty() ? 1 : factors[1].size());
  const auto shift_of = [&](size_t level) -> auto& {
    return shifts[parts.empty() ? 0 : parts[level]];
  };
  each_used(factors, from, [&](size_t level) {
    if (!shift_of(level)) shift_of(level) = values[level];
    values[level] = values[level] - shift_of(level).value_or(DoubleDouble{});
  });
  each_used(factors, to, [&](size_t level) {
    values[level] = values[level] + shift_of(level).value_or(DoubleDouble{});
  });
}

}  // namespace

std::vector<FactorEffects> empty_effects(const Factors& factors, const EffectsRank& rank) {
  std::vector<FactorEffects> out(factors.size());
  for (size_t f = 0; f < factors.size(); ++f) {
    FactorEffects& own = out[factors.given_place(f)];
    own.keys.reserve(factors[f].size());
    each_used(factors, f, [&](size_t level) {
      own.keys.push_back(factors[f].distinct()[level - factors.offset(f)]);
      if (!rank.freedom.empty()) own.freedom.push_back(rank.freedom[level]);
    });
  }
  return out;
}

void append_effects(const Factors& factors, const EffectsRank& rank, std::span<DoubleDouble> values,
                    bool with_low_parts, std::vector<FactorEffects>& out) {
  if (!rank.parts.empty()) {
    const size_t later = factors.given_place(0) > factors.given_place(1) ? 0 : 1;
    shift_effects(factors, later, 1 - later, rank.parts, values);
  }
  size_t first = 0;
  while (factors.given_place(first) != 0) ++first;
  for (size_t f = 0; f < factors.size(); ++f) {
    if (f != first) shift_effects(factors, f, first, {}, values);
  }
  for (size_t f = 0; f < factors.size(); ++f) {
    FactorEffects& own = out[factors.given_place(f)];
    own.values.reserve(own.keys.size());
    each_used(factors, f, [&](size_t level) {
      own.values.push_back(values[level].hi);
      if (with_low_parts) own.low.push_back(values[level].lo);
    });
  }
}

}  // namespace gramfit::detail
