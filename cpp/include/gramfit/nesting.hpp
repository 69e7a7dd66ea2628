// What two fits can show of whether one's columns lie in the span of the other's.
#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include "gramfit/fit.hpp"

namespace gramfit {

enum class Nesting : std::uint8_t {
  /// The column's mean, norm and product with y are those of a simple combination.
  shown,
  /// It is a dummy, and the large fit has a category of too many levels to try every union.
  possible,
  /// No simple combination has them. Another may: the fits do not hold enough to tell.
  not_shown,
};

/// A verdict for each column of `small`, from two fits that `compare` accepts. The simple
/// combinations of the large fit's columns are any one or two, rescaled, the sum of a run of
/// neighbours, and a union of one category's levels. Reads `poll`.
GRAMFIT_API std::vector<Nesting> nesting(const Fit& small, const Fit& large,
                                         const Options& options = {});

}  // namespace gramfit
