// From the effects that the solver found to those that a fit reports.
#pragma once

#include <span>
#include <vector>

#include "effects/rank.hpp"
#include "values/effects.hpp"

namespace gramfit::detail {

/// The factors in the order in which they were given, with their levels but no values yet.
std::vector<FactorEffects> empty_effects(const Factors& factors, const EffectsRank& rank);

/// Adds those of one target, which it first shifts between the factors as dummies would have them.
void append_effects(const Factors& factors, const EffectsRank& rank, std::span<DoubleDouble> values,
                    bool with_low_parts, std::vector<FactorEffects>& out);

}  // namespace gramfit::detail
