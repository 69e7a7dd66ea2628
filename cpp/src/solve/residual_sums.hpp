#pragma once

#include <vector>

#include "passes/row_pass.hpp"
#include "values/moments_view.hpp"

namespace gramfit::detail {

/// The pass of a repair: it forms a few residuals in each block, and sums their weighted products
/// with the table's variables in double-double.
class ResidualSums {
 public:
  /// `write(block, i, flag)` writes residual i to the block's first spare column, with those of
  /// `Stages` to work in, and may raise a flag, unless an earlier block has. It costs
  /// `work_per_row`. The products are those with the first `width` variables, which are multiplied
  /// by `scale` if that is given.
  ResidualSums(const Rows& rows, const double* scale, size_t width, size_t count,
               double work_per_row, Callback<const RowBlock&, size_t, bool&> write,
               Workers& workers);

  /// Whether any block raised the flag of residual i.
  bool flagged(size_t i) const { return at(i, width_ + of_flags).hi > 0; }
  DoubleDouble total(size_t i) const { return at(i, width_ + of_values); }
  DoubleDouble raw_product(size_t i, size_t variable) const { return at(i, variable); }
  double raw_squares(size_t i) const { return at(i, width_ + of_squares).hi; }

  /// Its centred moments. `moments` has the weight and the variables' means.
  DoubleDouble mean(size_t i, ConstMomentsView moments) const {
    return total(i) / moments.weight().value();
  }
  DoubleDouble squares(size_t i, ConstMomentsView moments) const {
    return at(i, width_ + of_squares) - mean(i, moments) * total(i);
  }
  DoubleDouble product(size_t i, size_t variable, ConstMomentsView moments) const {
    return at(i, variable) - moments.mean(variable).value() * total(i);
  }

 private:
  /// What follows a residual's products.
  enum Sum : std::uint8_t { of_values, of_squares, of_flags, extra_sums };

  DoubleDouble at(size_t i, size_t place) const { return sums_[i * (width_ + extra_sums) + place]; }

  size_t width_;
  std::vector<DoubleDouble> sums_;
};

}  // namespace gramfit::detail
