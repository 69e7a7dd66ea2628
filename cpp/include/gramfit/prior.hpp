#pragma once

#include <cstddef>
#include <optional>
#include <span>
#include <vector>

#include "gramfit/estimate.hpp"
#include "gramfit/moments.hpp"

namespace gramfit {

/// The posterior under slopes ~ N(0, sigma^2 / alpha) and a flat prior on the intercept. Its mode
/// minimises RSS + alpha |slopes|^2. `cov` is the posterior covariance given alpha and sigma.
class GRAMFIT_API MapFit : public Estimate {
 public:
  using Estimate::Estimate;
  static MapFit from_bytes(std::span<const std::byte> bytes);

  double alpha() const;
  /// The value that maximises the evidence at this alpha.
  double sigma(std::size_t target = 0) const;
  /// The log density of y with the parameters integrated out, the intercept against density 1.
  double log_evidence(std::size_t target = 0) const;
  /// The weighted sum of squared residuals at the mode.
  double rss(std::size_t target = 0) const;
  /// How many slopes the data determine rather than the prior: trace of C inverse(C + alpha).
  double effective_params() const;
  /// log det(I + C / alpha): how far the data have narrowed the prior.
  double log_shrinkage() const;
  /// `cov` for a sigma of 1.
  std::vector<double> unit_cov() const;
};

/// Without `alpha`, it finds the global maximum of the evidence, summed over the targets. A target
/// that is constant or fitted exactly has no finite maximum, so it is left out of the sum.
/// Reads `intercept`, `threads` and `poll`.
GRAMFIT_API MapFit fit_map(const Moments& moments, std::optional<double> alpha = std::nullopt,
                           const Options& options = {});

GRAMFIT_API MapFit fit_map(const Matrix& X, const Matrix& y,
                           std::optional<double> alpha = std::nullopt, const Options& options = {});

/// The same, given the moments of X and y under these options. The rows are read again only if the
/// fit is so close that moments cannot measure what it leaves.
GRAMFIT_API MapFit fit_map(const Moments& moments, const Matrix& X, const Matrix& y,
                           std::optional<double> alpha, const Options& options = {});

}  // namespace gramfit
