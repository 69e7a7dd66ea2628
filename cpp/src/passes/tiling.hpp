#pragma once

#include <vector>

#include "passes/products.hpp"

namespace gramfit::detail {

/// Covers the lower triangle of the products of [1 X y] with register tiles, in an order that
/// suits the caches. Products of two different targets are left out where whole tiles hold them.
struct Tiling {
  /// The blocks of two *bands* of so many columns, and their totals, fit the second-level cache.
  static constexpr std::size_t band_width = 96;

  /// Unless `with_roots`, the products with the first column are left out.
  Tiling(std::size_t p, std::size_t k, Precision precision, bool with_roots);

  const kernels::Tile* begin() const { return tiles.data(); }
  const kernels::Tile* end() const { return &tiles.back(); }
  /// Doubles in one set of totals.
  std::size_t size() const { return round_up(end()->offset); }

  std::vector<kernels::Tile> tiles;  ///< With one more at the end, for its offset.
  std::vector<Patch> patches;        ///< Of one band with another. Empty if there is only one.
};

}  // namespace gramfit::detail
