// Predictions or residuals of a block, for one target or many.
#pragma once

#include <span>
#include <vector>

#include "passes/row_pass.hpp"

namespace gramfit::detail {

class Combinations {
 public:
  /// A model for each target. Their slopes must lie equally far apart.
  explicit Combinations(std::span<const kernels::Linear> models);

  /// What the pass needs. Its visit must leave spare columns from `own_spare` on to this class.
  RowJob job(size_t own_spare, double own_work, Callback<const RowBlock&, RowTotals&> visit) const;

  /// Calls `visit(first, count, columns)` with the results for a few targets at a time: residuals
  /// if `residuals`, else predictions.
  void each(const RowBlock& block, size_t own_spare, bool residuals,
            Callback<size_t, size_t, const double*> visit) const;

 private:
  bool by_matrix() const;

  std::span<const kernels::Linear> models_;
  /// No slope j of target t is larger than `reach_[j]` times `scales_[t]`.
  std::vector<double> reach_, scales_;
  std::vector<size_t> lengths_;
};

}  // namespace gramfit::detail
