#pragma once

#include <memory>
#include <vector>

#include "passes/sparse_rows.hpp"
#include "support/workers.hpp"

namespace gramfit::detail {

/// The products of a table with sparse columns, in double-double and at the cost of its entries.
/// Slots are taken about 0, and each dense variable about its *shift*, the high part of its mean.
/// A sparse column whose mean is large beside its spread is treated as a dense one.
class SparseProducts {
 public:
  /// Writes the extended moments of some dense rows. Returns false if they are of no use.
  using DensePass = bool (*)(const Rows& rows, Workers& workers, MomentsView out);

  /// Whether this is quicker than a pass over dense blocks.
  static bool pay(const Rows& rows);

  /// The last `disjoint` of `columns` have no row in common, so their products are not kept.
  SparseProducts(const Rows& rows, std::vector<size_t> columns, size_t disjoint,
                 DensePass dense_pass, Workers& workers);

  /// False if a value is invalid or out of range.
  bool usable() const { return usable_; }
  const SparseRows& split() const { return *split_; }
  ConstMomentsView dense() const {
    return {dense_.data(), split_->dense().p(), split_->dense().k()};
  }
  /// How many slots come before the disjoint ones.
  size_t shared() const { return cells_at_.shared; }

  /// The weighted sum of a slot, and its products.
  DoubleDouble total(size_t slot) const { return across(slot, width_); }
  DoubleDouble across(size_t slot, size_t variable) const;
  /// `b` is the same slot as `a`, or an earlier one that is shared.
  DoubleDouble product(size_t a, size_t b) const;
  /// Likewise of the dense variables.
  double shift(size_t variable) const { return dense().mean(variable).hi; }
  DoubleDouble dense_total(size_t variable) const;
  DoubleDouble dense_product(size_t i, size_t j) const;

  /// Writes all products as `Gram::run` does, and the shift of each of the table's variables.
  void unpack(MomentsView out, double* shifts) const;

 private:
  void sum(const Rows& rows, Workers& workers);
  DoubleDouble gap(size_t variable) const;

  std::unique_ptr<SparseRows> split_;
  Buffer dense_, lines_, cells_;
  kernels::PairCells cells_at_{};
  size_t width_ = 0, step_ = 0;
  bool usable_ = false;
};

}  // namespace gramfit::detail
