// A fit keeps the upper triangle B for which X B is orthonormal, so row j of inverse(B)' is column
// j in that basis. The fitted values are X times the slopes, and have y's products with X.
#include "inference/traces.hpp"

#include <algorithm>
#include <cmath>

#include "solve/basis.hpp"

namespace gramfit::detail {

double ones_unexplained(const Solution& s) {
  if (s.intercept || s.effects) return 0;
  double squares = 0;
  for (size_t j = 0; j < s.p; ++j) squares += s.aliased(j) ? 0 : square(s.factor().offset(j));
  return 1 - s.weight() * squares;
}

bool spans_ones(const Solution& s) {
  // The rounding of a sum of squares near 1, and ten times the plain pass's promise.
  constexpr double extended_error = 1e-13, plain_error = 1e-9;
  return ones_unexplained(s) <= (s.extended() ? extended_error : plain_error);
}

Traces::Traces(const Solution& s, const Workers& workers)
    : centred_(s.with_factor().intercept), rows_(s.p), norms_(s.p), means_(s.p), with_y_(s.p) {
  for (size_t j = 0; j < s.p; ++j) {
    const std::span column = s.factor().column(j);
    std::vector<double>& row = rows_[j];
    row.resize(j + 1);
    row[j] = s.aliased(s.lead() + j) ? 0 : 1 / column[j];
    for (size_t i = 0; i < j; ++i) {
      const double share = column[i] / column[j];
      for (size_t l = 0; l <= i; ++l) row[l] -= share * rows_[i][l];
    }
    workers.poll();
  }

  const auto squares = [&](size_t t) { return s.record().rss(t) + s.record().explained(t); };
  size_t target = 0;
  while (target + 1 < s.k && squares(target) == 0) ++target;
  std::vector<double> fitted(s.p);
  for (size_t j = 0; j < s.p; ++j) {
    const double slope = s.record().slopes(target)[j];
    for (size_t l = 0; l <= j; ++l) fitted[l] += slope * rows_[j][l];
  }
  y_norm_ = std::hypot(detail::norm(fitted), std::sqrt(s.record().rss(target)));

  const double ones = std::sqrt(s.weight());
  const double y_offset = centred_ ? 0 : ones * s.mean(s.p + target).hi;
  y_spread_ = y_norm_ * std::sqrt(std::fmax(1 - square(y_offset / y_norm_), 0.0));
  for (size_t j = 0; j < s.p; ++j) {
    norms_[j] = detail::norm(rows_[j]);
    if (norms_[j] == 0) continue;
    for (double& element : rows_[j]) element /= norms_[j];
    means_[j] = s.mean(j).hi / norms_[j] * ones;
    with_y_[j] = dot(rows_[j], fitted) - means_[j] * y_offset;
  }
}

double Traces::product(size_t i, size_t j) const {
  const double own = dot(rows_[std::min(i, j)], rows_[std::max(i, j)]);
  return centred_ ? own : own - means_[i] * means_[j];
}

}  // namespace gramfit::detail
