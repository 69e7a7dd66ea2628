// The statistics of columns of residuals. The data and the Gaussian draws that they are compared
// with go through the same functions.
#pragma once

#include <span>
#include <vector>

#include "gramfit/fit.hpp"
#include "support/stretches.hpp"

namespace gramfit::detail {

/// All of a model but its target. The views are borrowed. A row of count 0 takes no part.
struct Design {
  Matrix X;
  std::span<const double> weights, counts;
  const Options& options;  ///< For `intercept`, `absorb`, `threads` and `poll`.

  size_t rows() const { return counts.size(); }
  /// Views values that are stored one column after another.
  Matrix targets(std::span<const double> values) const {
    return col_major(values.data(), rows(), values.size() / rows());
  }
  Options fit_options() const;
  Fit fit(const Matrix& y) const { return gramfit::fit(X, y, fit_options()); }
  /// Writes a column for each of a fit's targets, 0 where a row takes no part. `out` may be y.
  void write_residuals(const Fit& fit, const Matrix& y, double* out, Workers& workers) const;
};

struct Form {
  double skewness = 0, kurtosis = 0;
};

/// `unit` is of the size of the values, so that their powers stay in range.
Form form_of(const double* values, double unit, std::span<const double> counts, Workers& workers);

struct ResidualSummary : Form {
  double jarque_bera = 0, autocorrelation = 0, durbin_watson = 0;
  double breusch_pagan = 0, breusch_pagan_df = 0;
  double variance_of_squares = 0;  ///< Of the squared residuals, whose mean is 1.
};

/// Summarises each column of `residuals`, those of the fit's targets. They are left multiplied by
/// the roots of the weights, and divided by sigma. `spare` is as large, and is overwritten.
std::vector<ResidualSummary> summarise(const Design& design, const Fit& fit,
                                       std::span<double> residuals, std::span<double> spare,
                                       Workers& workers);

/// For each column y, the AIC of a Gaussian fit to log y, with the Jacobian; NaN unless y is
/// positive. The columns are overwritten.
std::vector<double> log_response_aics(const Design& design, std::span<double> responses,
                                      Workers& workers);

}  // namespace gramfit::detail
