// The plain pass and its factorisation solve a problem whose cross products are off by about
// `unit_error` times the norms of their two columns. Scale the columns to norm 1, let L be the
// largest eigenvalue of the inverse matrix V, and let B^2 = |y|^2 + sum b_j^2 |x_j|^2. Adding the
// errors as squares,
//
//   parameter j is off by   unit_error * sqrt(L) * B * sqrt(V_jj),   the intercept included,
//   RSS by                  unit_error * B^2,
//   and V_jj, relatively,   unit_error * L.
//
// A worst-case bound would reject ordinary data from 100 columns up. `unit_error` and the factors
// on it are calibrated by benchmarks/calibration.py against exact arithmetic.
#include "solve/plain_error.hpp"

#include <algorithm>
#include <cmath>

#include "solve/basis.hpp"
#include "solve/solver.hpp"

namespace gramfit::detail {
namespace {

/// Sums of repeated values round the same way again and again, so errors do not average out.
constexpr double unit_error = 1.25e-15;
/// A quadratic form can meet the errors of all its terms with the same sign.
constexpr double quadratic_factor = 3;
/// They start from the weakest column, which is near the eigenvector wherever that matters.
constexpr int power_steps = 3;
/// In a sample, a value within so many standard errors of 0 may well be 0.
constexpr double sample_doubt = 4;

}  // namespace

PlainError::PlainError(const PlainResult& result, double tolerance)
    : result_(result),
      allowed_(tolerance / (unit_error * result.inflation)),
      norms_(result.shape.p) {
  const Shape& shape = result.shape;
  // Standard errors have the diagonal already, unless they are 0 or undefined.
  const double noise = shape.k > 0 ? result.record.residual_variance(0) : 0;
  const std::vector<double> units =
      noise > 0 ? std::vector<double>() : Basis(shape, result.factor).unit_errors();
  const double* errors =
      (noise > 0 ? result.record.std_errors(0).data() : units.data()) + shape.lead();
  for (size_t j = 0; j < shape.p; ++j) {
    norms_[j] = result.sums.squared_norm(j, shape.intercept) + result.ridge;
    if (result.factor.aliased(j)) continue;
    const double diagonal = square(errors[j]) * norms_[j] / (noise > 0 ? noise : 1);
    trace_ += diagonal;
    largest_diagonal_ = std::max(diagonal, largest_diagonal_);
  }
}

/// A few steps of the power method on V = S B B' S, from its weakest column, with room for what
/// they have not yet reached.
double PlainError::largest_eigenvalue() const {
  const size_t p = norms_.size();
  const ConstFactorView factor = result_.factor;
  std::vector<double> memory(3 * p);
  double *norms = memory.data(), *v = norms + p, *next = v + p;
  size_t weakest = 0;
  for (size_t j = 0; j < p; ++j) {
    norms[j] = std::sqrt(norms_[j]);
    v[j] = norms[j] * factor.pivot(j);
    if (v[j] > v[weakest]) weakest = j;
  }
  double estimate = 1;
  std::fill_n(v, p, 0.0);
  for (size_t i = 0; i <= weakest; ++i) v[i] = factor.column(weakest)[i] * norms[i];
  for (int step = 0; step < power_steps; ++step) {
    const double before = cpu().dot(v, v, p);
    for (size_t j = 0; j < p; ++j) v[j] *= norms[j];
    times_inverse(factor, v, next);
    for (size_t j = 0; j < p; ++j) v[j] = next[j] * norms[j];
    estimate = std::max(estimate, std::sqrt(cpu().dot(v, v, p) / before));
  }
  return 1 + 2 * (estimate - 1);
}

bool PlainError::eigenvalue_within(double limit) {
  // The eigenvalue lies between these two, which settle most cases.
  if (!(largest_diagonal_ <= limit && is_finite(trace_))) return false;
  if (trace_ <= limit) return true;
  if (!eigenvalue_) eigenvalue_ = largest_eigenvalue();
  return *eigenvalue_ <= limit;
}

bool PlainError::columns_within() { return eigenvalue_within(allowed_ / quadratic_factor); }

bool PlainError::target_within(size_t target) {
  const Shape& shape = result_.shape;
  const std::span values = result_.record.params(target),
                  errors = result_.record.std_errors(target);
  const double variance = result_.record.residual_variance(target);
  const double doubt = result_.growth > 1 ? sample_doubt : 0,
               least_yardstick = 1 / std::sqrt(result_.growth);
  double spread = result_.sums.squared_norm(shape.p + target, shape.intercept);
  // The least ratio of a parameter's yardstick to its standard error.
  double yardstick = result_.reused ? 0 : infinity;
  for (size_t j = 0; j < shape.params(); ++j) {
    if (j >= shape.lead()) {
      if (is_nan(errors[j])) continue;
      spread += square(values[j]) * norms_[j - shape.lead()];
    }
    if (yardstick > least_yardstick)
      yardstick = std::min(yardstick, std::abs(values[j]) / errors[j] - doubt);
  }
  // What is reported of a penalised rss is the share that the penalty leaves.
  const double rss = result_.record.rss(target);
  const double penalty =
      result_.ridge > 0 ? square(std::sqrt(result_.ridge) * norm(result_.record.slopes(target)))
                        : 0;
  const double allowed = allowed_ * std::max(1 - penalty / rss, 0.0);
  return variance > 0 && quadratic_factor * spread <= allowed * rss &&
         eigenvalue_within(square(allowed * std::max(yardstick, least_yardstick)) *
                           (variance / spread));
}

bool PlainError::resolves(size_t target) const {
  const double squares =
      result_.sums.squared_norm(result_.shape.p + target, result_.shape.intercept);
  return result_.record.rss(target) > unit_error * result_.inflation * squares;
}

bool PlainError::all_within() {
  for (size_t j = 0; j < norms_.size(); ++j) {
    // A sample may just have missed a rare value.
    if (result_.factor.aliased(j) && !(result_.growth > 1 && result_.sums.squares(j).hi == 0))
      return false;
  }
  for (size_t t = 0; t < result_.shape.k; ++t) {
    if (!target_within(t)) return false;
  }
  return columns_within();
}

double PlainError::largest_correction() const { return std::sqrt(allowed_); }

}  // namespace gramfit::detail
