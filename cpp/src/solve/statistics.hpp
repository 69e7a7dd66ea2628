#pragma once

#include "gramfit/fit.hpp"
#include "kernels/dispatch.hpp"

namespace gramfit::detail {

/// rss / df_resid, or NaN if no degree of freedom is left.
double residual_variance(const double* record, Record at, std::size_t target);

/// One statistic of a record, under the classical covariance.
double statistic(const double* record, Record at, Statistic which, std::size_t target);

}  // namespace gramfit::detail
