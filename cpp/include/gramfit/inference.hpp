// Test statistics and diagnostics. The standard library has no t or F distribution, so turning a
// statistic and its degrees of freedom into a p-value is left to the caller.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "gramfit/fit.hpp"

namespace gramfit {

struct CovarianceOptions {
  Covariance kind = Covariance::hc3;
  /// For `cluster`: a label for each row.
  Keys clusters = {};
  /// For `hac`: the reach of the Bartlett kernel, in rows that are present.
  std::size_t lags = 0;
  /// For `cluster`: further labels, to cluster in several ways at once.
  std::span<const Keys> more_clusters = {};
};

/// The same fit with a sandwich covariance. X, y and the options must be those of the fit.
GRAMFIT_API Fit with_covariance(const Fit& fit, const Matrix& X, const Matrix& y,
                                const CovarianceOptions& covariance, const Options& options = {});

/// `fit` and then `with_covariance`. With absorbed effects this finds them only once.
GRAMFIT_API Fit fit_with_covariance(const Matrix& X, const Matrix& y,
                                    const CovarianceOptions& covariance,
                                    const Options& options = {});

struct FTest {
  double statistic = 0, df_num = 0, df_den = 0;
};

/// The Wald test of R params = r under the fit's covariance. R is row-major, a row for each r.
/// Reads `poll`.
GRAMFIT_API FTest test(const Fit& fit, std::span<const double> R, std::span<const double> r,
                       std::size_t target = 0, const Options& options = {});

/// The type II test of a term's columns, under the fit's covariance: that they add nothing to the
/// model without them and without the columns of the terms that `contain` it. Columns that the
/// others explain are not counted, and if none is left the statistic is NaN. Reads `poll`.
GRAMFIT_API FTest test_term(const Fit& fit, std::span<const std::size_t> columns,
                            std::span<const std::size_t> containing = {}, std::size_t target = 0,
                            const Options& options = {});

/// For each column, 1 / (1 - R^2) of its fit on the other columns that were kept and on any
/// effects, which are left out of that R^2. It is infinite if the column is aliased, and NaN for
/// the one that stands for the intercept. Reads `poll`.
GRAMFIT_API std::vector<double> variance_inflation(const Fit& fit, const Options& options = {});

struct Comparison {
  /// Twice the gain in log-likelihood: chi-squared on `f.df_num` degrees of freedom.
  double likelihood_ratio = 0;
  FTest f;
  /// The large model's AIC or BIC less the small one's. Negative favours the large.
  double delta_aic = 0, delta_bic = 0;
};

/// Compares nested fits. Throws Error if their rows, weights or responses differ.
GRAMFIT_API Comparison compare(const Fit& small, const Fit& large, std::size_t target = 0);

/// One value for each row, NaN if the row is missing. With counts, each describes one copy.
struct Influence {
  std::vector<double> leverage;
  /// Residuals over their deviation, estimated with all rows and without the row itself.
  std::vector<double> standardized, studentized;
  std::vector<double> cooks_distance;
  /// y less its prediction from the other rows.
  std::vector<double> loo_residuals;
  /// The weighted mean of their squares.
  double loo_error = 0;
  /// Rows that determine their own fitted value. All but their leverage is NaN, as is `loo_error`.
  std::size_t unit_leverage_rows = 0;
};

/// X, y, the weights, the counts and any absorbed keys must be those of the fit.
GRAMFIT_API Influence influence(const Fit& fit, const Matrix& X, const Matrix& y,
                                const Options& options = {}, std::size_t target = 0);

}  // namespace gramfit
