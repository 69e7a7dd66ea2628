#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "effects/factors.hpp"

namespace gramfit::detail {

/// Beside the two largest factors, the rank is exact for others that have so many levels in all.
inline constexpr size_t most_small_levels = 1000;

struct EffectsRank {
  size_t rank = 1;
  bool exact = true;
  /// As `FactorEffects::freedom`, for all levels.
  std::vector<std::uint32_t> freedom;
  /// For each level of the two largest factors, a number that names its part. Empty if the rows
  /// connect them all.
  std::vector<std::uint32_t> parts;
};

/// That of the dummies of some factors, given in rising order, and a constant.
EffectsRank rank_of(const Factors& factors, std::span<const size_t> chosen, Workers& workers);

}  // namespace gramfit::detail
