#pragma once

#include <vector>

#include "passes/products.hpp"

namespace gramfit::detail {

/// Plain products of many columns, in panels. `kernels/panels.hpp` has the method.
class PanelProducts final : public Products {
 public:
  /// Whether they beat tiles along the rows.
  static bool pay(size_t p, size_t k);

  /// Unless `with_roots`, column 0 of a block counts as zeros.
  PanelProducts(size_t p, size_t k, bool with_roots);

  size_t block_rows(size_t /*rows*/) const override { return kernels_.rows; }
  kernels::Block block_at(double* memory, size_t rows) const override;
  void finish(const kernels::Block& block) const override;
  void multiply(const kernels::Block& block, double* totals, kernels::Ahead ahead) const override;
  std::span<const Patch> patches(size_t wanted) override;
  void multiply(const Patch& patch, const kernels::Block& block, double* totals,
                const double* next) const override;
  void unpack(const double* totals, MomentsView out, Workers& workers) const override;

 private:
  /// Columns [left, right) with every panel that reaches them.
  Patch band(size_t left, size_t right) const;
  /// The width of the fewest even bands of at most `limit` columns.
  size_t band_width(size_t limit) const;
  kernels::PanelPatch for_kernel(const Patch& patch) const;
  size_t values_size() const;

  const kernels::PanelKernels& kernels_;
  size_t p_;
  bool with_roots_;
  std::vector<kernels::Panel> panels_;
  std::vector<Patch> patches_;
};

}  // namespace gramfit::detail
