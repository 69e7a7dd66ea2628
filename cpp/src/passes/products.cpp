#include "passes/products.hpp"

#include <algorithm>

#include "support/numbers.hpp"

namespace gramfit::detail {
namespace {

/// Reading and packing a value costs about as much as this many multiply-adds.
constexpr double packing_work = 12;
/// Doubles in a piece: enough to be worth a task, and few enough to stay in the first-level cache.
constexpr size_t piece_size = 1 << 12;

}  // namespace

Products::Products(size_t p, size_t k, Precision precision, bool with_roots)
    : columns_(1 + p + k), precision_(precision), tiling_(p, k, precision, with_roots) {}

double Products::work_per_row() const {
  return real(totals_size() / 2) * (precision_ == Precision::plain ? 1 : 2) +
         packing_work * real(columns_);
}

// A block's values and its two columns of scratch are one part.
size_t Products::block_size() const {
  const size_t values = fenced((columns_ + 2) * cpu().pitch);
  if (precision_ == Precision::plain) return values;
  return values + 2 * fenced(round_up(columns_ + line)) + fenced(columns_ * cpu().pitch);
}

kernels::Block Products::block_at(double* memory, size_t rows) const {
  kernels::Block block{.values = carve(memory, (columns_ + 2) * cpu().pitch), .rows = rows};
  block.scratch = block.values + columns_ * cpu().pitch;
  if (precision_ == Precision::extended) {
    block.norms = carve(memory, round_up(columns_ + line));
    block.inexact = carve(memory, round_up(columns_ + line));
    block.low = carve(memory, columns_ * cpu().pitch);
  }
  return block;
}

void Products::multiply(size_t patch, const kernels::Block& block, double* totals,
                        kernels::Ahead ahead) const {
  const Tiling::Patch& tiles = tiling_.patches[patch];
  cpu().multiply(block, precision_, tiling_.begin() + tiles.begin, tiling_.begin() + tiles.end,
                 totals, ahead);
}

kernels::Ahead Products::reads_of(size_t patch, const kernels::Block& block,
                                  const char** list) const {
  const Tiling::Patch& bands = tiling_.patches[patch];
  size_t count = 0;
  const auto add_band = [&, pitch = cpu().pitch](size_t begin, size_t size) {
    for (size_t j = begin; j < begin + size; ++j)
      list[count++] = reinterpret_cast<const char*>(block.values + j * pitch);
  };
  add_band(bands.column, bands.width);
  if (bands.row != bands.column) add_band(bands.row, bands.height);
  return {list, count};
}

size_t Products::pieces() const { return divide_up(tiling_.end()->offset, piece_size); }

void Products::add(size_t piece, double* totals, const double* more) const {
  const size_t at = piece * piece_size;
  cpu().add_totals(totals + at, more + at, std::min(piece_size, tiling_.end()->offset - at));
}

}  // namespace gramfit::detail
