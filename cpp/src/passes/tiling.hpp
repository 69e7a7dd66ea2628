#pragma once

#include <vector>

#include "kernels/dispatch.hpp"

namespace gramfit::detail {

/// Covers the lower triangle of the products of [1 X y] with register tiles, in an order that
/// suits the caches. Products of two different targets are left out where whole tiles hold them.
struct Tiling {
  /// The products of one band of columns with another, which fit the second-level cache together.
  struct Patch {
    std::size_t begin, end;  ///< Tiles.
    std::size_t row, height, column, width;
  };

  /// Unless `with_roots`, the products with the first column are left out.
  Tiling(std::size_t p, std::size_t k, Precision precision, bool with_roots);

  const kernels::Tile* begin() const { return tiles.data(); }
  const kernels::Tile* end() const { return &tiles.back(); }
  /// Doubles in one set of totals.
  std::size_t size() const { return round_up(end()->offset); }

  std::vector<kernels::Tile> tiles;  ///< With one more at the end, for its offset.
  std::vector<Patch> patches;        ///< Empty if there is only one band.
};

}  // namespace gramfit::detail
