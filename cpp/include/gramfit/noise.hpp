// Noise that is not Gaussian: fits under two heavier-tailed laws, and checks of the residuals.
#pragma once

#include <cstddef>
#include <optional>
#include <span>
#include <vector>

#include "gramfit/fit.hpp"

namespace gramfit {

/// A maximum-likelihood fit under Student's t or Laplace noise. Row i has scale
/// `scale() / sqrt(weight)`. The covariance is the inverse of the expected information.
class GRAMFIT_API RobustFit : public Estimate {
 public:
  using Estimate::Estimate;
  static RobustFit from_bytes(std::span<const std::byte> bytes);

  double scale() const;
  /// The degrees of freedom of Student's t; NaN for Laplace.
  double df() const;
  double log_likelihood() const;
  /// These count the rank, the scale, and `df` if it was estimated.
  double aic() const;
  double bic() const;
};

/// Without `df`, it is estimated, up to 1e6, where the law is as good as Gaussian.
/// Throws ConvergenceError if no maximum is reached.
GRAMFIT_API RobustFit fit_student_t(const Matrix& X, const Column& y,
                                    std::optional<double> df = std::nullopt,
                                    const Options& options = {});

/// Least absolute error, to a duality gap of 1e-11 of the optimum, or else a ConvergenceError.
GRAMFIT_API RobustFit fit_laplace(const Matrix& X, const Column& y, const Options& options = {});

/// Of the residuals times the roots of their weights. NaN stands for "does not apply".
struct NoiseStatistics {
  double skewness = 0;
  double kurtosis = 0;     ///< Excess: 0 for a Gaussian.
  double jarque_bera = 0;  ///< Chi-squared on 2 degrees of freedom.
  /// Koenker's Breusch-Pagan statistic: nobs times the R^2 of the squared residuals on X.
  double breusch_pagan = 0, breusch_pagan_df = 0;
  /// The deviation of the variance that X predicts, beyond chance, relative to its mean.
  double variance_spread = 0;
  /// Between neighbouring rows, so they depend on the rows' order.
  double autocorrelation = 0, durbin_watson = 0;
  bool binary = false;  ///< y takes two values.
  double response_skewness = 0;
  /// The AIC of a Gaussian fit to log y, with the Jacobian, so comparable with the fit's own.
  double log_response_aic = 0;
  /// For each row; NaN if it is missing or absent.
  std::vector<double> fitted, residuals;
};

/// X, y, the weights and the counts must be those of the fit, which must have one target.
GRAMFIT_API NoiseStatistics noise_statistics(const Fit& fit, const Matrix& X, const Column& y,
                                             const Options& options = {});

}  // namespace gramfit
