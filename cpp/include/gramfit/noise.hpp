// Noise that is not Gaussian: fits under two heavier-tailed models, and checks of residuals.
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

/// Without `df`, it is estimated: up to 1e6, where the noise is as good as Gaussian, and down to
/// five times the value under which the likelihood is unbounded, rank / (nobs - rank) for distinct
/// rows. Throws ConvergenceError if no maximum is reached.
GRAMFIT_API RobustFit fit_student_t(const Matrix& X, const Column& y,
                                    std::optional<double> df = std::nullopt,
                                    const Options& options = {});

/// Least absolute error, to a duality gap of 1e-11 of the optimum, or else a ConvergenceError.
GRAMFIT_API RobustFit fit_laplace(const Matrix& X, const Column& y, const Options& options = {});

/// Of the residuals times the roots of their weights. NaN stands for "does not apply".
///
/// A row of leverage 1 shows nothing of the noise, so all here is that of a fit without such rows.
/// Each p-value is the chance of so extreme a statistic under Gaussian noise, given X, the weights
/// and the counts. docs/model.md says how it is found.
struct NoiseStatistics {
  double skewness = 0;
  double kurtosis = 0;  ///< Excess: 0 for a Gaussian.
  double jarque_bera = 0, normality_p_value = 0;
  /// Koenker's Breusch-Pagan statistic: nobs times the R^2 of the squared residuals on X.
  double breusch_pagan = 0, breusch_pagan_df = 0, variance_p_value = 0;
  /// The deviation of the variance that X predicts, beyond chance, relative to its mean.
  double variance_spread = 0;
  /// Between neighbouring rows, whatever their counts, so they depend on the rows' order.
  double autocorrelation = 0, durbin_watson = 0, serial_p_value = 0;
  /// What fitting X leaves in the residuals of independent noise.
  double expected_autocorrelation = 0;
  bool binary = false;  ///< y takes two values.
  /// The counts fall as the residuals grow, as they do where equal observations were tallied.
  bool tallied = false;
  /// The rows may be in the order of their observations. Tallies are not, nor is a table of counts
  /// that is sorted by y or by count.
  bool ordered = true;
  double response_skewness = 0;
  /// The AIC of a Gaussian fit to log y, with the Jacobian, so comparable with `aic`.
  double log_response_aic = 0, log_response_p_value = 0;
  double nobs = 0, sigma = 0, aic = 0;  ///< Of the Gaussian fit to the rows that were checked.
  /// For each row; NaN if it is missing, absent or of leverage 1.
  std::vector<double> fitted, residuals;
  /// For each row; 0 for those. Pass them to a robust fit whose AIC is to be compared with `aic`.
  std::vector<double> counts;
};

/// X, y, the weights and the counts must be those of the fit, which must have one target.
GRAMFIT_API NoiseStatistics noise_statistics(const Fit& fit, const Matrix& X, const Column& y,
                                             const Options& options = {});

}  // namespace gramfit
