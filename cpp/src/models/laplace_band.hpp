#pragma once

#include <optional>

#include "models/interior_point.hpp"

namespace gramfit::detail {

/// Minimises the absolute error of many rows by way of the few that lie near the fit. If that would
/// not pay or does not succeed, it gives nothing, but may have moved the parameters.
std::optional<Progress> minimise_in_band(Reweighting& problem, double typical);

}  // namespace gramfit::detail
