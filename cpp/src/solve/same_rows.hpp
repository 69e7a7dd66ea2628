#pragma once

#include "kernels/api.hpp"
#include "values/solution.hpp"

namespace gramfit::detail {

/// Refuses rows that differ from those fitted, as far as their totals show.
void check_same_rows(const Solution& solution, size_t target, const kernels::Tally& tally,
                     double rss);

}  // namespace gramfit::detail
