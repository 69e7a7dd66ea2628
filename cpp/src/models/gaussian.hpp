#pragma once

#include <cmath>
#include <span>

#include "gramfit/likelihood.hpp"
#include "support/message.hpp"
#include "support/numbers.hpp"

namespace gramfit::detail {

/// log L = -n/2 log(2 pi) - n log(sigma) + 1/2 sum log(weight) - RSS / (2 sigma^2)
struct Gaussian {
  double sigma, log_sigma;

  explicit Gaussian(Sigma given)
      : sigma(given.is_log ? std::exp(given.value) : given.value),
        log_sigma(given.is_log      ? given.value
                  : given.value > 0 ? std::log(given.value)
                                    : -infinity) {
    if (is_nan(given.value)) fail(given.is_log ? "log_sigma" : "sigma", " is NaN");
  }

  bool valid() const { return log_sigma > -infinity; }
  /// x / sigma^2, where the square itself might overflow.
  double per_variance(double x) const { return x == 0 ? 0 : x / sigma / sigma; }

  double log_likelihood(double nobs, double log_weight, double rss) const {
    if (!valid()) return -infinity;
    if (nobs == 0) return 0;
    return -nobs * (log_two_pi / 2 + log_sigma) + log_weight / 2 - per_variance(rss) / 2;
  }
};

inline void check_params(std::span<const double> params, size_t columns, bool intercept) {
  if (params.size() != columns + (intercept ? 1 : 0)) {
    fail("params has ", params.size(), " values but there are ", columns, " columns",
         intercept ? " and an intercept, which comes first; pass intercept=False if there is none"
                   : " and no intercept");
  }
  for (size_t j = 0; j < params.size(); ++j) {
    if (is_finite(params[j])) continue;
    fail("params has ", is_nan(params[j]) ? "NaN" : "infinity", " at position ", j);
  }
}

}  // namespace gramfit::detail
