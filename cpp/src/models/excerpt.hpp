#pragma once

#include <span>

#include "models/moments_data.hpp"

namespace gramfit::detail {

/// The moments of some variables and targets, without names. Variables are numbered as in a
/// MomentsView, so a target may serve as a column, though the products of different targets are not
/// known and come out as 0. Without targets, it has one of zeros.
Moments::Data excerpt(const Moments::Data& from, std::span<const size_t> variables,
                      std::span<const size_t> targets);

/// The same with a target of zeros, and the means taken out if there is an intercept, so that a
/// model without one then stands for either kind.
Moments::Data products_of(const Moments::Data& from, std::span<const size_t> variables,
                          bool intercept);

/// |X slopes|^2, for the result of `products_of`.
inline double combined_squares(const Moments::Data& products, std::span<const double> slopes) {
  return cpu().residual_squares(products.sums().layout(), 0, false, slopes.data(), nullptr);
}

}  // namespace gramfit::detail
