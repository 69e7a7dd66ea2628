#pragma once

#include <functional>
#include <optional>
#include <span>

#include "models/spectrum.hpp"

namespace gramfit::detail {

/// Solves at an alpha. Gives nothing if the prior has drowned in rounding.
using RidgeSolver = std::function<std::optional<RidgeTerms>(double alpha)>;

/// The targets that have a say in alpha. A constant has none: any alpha fits it exactly. Nor,
/// beside others, has one that the columns fit exactly with observations to spare, since its
/// evidence grows without bound as alpha falls.
std::vector<size_t> informative_targets(const Moments& moments, const Options& options);

/// Finds the alpha at which the targets' summed evidence is greatest. Its last call of `solve` is
/// at that alpha. `squares` has those of the columns, and `observations` leaves out the
/// intercept's.
void maximise_evidence(std::span<const double> squares, double observations, bool any_target,
                       const std::function<Spectrum()>& reduce, const RidgeSolver& solve,
                       Workers& workers);

}  // namespace gramfit::detail
