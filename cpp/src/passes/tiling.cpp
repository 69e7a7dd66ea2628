#include "passes/tiling.hpp"

#include <algorithm>

#include "support/numbers.hpp"

namespace gramfit::detail {

// Tiles are cut evenly, because a thin one has too few sums to keep the multipliers busy.
Tiling::Tiling(size_t p, size_t k, Precision precision, bool with_roots) {
  const kernels::TileLimits limits = cpu().tiles[static_cast<int>(precision)];
  const size_t columns = 1 + p + k, start = with_roots ? 0 : 1, lanes = cpu().lanes;
  tiles.reserve((columns / limits.height + 2) * (p / limits.width + 4) / 2 + 4);
  size_t offset = 0;
  const auto add = [&](size_t row, size_t height, size_t column, size_t width) {
    tiles.push_back({offset, static_cast<std::uint32_t>(row), static_cast<std::uint32_t>(column),
                     static_cast<std::uint8_t>(height), static_cast<std::uint8_t>(width)});
    const size_t products = row == column ? height * (height + 1) / 2 : height * width;
    offset += 2 * ((products + lanes - 1) & ~(lanes - 1));
  };
  for (size_t top = start; top < columns; top += band_width) {
    const size_t bottom = std::min(top + band_width, columns);
    for (size_t left = start; left <= top; left += band_width) {
      if (left > p) left = top;
      const size_t first = tiles.size(), right = std::min(left + band_width, columns);
      split_evenly(top, bottom, limits.height, [&](size_t row, size_t height) {
        split_evenly(left, std::max(left, std::min({right, row, p + 1})), limits.width,
                     [&](size_t column, size_t width) { add(row, height, column, width); });
        if (left == top) add(row, height, row, height);
      });
      if (columns > band_width) patches.push_back({first, tiles.size(), left, right});
    }
  }
  tiles.push_back({offset, 0, 0, 0, 0});
}

}  // namespace gramfit::detail
