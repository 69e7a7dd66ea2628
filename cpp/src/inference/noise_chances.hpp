// How often Gaussian noise gives statistics as extreme as those of the data.
#pragma once

#include <span>

#include "inference/residual_summary.hpp"

namespace gramfit::detail {

/// What the data showed.
struct Observed : ResidualSummary {
  double log_gain;  ///< By how much log y beats y in AIC; NaN unless y is positive.
};

/// A p-value for each test, and the means under Gaussian noise of two statistics.
struct Chances {
  double normality, variance, serial, log_response;
  double mean_breusch_pagan, mean_autocorrelation;
};

/// By the laws that hold for many rows of low leverage. Each independent draw of the noise is
/// counted `repeats` times, and `rows` rows are in sequence.
Chances limiting_chances(const Observed& observed, double repeats, double rows,
                         double mean_autocorrelation);

/// By fitting Gaussian targets, one draw for each row. `fit` is that of the data and `fitted` its
/// values. Past the most extreme draw, a p-value is that of `limiting` if that is smaller.
Chances simulated_chances(const Observed& observed, const Chances& limiting, const Design& design,
                          const Fit& fit, std::span<const double> fitted, Workers& workers);

}  // namespace gramfit::detail
