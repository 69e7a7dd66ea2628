#include "solve/basis.hpp"

#include <algorithm>
#include <cmath>

#include "support/message.hpp"
#include "values/margins.hpp"
#include "values/ranges.hpp"

namespace gramfit::detail {

double Basis::operator()(size_t i, size_t j) const {
  const size_t lead = shape_.lead();
  if (i > j) return 0;
  if (j < lead) return 1 / std::sqrt(factor_.weight());
  if (factor_.aliased(j - lead)) return 0;
  return i < lead ? -factor_.offset(j - lead) : factor_.column(j - lead)[i - lead];
}

std::vector<double> Basis::row(size_t i) const {
  std::vector<double> values(shape_.params());
  for (size_t j = i; j < values.size(); ++j) values[j] = (*this)(i, j);
  return values;
}

std::vector<double> Basis::unit_errors() const {
  const size_t lead = shape_.lead();
  // Each row is measured in units of its diagonal element, which keeps the squares in range.
  std::vector<double> units(shape_.params()), squares(units.size());
  for (size_t i = 0; i < units.size(); ++i) units[i] = 1 / (*this)(i, i);
  if (lead != 0) squares[0] = 1;
  for (size_t j = 0; j < shape_.p; ++j) {
    if (factor_.aliased(j)) continue;
    if (lead != 0) squares[0] += square(factor_.offset(j) * units[0]);
    const double* column = factor_.column(j).data();
    for (size_t i = 0; i <= j; ++i) squares[lead + i] += square(column[i] * units[lead + i]);
  }
  for (size_t i = 0; i < units.size(); ++i)
    squares[i] = is_finite(units[i]) ? std::sqrt(squares[i]) / units[i] : not_a_number;
  return squares;
}

std::vector<double> Basis::covariance(double variance, std::span<const double> meat,
                                      const double* std_errors, const Workers& workers,
                                      double least) const {
  const size_t n = shape_.params();
  std::vector<double> columns(n * n), result(n * n), errors(std_errors, std_errors + n);
  // The columns of T F, or of T times the deviation, which is triangular.
  for (size_t i = 0; i < n; ++i) {
    workers.poll();
    const std::vector<double> values = meat.empty() ? row(i) : times(meat, row(i));
    if (least > 0 && norm(values) < least * norm(row(i))) errors[i] = not_a_number;
    for (size_t l = 0; l < n; ++l)
      columns[l * n + i] = meat.empty() ? values[l] * std::sqrt(variance) : values[l];
  }
  for (size_t i = 0; i < n; ++i) {
    workers.poll();
    double* out = &result[i * n];
    for (size_t l = meat.empty() ? i : 0; l < n; ++l) {
      const double* column = &columns[l * n];
      for (size_t j = i, end = meat.empty() ? l + 1 : n; j < end; ++j)
        out[j] += column[i] * column[j];
    }
    if (!can_square(std_errors[i])) {
      fail("the variance of parameter ", i, " leaves the range of float64; rescale its column");
    }
    for (size_t j = i; j < n; ++j) {
      if (is_nan(errors[i] + errors[j])) out[j] = not_a_number;
      result[j * n + i] = out[j];
    }
  }
  return result;
}

void set_variance(Solution& solution, size_t target, double variance) {
  solution.variance(target) = variance;
  const std::vector<double> units = Basis(solution).unit_errors();
  for (size_t j = 0; j < solution.params(); ++j)
    solution.record().std_errors(target)[j] = std::sqrt(variance) * units[j];
}

double least_error(const Solution& solution, size_t target) {
  ConstRecordView record = solution.record();
  const double rss = record.rss(target), nobs = record.nobs();
  if (solution.meat.empty() || rss == 0) return 0;
  // The basis loses digits with the condition, and after the plain pass the residuals lose them
  // with the size of y. A long sum of scores rounds once for each.
  const double size = rss + (solution.extended() ? 0 : record.explained(target));
  const double deviation = std::sqrt(rss / nobs);
  const double noise =
      least_margin * record.condition() * std::sqrt(size) + 0x1p-53 * nobs * deviation;
  // However ill the condition, an error of this share of the classical one is given.
  constexpr double surely_real = 1e-4;
  return std::min(noise, surely_real * deviation);
}

double error_along(const Solution& solution, size_t target, std::span<const double> a) {
  if (solution.meat.empty()) return norm(a) * std::sqrt(solution.variance(target));
  if (!solution.undefined.empty() && norm(times(solution.undefined, a)) > undefined_share * norm(a))
    return not_a_number;
  const double error = norm(times(solution.meat_of(target), a));
  return error < least_error(solution, target) * norm(a) ? not_a_number : error;
}

}  // namespace gramfit::detail
