// The meat of a sandwich covariance. In the orthonormal basis the bread is the identity, so the
// covariance is the meat alone: the cross products of the scores w r q, taken row by row (HC),
// summed within clusters, or summed over moving windows (HAC).
#pragma once

#include <vector>

#include "effects/absorption.hpp"
#include "inference/meat.hpp"
#include "inference/row_shares.hpp"
#include "input/key_slots.hpp"
#include "solve/whitener.hpp"

namespace gramfit::detail {

class Sandwich {
 public:
  /// As `Meat::factor` gives it.
  using Factor = std::vector<double>;

  /// `absorption` is null unless the table is its own. With `shares`, they take the place of the
  /// basis, and the meat is one parameter's error.
  Sandwich(const Solution& solution, const Table& table, const Absorption* absorption,
           Precision precision, Workers& workers, const RowShares* shares = nullptr);

  /// With `lost`, the directions of the rows of leverage 1 in place of the scores.
  Factor by_row(size_t target, Covariance kind, bool lost, size_t& unit_rows) const;
  Factor by_cluster(size_t target, const KeySlots& slots, size_t& clusters) const;
  Factor by_window(size_t target, size_t lags) const;

 private:
  bool plain() const { return precision_ == Precision::plain; }
  double unit(size_t target) const;
  void write_scores(const RowBlock& block, bool centred, const double* factors,
                    double* scores) const;
  void clear_aliased(size_t rows, double* scores) const;
  const double* write_score_parts(const RowBlock& block, size_t target, RowTotals& totals) const;
  void add_sums(Meat& meat, const double* sums, size_t rows, size_t width) const;

  const Solution& solution_;
  const Table& table_;
  const Absorption* absorption_;
  Precision precision_;
  Workers& workers_;
  Whitener whiten_;
  const RowShares* shares_;
  size_t n_, p_;  ///< Values in a score, and those of them that do not stand for the intercept.
};

}  // namespace gramfit::detail
