#pragma once

#include <array>
#include <optional>
#include <utility>

#include "passes/gram_job.hpp"
#include "passes/gram_workspace.hpp"
#include "passes/panel_products.hpp"
#include "passes/tile_products.hpp"

namespace gramfit::detail {

/// The *Gram pass*: sums the products of the columns of blocks, across threads. It keeps its memory
/// for the next pass.
class Gram {
 public:
  /// Unless `with_roots`, a packer fills only the block's values from column 1 on, and the moments
  /// get a weight of 0.
  Gram(size_t p, size_t k, bool with_roots) : p_(p), k_(k), with_roots_(with_roots) {}

  /// Writes the products to `out`, about 0. `Kernels::centre` takes them about the means.
  kernels::Tally run(const GramJob& job, Workers& workers, MomentsView out);
  /// Makes later extended runs of any length on one thread allocate nothing.
  void reserve(size_t scratch);
  /// A block to use between runs, and memory for a reader.
  std::pair<kernels::Block, void*> spare_block(Precision precision, size_t scratch);
  /// Its memory, for other use between runs.
  Buffer& spare_memory() { return memory_; }

 private:
  Products& products(Precision precision);
  bool in_panels(Precision precision) const;
  bool is_wide(Precision precision, size_t rows) const;

  size_t p_, k_;
  bool with_roots_;
  std::array<std::optional<TileProducts>, 2> tiles_;  ///< By Precision.
  std::optional<PanelProducts> panels_;
  Buffer memory_;
};

}  // namespace gramfit::detail
