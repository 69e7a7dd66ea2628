// Predictions and residuals in parts: absorbed effects, sparse columns, and the dense ones.
#pragma once

#include <span>

#include "effects/lookup.hpp"

namespace gramfit::detail {

/// Writes a value for each row and model, row-major: the residuals if the table has targets.
void write_partwise(const Table& table, std::span<const kernels::Linear> models,
                    const EffectsLookup& effects, std::span<double> out, Workers& workers);

}  // namespace gramfit::detail
