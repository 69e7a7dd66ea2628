#pragma once

#include <span>
#include <vector>

#include "gramfit/moments.hpp"
#include "solve/bidiagonal.hpp"
#include "values/moments_view.hpp"

namespace gramfit::detail {

/// What the evidence needs of a fit with the penalty alpha |b|^2. C is the cross products.
struct RidgeTerms {
  double log_det = 0;  ///< Of I + C / alpha.
  double gamma = 0;    ///< The trace of C inverse(C + alpha).
  struct Target {
    double penalised;  ///< RSS + alpha |b|^2.
    double penalty;    ///< alpha |b|^2.
  };
  std::vector<Target> targets;
  bool repaired = false;  ///< The terms needed the rows, so moments alone misjudge this alpha.
};

/// The columns that vary, largest first, so that the rows and columns of their factor shrink
/// together.
std::vector<size_t> by_size(ConstMomentsView sums, bool intercept);

/// Moments reduced once, in O(p^3), to a form in which each alpha costs O(p) for each target.
class Spectrum {
 public:
  Spectrum(const Moments& moments, bool intercept, std::span<const size_t> targets,
           Workers& workers);
  /// From a row-major A of `count` rows with A'A = C, followed by a row of effects for each target.
  Spectrum(std::vector<double> rows, size_t count, size_t width, std::vector<double> unexplained,
           Workers& workers);

  /// Has the singular values of X, centred if there is an intercept, but for some that are 0.
  const Bidiagonal& matrix() const { return matrix_; }
  /// The result lasts until the next call.
  const RidgeTerms& at(double alpha);

 private:
  void reduce(std::vector<double>& rows, size_t count, size_t width, Workers& workers);

  Bidiagonal matrix_;
  /// A row for each target: its coordinates in the columns' span, where X is `matrix_` transposed.
  std::vector<double> effects_;
  /// Each target's squares outside that span.
  std::vector<double> unexplained_;

  struct Pivot {
    double share, growth;  ///< alpha / pivot, and the slope of log(pivot) in log(alpha).
    double multiplier;     ///< The element of the unit triangle under this pivot.
  };
  std::vector<Pivot> pivots_;
  RidgeTerms terms_;
};

}  // namespace gramfit::detail
