#include "passes/tile_products.hpp"

#include <array>

#include "passes/blocking.hpp"
#include "passes/work.hpp"

namespace gramfit::detail {

TileProducts::TileProducts(size_t p, size_t k, Precision precision, bool with_roots)
    : Products(1 + p + k),
      precision_(precision),
      with_roots_(with_roots),
      tiling_(p, k, precision, with_roots) {
  // A block's values and its two columns of scratch are one part.
  size_t block = fenced((columns() + 2) * cpu().pitch);
  const bool extended = precision == Precision::extended;
  if (extended) block += 2 * fenced(round_up(columns() + line)) + fenced(columns() * cpu().pitch);
  set_sizes(block, tiling_.size(), cpu().lanes, extended ? work::extended_product : 1);
}

size_t TileProducts::block_rows(size_t rows) const {
  return rows_in_block(rows, columns(), precision_);
}

kernels::Block TileProducts::block_at(double* memory, size_t rows) const {
  kernels::Block block{.values = carve(memory, (columns() + 2) * cpu().pitch), .rows = rows};
  block.scratch = block.values + columns() * cpu().pitch;
  if (precision_ == Precision::extended) {
    block.norms = carve(memory, round_up(columns() + line));
    block.inexact = carve(memory, round_up(columns() + line));
    block.low = carve(memory, columns() * cpu().pitch);
  }
  return block;
}

void TileProducts::finish(const kernels::Block& block) const {
  if (precision_ == Precision::extended && !with_roots_) cpu().measure(block, columns() - 1);
}

void TileProducts::multiply(const kernels::Block& block, double* totals,
                            kernels::Ahead ahead) const {
  cpu().multiply(block, precision_, tiling_.begin(), tiling_.end(), totals, ahead);
}

void TileProducts::multiply(const Patch& patch, const kernels::Block& block, double* totals,
                            const double* next) const {
  const kernels::Tile *begin = tiling_.begin() + patch.begin, *end = tiling_.begin() + patch.end;
  std::array<const char*, 2 * Tiling::band_width> strips{};
  size_t count = 0;
  const auto add_band = [&, pitch = cpu().pitch](size_t from, size_t to) {
    for (size_t j = from; next && j < to; ++j)
      strips[count++] = reinterpret_cast<const char*>(next + j * pitch);
  };
  add_band(patch.left, patch.right);
  if (begin->row != patch.left) add_band(begin->row, end[-1].row + end[-1].height);
  cpu().multiply(block, precision_, begin, end, totals, {strips.data(), count});
}

void TileProducts::unpack(const double* totals, MomentsView out, Workers& /*workers*/) const {
  cpu().unpack(tiling_.begin(), tiling_.end(), totals, out.layout());
}

}  // namespace gramfit::detail
