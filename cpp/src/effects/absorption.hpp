#pragma once

#include <memory>

#include "effects/within.hpp"
#include "passes/accumulator.hpp"
#include "values/solution.hpp"

namespace gramfit::detail {

/// A least-squares fit with absorbed effects, and the means to pass over its rows again.
class Absorption {
 public:
  /// `options.absorb` has the keys.
  Absorption(const Matrix& X, const Matrix& y, const Options& options, Workers& workers);

  const std::shared_ptr<Solution>& solution() const { return solution_; }
  /// The variables less their effects, on which the slopes give the residuals.
  const Table& table() const { return within_->table(); }
  const Factors& factors() const { return factors_; }

  /// Throws Error, which names `what`, unless there is just one factor.
  static void require_one_factor(size_t factors, std::string_view what);
  /// What that factor adds to the leverage of a row of weight 1.
  double own_leverage(size_t row) const {
    return 1 / factors_.level_weights[factors_[0].codes()[row]];
  }

  /// Moves what the solution keeps of the levels into it. The table is of no use after that.
  void finish();

 private:
  void fit_slopes();
  bool keeps_promise() const;
  bool is_exact(size_t target) const;
  DoubleDouble effect(size_t target, size_t level) const;

  Workers& workers_;
  Table given_;
  Accumulator totals_;  ///< Of the variables as they are given, each one alone.
  Factors factors_;
  std::unique_ptr<Within> within_;
  std::vector<double> within_squares_;
  std::shared_ptr<Solution> solution_;
  std::shared_ptr<Effects> effects_ = std::make_shared<Effects>();
};

}  // namespace gramfit::detail
