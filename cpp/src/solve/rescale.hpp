#pragma once

#include <span>

#include "input/table.hpp"
#include "values/solution.hpp"

namespace gramfit::detail {

/// Takes a fit of columns that were multiplied by powers of two back to the units of the data: its
/// record, its factor and the means of its moments. Throws Error if float64 cannot hold a result.
void undo_scale(const Table& table, const Shape& shape, std::span<const double> scale,
                MomentsView sums, RecordView record, FactorView factor);

}  // namespace gramfit::detail
