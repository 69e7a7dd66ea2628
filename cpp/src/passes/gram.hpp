#pragma once

#include <array>
#include <optional>
#include <utility>

#include "passes/gram_job.hpp"
#include "passes/gram_workspace.hpp"

namespace gramfit::detail {

/// The *Gram pass*: sums the products of the columns of blocks, across threads. It keeps its memory
/// for the next pass.
class Gram {
 public:
  /// Unless `with_roots`, column 0 of a block is not read, and the moments get a weight of 0.
  Gram(size_t p, size_t k, bool with_roots) : p_(p), k_(k), with_roots_(with_roots) {}

  /// Writes the products to `out`, about 0. `Kernels::centre` takes them about the means.
  kernels::Tally run(const GramJob& job, Workers& workers, MomentsView out);
  /// Makes later runs of any length on one thread allocate nothing.
  void reserve(Precision precision, size_t scratch);
  /// A block to use between runs, and memory for a reader.
  std::pair<kernels::Block, void*> spare_block(Precision precision, size_t scratch);

 private:
  const Products& products(Precision precision);
  bool is_wide() const;

  size_t p_, k_;
  bool with_roots_;
  std::array<std::optional<Products>, 2> products_;  ///< By Precision.
  Buffer memory_;
};

}  // namespace gramfit::detail
