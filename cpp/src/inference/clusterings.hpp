#pragma once

#include <span>
#include <vector>

#include "input/key_slots.hpp"
#include "values/solution.hpp"

namespace gramfit::detail {

/// Each one more doubles the passes over the rows.
inline constexpr size_t most_clusterings = 8;

/// Sets the meat of a solution whose errors are clustered in several ways. `one_way(slots, target,
/// meat)` gives the meat for any one set of clusters, as `Solution::meat` has it.
void combine_clusterings(Solution& solution, std::span<const KeySlots* const> clusterings,
                         Callback<const KeySlots&, size_t, std::vector<double>&> one_way,
                         Workers& workers);

}  // namespace gramfit::detail
