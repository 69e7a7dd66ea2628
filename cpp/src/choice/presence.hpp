#pragma once

#include <vector>

#include "passes/row_pass.hpp"

namespace gramfit::detail {

/// Each row's count, or 0 if it is absent or dropped. Given as counts, these keep to the same rows
/// whichever columns are read.
inline std::vector<double> present_counts(const Table& table, Workers& workers) {
  std::vector<double> counts(table.rows());
  const auto visit = [&](const RowBlock& block, RowTotals&) {
    for (size_t i = 0; i < block.rows; ++i)
      counts[block.first + i] = block.roots()[i] != 0 ? block.count(i) : 0;
  };
  each_block(table, workers, {0, work::scalar_step, visit});
  return counts;
}

}  // namespace gramfit::detail
