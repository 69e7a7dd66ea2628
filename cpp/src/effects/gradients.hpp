#pragma once

#include <span>
#include <vector>

#include "effects/reduced_system.hpp"

namespace gramfit::detail {

/// Replaces right-hand sides of the reduced system by their solutions. They are sums by level of
/// variables with the norms `sizes`, each off by the share `rounding` of its terms. Returns for
/// each variable the norm of the error that is left in its fitted values.
std::vector<double> solve_levels(ReducedSystem& system, double* lines,
                                 std::span<const double> sizes, double rounding);

}  // namespace gramfit::detail
