#pragma once

#include "passes/products.hpp"
#include "passes/tiling.hpp"

namespace gramfit::detail {

/// Products in tiles whose vectors lie along the rows. They waste nothing on few columns, and serve
/// both precisions.
class TileProducts final : public Products {
 public:
  /// Unless `with_roots`, column 0 of a block is not read, and a block has one term for each value.
  TileProducts(size_t p, size_t k, Precision precision, bool with_roots);

  size_t block_rows(size_t rows) const override;
  kernels::Block block_at(double* memory, size_t rows) const override;
  void finish(const kernels::Block& block) const override;
  void multiply(const kernels::Block& block, double* totals, kernels::Ahead ahead) const override;
  std::span<const Patch> patches(size_t /*wanted*/) override { return tiling_.patches; }
  void multiply(const Patch& patch, const kernels::Block& block, double* totals,
                const double* next) const override;
  void unpack(const double* totals, MomentsView out, Workers& workers) const override;

 private:
  Precision precision_;
  bool with_roots_;
  Tiling tiling_;
};

}  // namespace gramfit::detail
