#pragma once

#include <memory>
#include <variant>
#include <vector>

#include "gramfit/fit.hpp"
#include "support/buffer.hpp"
#include "values/effects.hpp"
#include "values/factor_view.hpp"
#include "values/moments_view.hpp"
#include "values/record_view.hpp"

namespace gramfit::detail {

/// Gaussian noise and no prior.
struct GaussianModel {
  size_t more_clusterings = 0;  ///< Beyond the first.
  bool mended = false;          ///< Their covariance had a negative variance, which was set to 0.
};

class RowCopy;

/// A Gaussian prior on the slopes. Its record has the plain rss, and NaN for `explained`.
struct PriorModel {
  double alpha = 0;
  double log_det = 0;  ///< Of I + C / alpha, where C is the cross products.
  double effective_params = 0;
  std::vector<double> penalised;  ///< For each target, rss + alpha |slopes|^2.
  /// With fewer rows than columns, these take the place of the factor: rows Z with Z'Z = C.
  std::shared_ptr<const RowCopy> rows;
};

/// Student's t or Laplace noise. Its record has the sums of squares of least squares.
struct RobustModel {
  double scale = 0;
  double df = 0;  ///< NaN for Laplace noise.
  double log_likelihood = 0;
  double noise_params = 0;  ///< How many of the noise's parameters were estimated.
};

/// What an Estimate holds.
///
/// The factor defines a basis in which the columns are orthonormal: a row x becomes
/// q = (1 / sqrt(weight), (x - mean)' B). Covariances are kept in that basis, where they are well
/// conditioned: `variance(t)` times the identity, or F F' for each target's lower triangular
/// F in `meat`.
struct Solution : Shape {
  std::variant<GaussianModel, PriorModel, RobustModel> model;
  Precision precision = Precision::extended;
  size_t dropped = 0;

  /// Null unless some are absorbed. The record and the factor are then those of the variables less
  /// their effects, with no intercept, but the means and the standard errors are the model's own.
  std::shared_ptr<const Effects> effects;

  Covariance covariance = Covariance::classical;
  size_t clusters = 0, unit_leverage_rows = 0;
  /// Empty under the classical covariance.
  std::vector<double> meat;
  /// Likewise the factor of the projection onto the directions whose variance rows of leverage 1
  /// leave undefined, if any.
  std::vector<double> undefined;

  /// How many numbers the record, the factor, the means and the variances come to.
  static size_t size(const Shape& shape);
  /// Allocates nothing if it has been as large before. Unless `factored`, the factor has only
  /// the weight.
  void resize(const Shape& shape, bool factored = true);
  bool has_factor() const { return factor_columns_ == p; }
  /// Throws Error for one fit out of many whose factor was not kept whole. Such a one has NaN for
  /// its weight, and pivots that only say which columns are aliased.
  const Solution& with_factor() const {
    if (is_nan(weight())) {
      fail(
          "this fit holds its estimates but not their covariance. For windows, pass keep_cov=True. "
          "If it has fewer rows than columns, or gramfit 0.1.0 stored it, fit its rows alone");
    }
    return *this;
  }
  /// Takes the means and the counts from the moments, and the variances from the record.
  void complete(ConstMomentsView moments);

  RecordView record() { return {numbers_.data(), *this}; }
  ConstRecordView record() const { return {numbers_.data(), *this}; }
  FactorView factor() { return {numbers_.data() + factor_at(), factor_columns_}; }
  ConstFactorView factor() const { return {numbers_.data() + factor_at(), factor_columns_}; }
  /// Of a column, or of target t at p + t.
  DoubleDouble mean(size_t j) const { return {numbers_[mean_at(j)], numbers_[mean_at(p + k + j)]}; }
  void set_mean(size_t j, DoubleDouble value) {
    numbers_[mean_at(j)] = value.hi;
    numbers_[mean_at(p + k + j)] = value.lo;
  }
  /// Of a target's noise.
  double& variance(size_t target) { return numbers_[variance_at(target)]; }
  double variance(size_t target) const { return numbers_[variance_at(target)]; }

  double weight() const { return factor().weight(); }
  bool extended() const { return precision == Precision::extended; }
  bool aliased(size_t param) const {
    return param >= lead() && has_factor() && factor().aliased(param - lead());
  }
  /// A target's F, row-major; empty under the classical covariance.
  std::span<const double> meat_of(size_t target) const {
    return std::span(meat).subspan(target * (meat.size() / k), meat.size() / k);
  }

  /// Workspace for refitting. A copy starts without it.
  struct Workspace : Buffer {
    Workspace() = default;
    Workspace(const Workspace& /*other*/) : Buffer() {}
    Workspace& operator=(const Workspace&) = delete;
  } workspace;

 private:
  size_t factor_at() const { return RecordView::size(*this); }
  size_t mean_at(size_t j) const { return factor_at() + FactorView::size(factor_columns_) + j; }
  size_t variance_at(size_t target) const { return mean_at(2 * (p + k)) + target; }

  size_t factor_columns_ = 0;
  /// In one allocation, which is much of the time of a small fit.
  std::vector<double> numbers_;
};

}  // namespace gramfit::detail
