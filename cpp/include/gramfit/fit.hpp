#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

#include "gramfit/estimate.hpp"

namespace gramfit {

/// The numbers that describe a Gaussian fit. `Fit` has a method for each.
enum class Statistic : std::uint8_t {
  nobs,
  rank,
  df_resid,
  condition,
  rss,
  sigma,
  residual_std,
  log_likelihood,
  r2,
  adj_r2,
  aic,
  bic,
  df_model,
  f_statistic,
  within_r2,
};

enum class Covariance : std::uint8_t { classical, hc0, hc1, hc2, hc3, cluster, hac };

/// The maximum-likelihood fit of y ~ N(w'x, sigma^2). With absorbed effects, the parameters are the
/// slopes alone, and all else is that of the model with dummies.
class GRAMFIT_API Fit : public Estimate {
 public:
  using Estimate::Estimate;
  static Fit from_bytes(std::span<const std::byte> bytes);

  /// Reads `poll`, since the F statistic under a robust covariance takes O(columns^3).
  double statistic(Statistic which, std::size_t target = 0, const Options& options = {}) const;

  double df_resid() const { return statistic(Statistic::df_resid); }
  /// The rank, less one if there is an intercept or a constant column.
  double df_model() const { return statistic(Statistic::df_model); }
  /// The weighted sum of squared residuals; 0 for a fit that is exact to the rounding of y.
  double rss(std::size_t target = 0) const { return statistic(Statistic::rss, target); }
  /// sqrt(rss / nobs), which maximises the likelihood.
  double sigma(std::size_t target = 0) const { return statistic(Statistic::sigma, target); }
  /// sqrt(rss / df_resid).
  double residual_std(std::size_t target = 0) const {
    return statistic(Statistic::residual_std, target);
  }
  double log_likelihood(std::size_t target = 0) const {
    return statistic(Statistic::log_likelihood, target);
  }
  /// Centred if there is an intercept or a constant column.
  double r2(std::size_t target = 0) const { return statistic(Statistic::r2, target); }
  double adj_r2(std::size_t target = 0) const { return statistic(Statistic::adj_r2, target); }
  /// AIC and BIC count rank + 1 parameters.
  double aic(std::size_t target = 0) const { return statistic(Statistic::aic, target); }
  double bic(std::size_t target = 0) const { return statistic(Statistic::bic, target); }
  /// Tests that the model explains nothing, under the fit's covariance. A robust one does not cover
  /// absorbed effects, so with them it is NaN.
  double f_statistic(std::size_t target = 0) const {
    return statistic(Statistic::f_statistic, target);
  }

  /// R^2 of the variables less their absorbed effects. Without those it is `r2`.
  double within_r2(std::size_t target = 0) const { return statistic(Statistic::within_r2, target); }

  /// How many factors were absorbed.
  std::size_t factors() const;
  /// The keys of a factor's levels that had rows, rising, and the effect of each. The first factor
  /// holds the constant, and the first level of each other has 0.
  Keys levels(std::size_t factor) const;
  std::span<const double> effects(std::size_t factor, std::size_t target = 0) const;
  /// False if `rank` is only a bound from above, as it may be with three large factors.
  bool rank_is_exact() const;

  /// Which covariance `std_errors`, `cov` and the tests use.
  Covariance covariance() const;
  /// The degrees of freedom of t and F tests: `df_resid`, or one less than the fewest clusters.
  double df_test() const;
  /// In how many ways the errors are clustered, and whether that gave a negative variance in some
  /// direction, which was then set to 0.
  std::size_t clusterings() const;
  bool mended() const;
  /// Rows of leverage 1 that HC2 or HC3 met. Whatever depends on their variance is NaN.
  std::size_t unit_leverage_rows() const;
  /// How many robust standard errors are NaN for that reason or because the scores cancel, as they
  /// do within a cluster that has its own dummy, so that only their rounding would be measured.
  std::size_t undefined_errors() const;

  /// Whether the moments were carried in double-double.
  bool extended() const;
  /// About how many digits of the parameters hold: at least 10 while `condition() <= 1e9`.
  double digits() const;
};

/// Fits each column of y on X, reading both in place. Throws Error on bad input.
GRAMFIT_API Fit fit(const Matrix& X, const Matrix& y, const Options& options = {});

}  // namespace gramfit
