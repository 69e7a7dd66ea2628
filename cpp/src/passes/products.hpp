#pragma once

#include "kernels/dispatch.hpp"
#include "passes/tiling.hpp"
#include "values/moments_view.hpp"

namespace gramfit::detail {

/// How the products of a block's columns are formed: the room that a block takes, the tiles that
/// multiply it, and the layout of their *totals*. The schedules know none of these. Another way to
/// multiply replaces this class, `Tiling`, and `kernels/multiply.hpp` with its entries in the table
/// of kernels. Packers fill a `kernels::Block` column by column, so it must start from that.
class Products {
 public:
  /// Unless `with_roots`, column 0 of a block is not read.
  Products(size_t p, size_t k, Precision precision, bool with_roots);

  Precision precision() const { return precision_; }
  /// Of a block: the roots, the columns of X and the targets.
  size_t columns() const { return columns_; }
  /// In the units of `least_shared_work`.
  double work_per_row() const;

  /// Doubles in a packed block, and one of `rows` rows in so much memory.
  size_t block_size() const;
  kernels::Block block_at(double* memory, size_t rows) const;

  /// Doubles in one set of totals, which start as zeros.
  size_t totals_size() const { return tiling_.size(); }
  /// Adds all products of a block to the totals.
  void multiply(const kernels::Block& block, double* totals, kernels::Ahead ahead) const {
    cpu().multiply(block, precision_, tiling_.begin(), tiling_.end(), totals, ahead);
  }

  /// Wide totals are made of *patches*, which threads may work on side by side.
  size_t patches() const { return tiling_.patches.size(); }
  void multiply(size_t patch, const kernels::Block& block, double* totals,
                kernels::Ahead ahead) const;
  /// What a patch reads of a block, written to a list with room for `columns()` entries.
  kernels::Ahead reads_of(size_t patch, const kernels::Block& block, const char** list) const;

  /// Two sets of totals are added in *pieces*, likewise.
  size_t pieces() const;
  void add(size_t piece, double* totals, const double* more) const;

  /// Writes the totals as moments that are not yet centred.
  void unpack(const double* totals, MomentsView out) const {
    cpu().unpack(tiling_.begin(), tiling_.end(), totals, out.layout());
  }

 private:
  size_t columns_;
  Precision precision_;
  Tiling tiling_;
};

}  // namespace gramfit::detail
