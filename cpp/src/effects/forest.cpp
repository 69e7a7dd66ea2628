#include "effects/forest.hpp"

#include <algorithm>
#include <numeric>

#include "support/stretches.hpp"

namespace gramfit::detail {

Forest::Forest(const Factors& factors, size_t main, size_t other, Workers& workers)
    : main_codes_(factors[main].codes()),
      first_rows_(factors[main].size(), no_row),
      parents_(factors[other].size()),
      parts_(factors.used_levels(other)) {
  std::iota(parents_.begin(), parents_.end(), 0U);
  const std::uint32_t* codes = factors[other].codes();
  for (size_t row = 0, rows = factors.rows(); row < rows && parts_ > 1; ++row) {
    if (row % grown_rows == 0) workers.poll();
    if (!factors.present(row)) continue;
    const size_t first = first_row(row);
    if (parents_[codes[row]] == parents_[codes[first]]) continue;
    const std::uint32_t a = root(codes[row]), b = root(codes[first]);
    if (a == b) continue;
    parents_[std::max(a, b)] = std::min(a, b);
    edges_.push_back({row, first});
    --parts_;
  }
}

std::uint32_t Forest::root(std::uint32_t level) {
  while (parents_[level] != level) level = parents_[level] = parents_[parents_[level]];
  return level;
}

}  // namespace gramfit::detail
