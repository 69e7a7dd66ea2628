#pragma once

#include "gramfit/fit.hpp"
#include "values/record_view.hpp"

namespace gramfit::detail {

/// One statistic of a record, under the classical covariance.
double statistic(ConstRecordView record, Statistic which, std::size_t target);

}  // namespace gramfit::detail
