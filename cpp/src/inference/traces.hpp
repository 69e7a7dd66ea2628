#pragma once

#include <vector>

#include "support/workers.hpp"
#include "values/solution.hpp"

namespace gramfit::detail {

/// The share of a column of ones that a fit's columns leave unexplained, in squares.
double ones_unexplained(const Solution& s);
/// Whether that is 0 to the fit's precision: there is an intercept, or columns that add up to one.
bool spans_ones(const Solution& s);

/// What a fit still knows of its columns, recovered from its factor. Each column is divided by its
/// norm, which is centred if there is an intercept, and the ones by theirs, so that errors are
/// alike in all numbers. A column of norm 0 has zeros.
class Traces {
 public:
  Traces(const Solution& s, const Workers& workers);

  size_t size() const { return norms_.size(); }
  double norm(size_t j) const { return norms_[j]; }
  /// The product with the ones.
  double mean(size_t j) const { return means_[j]; }
  /// The centred product with the first target that varies, whose own norm is `y_norm`.
  double with_y(size_t j) const { return with_y_[j]; }
  double y_norm() const { return y_norm_; }
  /// That target's centred norm.
  double y_spread() const { return y_spread_; }
  /// The centred product of two columns. It takes O(columns).
  double product(size_t i, size_t j) const;

 private:
  bool centred_;
  /// Row j is column j in the fit's orthonormal basis.
  std::vector<std::vector<double>> rows_;
  std::vector<double> norms_, means_, with_y_;
  double y_norm_ = 0, y_spread_ = 0;
};

}  // namespace gramfit::detail
