#pragma once

#include <memory>
#include <span>
#include <vector>

#include "passes/sparse_products.hpp"
#include "values/solution.hpp"

namespace gramfit::detail {

/// Ridge regression on sparse columns of which many have no row in common, as the dummies of one
/// category do. Their block of X'X is diagonal, so they are eliminated, and the solver gets only
/// the other columns. The limit of `max_columns` is on those.
class Eliminated {
 public:
  /// Null unless this is quicker than the moments of all columns.
  static std::unique_ptr<Eliminated> of(const Table& table, bool intercept, Workers& workers);

  Eliminated(const Table& table, bool intercept, Workers& workers, std::vector<size_t> columns,
             size_t disjoint);

  /// Returns the rank of the centred X under this penalty.
  size_t solve(double alpha);
  /// Of the last solve: a target's intercept and its slopes of least norm.
  std::vector<DoubleDouble> params(size_t target) const;

 private:
  /// A product of an eliminated column with a variable of the reduced problem.
  struct Link {
    size_t variable;
    DoubleDouble product;
  };

  std::span<const Link> links_of(size_t level) const {
    return std::span(links_).subspan(starts_[level], starts_[level + 1] - starts_[level]);
  }
  void write_products(MomentsView out) const;
  /// Given the reduced variables' coefficients, with -1 for a target, those of all columns after
  /// the intercept's.
  std::vector<DoubleDouble> expanded(const std::vector<DoubleDouble>& reduced) const;

  const Table& table_;
  bool intercept_;
  Workers& workers_;
  SparseProducts products_;
  /// The reduced variables are the ones, the dense columns, the shared slots, and the targets.
  size_t dense_ = 0, columns_ = 0, levels_ = 0;
  std::vector<Link> links_;
  std::vector<size_t> starts_{0};
  std::vector<DoubleDouble> inverses_;  ///< Of each eliminated column's squares and the penalty.
  Solution reduced_;
  /// The combinations that vanish, each with its intercept first.
  std::vector<double> vanishing_;
};

}  // namespace gramfit::detail
