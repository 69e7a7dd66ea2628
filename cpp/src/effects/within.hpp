#pragma once

#include <optional>
#include <vector>

#include "effects/gradients.hpp"
#include "effects/rank.hpp"
#include "passes/level_sums.hpp"

namespace gramfit::detail {

/// A table's variables less their own effects. They are made a block at a time, so the memory is
/// that of the levels. A fit of this table has the slopes and the residuals of the model with
/// dummies.
class Within final : public Generator {
 public:
  /// Finds the effects in plain precision, and sets the factors' level weights. `sizes` are the
  /// variables' norms about 0.
  Within(const Table& given, Factors& factors, std::span<const double> sizes, Workers& workers);

  const Table& table() const { return table_; }
  const EffectsRank& rank() const { return rank_; }

  /// Of a variable: the norm of the error of its effects, and that of the terms which are rounded
  /// as they are taken from it, beside what is left.
  double error(size_t variable) const { return errors_[variable]; }
  double rounded(size_t variable) const { return rounded_[variable]; }

  /// Corrects the effects until they are good to double-double. Values then have two terms.
  /// Throws ConvergenceError if they do not reach the accuracy promise.
  void refine();

  /// A line for each level. The low parts are null until they are refined.
  const double* effects() const { return effects_.data(); }
  const double* effects_low() const { return low_.data(); }
  size_t step() const { return step_; }
  std::pair<Buffer, Buffer> release() { return {std::move(effects_), std::move(low_)}; }

  void write(const Request& request) const override;
  void write_remainders(const Request& request) const override;

 private:
  void solve(LevelSums& sums, std::span<const double> sizes, SumRounding rounding);
  std::vector<double> norms(const double* lines, size_t first_level, bool of_sums) const;
  void subtract(const Request& request, double* high, double* low) const;
  void make_table();
  void centre_later_factors();

  const Table& given_;
  Factors& factors_;
  Workers& workers_;
  size_t width_, step_ = 0;
  std::vector<double> sizes_, errors_, rounded_;
  SumRounding weights_rounding_;
  EffectsRank rank_;
  std::optional<ReducedSystem> system_;
  Buffer effects_, low_;
  Table table_;
};

}  // namespace gramfit::detail
