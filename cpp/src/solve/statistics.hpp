#pragma once

#include "gramfit/fit.hpp"
#include "values/effects.hpp"
#include "values/record_view.hpp"

namespace gramfit::detail {

/// At the sigma that suits this rss best.
double greatest_log_likelihood(double nobs, double log_weight, double rss);

/// One statistic of a record, under the classical covariance.
double statistic(ConstRecordView record, Statistic which, std::size_t target,
                 const Effects* effects = nullptr);

/// The squares that the model explains, its effects included.
double explained_squares(ConstRecordView record, std::size_t target, const Effects* effects);

}  // namespace gramfit::detail
