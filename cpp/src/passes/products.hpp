#pragma once

#include <span>

#include "kernels/dispatch.hpp"
#include "support/workers.hpp"
#include "values/moments_view.hpp"

namespace gramfit::detail {

/// The products of one range of columns with another. Threads may work on different ones.
struct Patch {
  size_t begin, end;   ///< Tiles or panels.
  size_t left, right;  ///< The columns that they are multiplied by.
};

/// How the products of a block's columns are formed: the room that a block takes, the kernels that
/// multiply it, and the layout of their *totals*. The schedules know none of these. Packers fill a
/// `kernels::Block` column by column, so each way starts from that.
class Products {
 public:
  Products(const Products&) = delete;
  Products& operator=(const Products&) = delete;
  virtual ~Products() = default;

  /// Of a block: the roots, the columns of X and the targets.
  size_t columns() const { return columns_; }
  /// Doubles in a packed block.
  size_t block_size() const { return block_size_; }
  /// Doubles in one set of totals, which start as zeros.
  size_t totals_size() const { return totals_size_; }
  /// In the units of `least_shared_work`.
  double work_per_row() const { return work_per_row_; }

  /// The best length of a block, in a pass over so many rows.
  virtual size_t block_rows(size_t rows) const = 0;
  /// A block of `rows` rows in `block_size()` doubles.
  virtual kernels::Block block_at(double* memory, size_t rows) const = 0;
  /// Finishes a block that a packer has filled.
  virtual void finish(const kernels::Block& block) const = 0;

  /// Adds all products of a block to the totals.
  virtual void multiply(const kernels::Block& block, double* totals,
                        kernels::Ahead ahead) const = 0;
  /// Cuts the totals into patches, if it can at least so many. The cut changes no bit of them.
  virtual std::span<const Patch> patches(size_t wanted) = 0;
  /// `next` has the values of the block that this patch will take next, or is null.
  virtual void multiply(const Patch& patch, const kernels::Block& block, double* totals,
                        const double* next) const = 0;

  /// Two sets of totals are added in *pieces*, which threads may share.
  size_t pieces() const;
  void add(size_t piece, double* totals, const double* more) const;

  /// Writes the totals as moments that are not yet centred.
  virtual void unpack(const double* totals, MomentsView out, Workers& workers) const = 0;

 protected:
  explicit Products(size_t columns) : columns_(columns) {}

  /// `group` is how many high parts of the totals lie together, before their low parts.
  void set_sizes(size_t block, size_t totals, size_t group, double work_per_product);

 private:
  size_t columns_, block_size_ = 0, totals_size_ = 0, group_ = 0;
  double work_per_row_ = 0;
};

}  // namespace gramfit::detail
