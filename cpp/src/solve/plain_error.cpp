// The plain pass and its factorisation solve a problem whose cross products are off by about
// `unit` times the norms of their two columns. Scale the columns to norm 1, let L be the largest
// eigenvalue of the inverse matrix V, and let B^2 = |y|^2 + sum b_j^2 |x_j|^2. Adding the errors as
// squares,
//
//   parameter j is off by   unit * sqrt(L) * B * sqrt(V_jj),   the intercept included,
//   RSS by                  unit * B^2,
//   and V_jj, relatively,   unit * L.
//
// A worst-case bound would reject ordinary data from 100 columns up. `unit` and the factors on it
// are calibrated by benchmarks/calibration.py against exact arithmetic.
#include "solve/plain_error.hpp"

#include <algorithm>
#include <cmath>
#include <vector>

namespace gramfit::detail {
namespace {

/// Sums of repeated values round the same way again and again, so errors do not average out.
constexpr double unit = 1.25e-15;
/// A quadratic form can meet the errors of all its terms with the same sign.
constexpr double quadratic_factor = 3;

double squared_norm(const PlainResult& result, size_t j) {
  return result.sums.squared_norm(j, result.shape.intercept);
}

/// A few steps of the power method on V = S B B' S, from its weakest column, with room for what
/// they have not yet reached.
double largest_eigenvalue(const PlainResult& result) {
  const size_t p = result.shape.p;
  std::vector<double> memory(3 * p);
  double *norms = memory.data(), *v = norms + p, *next = v + p;
  size_t weakest = 0;
  for (size_t j = 0; j < p; ++j) {
    norms[j] = std::sqrt(squared_norm(result, j));
    v[j] = norms[j] * result.factor.pivot(j);
    if (v[j] > v[weakest]) weakest = j;
  }
  double estimate = 1;
  std::fill_n(v, p, 0.0);
  for (size_t i = 0; i <= weakest; ++i) v[i] = result.factor.column(weakest)[i] * norms[i];
  for (int step = 0; step < 3; ++step) {
    double before = 0, after = 0;
    for (size_t j = 0; j < p; ++j) {
      before += square(v[j]);
      v[j] *= norms[j];
      next[j] = 0;
    }
    for (size_t j = 0; j < p; ++j) {
      if (result.factor.aliased(j)) continue;
      const double* column = result.factor.column(j).data();
      double parts[4] = {};
      for (size_t i = 0; i + 4 <= j + 1; i += 4) {
        for (size_t l = 0; l < 4; ++l) parts[l] += column[i + l] * v[i + l];
      }
      for (size_t i = (j + 1) / 4 * 4; i <= j; ++i) parts[0] += column[i] * v[i];
      const double along = (parts[0] + parts[1]) + (parts[2] + parts[3]);
      for (size_t i = 0; i <= j; ++i) next[i] += along * column[i];
    }
    for (size_t j = 0; j < p; ++j) {
      v[j] = next[j] * norms[j];
      after += square(v[j]);
    }
    estimate = std::max(estimate, std::sqrt(after / before));
  }
  return 1 + 2 * (estimate - 1);
}

}  // namespace

bool plain_error_within(const PlainResult& result, double tolerance) {
  const Shape& shape = result.shape;
  for (size_t j = 0; j < shape.p; ++j) {
    // Only the extended pass can rule on aliasing. A sample may just have missed a rare value.
    const bool unseen = result.growth > 1 && result.sums.squares(j).hi == 0;
    if (result.factor.aliased(j) && !unseen) return false;
  }
  const double allowed = tolerance / (unit * result.inflation);
  double trace = 0, largest_diagonal = 1, eigenvalue_allowed = allowed / quadratic_factor;
  for (size_t t = 0; t < shape.k; ++t) {
    const std::span values = result.record.params(t), errors = result.record.std_errors(t);
    const double variance = result.record.residual_variance(t);
    double spread = squared_norm(result, shape.p + t);
    // The least ratio of a parameter's yardstick to its standard error.
    double yardstick = infinity;
    for (size_t j = 0; j < shape.params(); ++j) {
      if (j >= shape.lead()) {
        if (result.factor.aliased(j - shape.lead())) continue;
        const double norm = std::sqrt(squared_norm(result, j - shape.lead()));
        spread += square(values[j] * norm);
        if (t == 0) {
          const double diagonal = square(errors[j] * norm) / variance;
          trace += diagonal;
          largest_diagonal = std::max(largest_diagonal, diagonal);
        }
      }
      // In a sample, a value within a few standard errors of 0 may well be 0.
      const double ratio =
          result.reused ? 0 : std::abs(values[j]) / errors[j] - (result.growth > 1 ? 4 : 0);
      yardstick = std::min(yardstick, std::max(ratio, 1 / std::sqrt(result.growth)));
    }
    if (!(variance > 0 && quadratic_factor * spread <= allowed * result.record.rss(t)))
      return false;
    eigenvalue_allowed =
        std::min(eigenvalue_allowed, square(allowed * yardstick) * (variance / spread));
  }
  // The eigenvalue lies between these two, which settle most cases.
  if (largest_diagonal > eigenvalue_allowed) return false;
  return trace <= eigenvalue_allowed ||
         std::max(largest_eigenvalue(result), largest_diagonal) <= eigenvalue_allowed;
}

}  // namespace gramfit::detail
