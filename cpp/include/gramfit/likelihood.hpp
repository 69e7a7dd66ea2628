#pragma once

#include <span>

#include "gramfit/export.hpp"
#include "gramfit/options.hpp"
#include "gramfit/views.hpp"

namespace gramfit {

/// The noise's standard deviation, given as itself or as its logarithm. Derivatives are taken in
/// whichever was given. A sigma of 0 or less has likelihood -infinity.
struct Sigma {
  double value;
  bool is_log = false;

  Sigma(double sigma) : value(sigma) {}
};

inline Sigma log_sigma(double value) {
  Sigma sigma(value);
  sigma.is_log = true;
  return sigma;
}

/// The Gaussian log-likelihood at any parameters (the intercept first), in one pass over the rows.
/// If `pointwise` is not empty it receives each row's term: 0 for an absent row, NaN for a
/// dropped one.
GRAMFIT_API double log_likelihood(const Matrix& X, const Column& y, std::span<const double> params,
                                  Sigma sigma, const Options& options = {},
                                  std::span<double> pointwise = {});

/// The same for each column of y, in the one pass: a row with a gap in any is missing for all.
/// `params` has those of each target in turn, and `pointwise` is row-major.
GRAMFIT_API void log_likelihoods(const Matrix& X, const Matrix& y, std::span<const double> params,
                                 std::span<const Sigma> sigmas, std::span<double> out,
                                 const Options& options = {}, std::span<double> pointwise = {});

}  // namespace gramfit
