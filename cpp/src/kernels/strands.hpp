// The order in which a row's terms are summed, which is the same in every layout. A short row is
// one *strand*, summed from left to right. A long one has a strand for each lane, of every
// `lanes`-th term, and these are then added from first to last. So it can be read in vectors along
// its length.
#pragma once

#include "kernels/simd.hpp"

namespace gramfit::kernels {
namespace {

/// Adding up the strands of a shorter row would cost more than they gain.
constexpr size_t long_row_columns = 32;

GRAMFIT_INLINE size_t count_strands(size_t p) { return p < long_row_columns ? 1 : lanes; }

/// Lane i of the result adds up the strands in rows[i], which it overwrites.
GRAMFIT_INLINE Vec add_strands(Vec* rows) {
  transpose(rows);
  Vec total = rows[0];
  GRAMFIT_UNROLL for (size_t l = 1; l < lanes; ++l) total += rows[l];
  return total;
}

/// One part of a strand: `count` of its columns, from `first` on.
struct ColumnSet {
  size_t strand, part, first, count;
};

/// Cuts the strands into parts of `most` columns or fewer, but for one more in a last part.
class ColumnSets {
 public:
  GRAMFIT_INLINE ColumnSets(size_t p, size_t most)
      : strands_(count_strands(p)),
        length_(strands_ > 1 ? p / lanes : p),
        parts_(length_ > most ? (length_ + most - 1) / most : 1),
        least_(length_ / parts_),
        rest_(p - strands_ * length_) {}

  GRAMFIT_INLINE ColumnSet at(size_t strand, size_t part) const {
    const size_t longer = length_ - parts_ * least_;
    const size_t more =
        (part < longer ? 1U : 0U) + (part + 1 == parts_ && strand < rest_ ? 1U : 0U);
    return {strand, part, strand + strands_ * (part * least_ + lesser(part, longer)),
            least_ + more};
  }
  /// After the last comes the first.
  GRAMFIT_INLINE ColumnSet after(const ColumnSet& set) const {
    if (!closes(set)) return at(set.strand, set.part + 1);
    return at(set.strand + 1 < strands_ ? set.strand + 1 : 0, 0);
  }
  GRAMFIT_INLINE size_t step() const { return strands_; }
  GRAMFIT_INLINE bool closes(const ColumnSet& set) const { return set.part + 1 == parts_; }

 private:
  size_t strands_, length_, parts_, least_;
  size_t rest_;  ///< So many strands are longer by one.
};

}  // namespace
}  // namespace gramfit::kernels
