#pragma once

#include <cstdint>
#include <vector>

#include "support/buffer.hpp"
#include "values/double_double.hpp"

namespace gramfit::detail {

/// Combinations of effects are found among the whole numbers modulo this prime, where nothing is
/// rounded.
inline constexpr std::uint64_t effects_prime = (std::uint64_t{1} << 31U) - 1;

/// What a fit keeps of one absorbed factor.
struct FactorEffects {
  std::vector<std::int64_t> keys;  ///< Of the levels that had rows, rising.
  /// For each target in turn, an effect for each level. `low` may be empty.
  std::vector<double> values, low;
  /// One combination, drawn at random, of all the ways to change the effects but no fitted value. A
  /// new row is predicted only if its levels' numbers add up to 0. Empty if they always do.
  std::vector<std::uint32_t> freedom;

  DoubleDouble effect(size_t target, size_t level) const {
    const size_t at = target * keys.size() + level;
    return {values[at], low.empty() ? 0 : low[at]};
  }
};

/// The absorbed part of a model.
struct Effects {
  std::vector<FactorEffects> factors;
  size_t rank = 0;
  bool rank_is_exact = true;          ///< If not, it is a bound from above.
  std::vector<double> total_squares;  ///< Of each target, about its mean.
  /// With one factor only: a line of `step` doubles for each level, with the means of the columns
  /// and the targets and then the weight. `means_low` may be empty.
  Buffer means, means_low;
  size_t step = 0;
};

}  // namespace gramfit::detail
