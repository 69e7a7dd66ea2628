#pragma once

#include <span>
#include <vector>

#include "passes/row_pass.hpp"
#include "solve/square_root.hpp"

namespace gramfit::detail {

/// Gives the residuals and the leverages of rows under many penalties, from one factorisation.
///
/// With the cross products C = L L', a row's coordinates q = inverse(L) x and a target's effects z,
///
///   residual(alpha) = residual(0) + alpha q' inverse(L'L + alpha) z,
///   1 - leverage(alpha) = 1 - leverage(0) + weight alpha q' inverse(L'L + alpha) q.
///
/// No term cancels the first, however small that is. A rotation makes L'L = B'B for a bidiagonal B,
/// so each penalty costs a row O(columns).
class RidgePath {
 public:
  /// `alphas` are either all positive, or just one 0.
  RidgePath(ConstMomentsView sums, const double* rounding, bool intercept,
            std::span<const double> alphas, Workers& workers);

  /// How many coordinates a row has.
  size_t size() const { return size_; }
  double condition() const { return condition_; }
  double work_per_row() const;

  /// That of least squares.
  kernels::Linear model(size_t target) const;
  /// Writes `size()` columns. It centres the block's columns of X in place.
  void write_coordinates(const RowBlock& block, double* q) const;
  /// Fills in what belongs to one penalty, and does the job.
  void slacken(size_t alpha, kernels::Slackening job) const;
  /// Writes what `count` penalties, from `first` on, add to the residuals of a target.
  void write_gains(const double* q, size_t rows, size_t target, size_t first, size_t count,
                   double* out) const;
  /// Without a penalty: the slope of the column that made a coordinate, over its pivot.
  double pull(size_t coordinate, size_t target) const {
    return pulls_[target * size_ + coordinate];
  }

 private:
  void rotate(const SquareRoot& root, std::span<const double> alphas, Workers& workers);

  Shape shape_;
  size_t size_ = 0, penalties_;
  double condition_ = 1;
  std::vector<DoubleDouble> means_;
  std::vector<double> params_, low_;  ///< Of each target in turn.
  std::vector<double> basis_;         ///< A row for each column.
  std::vector<size_t> lengths_, all_coordinates_;
  std::vector<double> multipliers_, shares_;  ///< For each penalty and coordinate.
  std::vector<double> gains_;                 ///< For each target, penalty and coordinate.
  std::vector<double> pulls_;
};

}  // namespace gramfit::detail
