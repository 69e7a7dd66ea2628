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

Dense Basis::of_centred() const {
  const size_t lead = shape_.lead();
  Dense matrix(shape_.params(), Triangle::upper);
  if (lead != 0) matrix(0, 0) = (*this)(0, 0);
  for (size_t j = 0; j < shape_.p; ++j) {
    if (!factor_.aliased(j)) std::ranges::copy(factor_.column(j), &matrix(lead, lead + j));
  }
  return matrix;
}

Dense Basis::matrix() const {
  Dense matrix = of_centred();
  for (size_t j = 1; shape_.intercept && j < matrix.size(); ++j) matrix(0, j) = (*this)(0, j);
  return matrix;
}

Dense Basis::times(std::span<const double> lower, Workers& workers) const {
  return matrix().times({lower.data(), shape_.params(), 1}, Triangle::lower, workers);
}

std::vector<double> Basis::covariance(double variance, std::span<const double> meat,
                                      const double* std_errors, Workers& workers,
                                      double least) const {
  const size_t n = shape_.params();
  std::vector<double> errors(std_errors, std_errors + n);
  for (size_t i = 0; i < n; ++i) {
    if (!can_square(errors[i]))
      fail("the variance of parameter ", i, " leaves the range of float64; rescale its column");
  }
  // T F, or T times the deviation, which is triangular.
  Dense root = meat.empty() ? matrix() : times(meat, workers);
  for (size_t j = 0; meat.empty() && j < n; ++j) {
    for (size_t i = 0; i <= j; ++i) root(i, j) *= std::sqrt(variance);
  }
  if (least > 0) {
    const std::vector<double> found = root.row_norms(), units = unit_errors();
    for (size_t i = 0; i < n; ++i)
      errors[i] = found[i] < least * units[i] ? not_a_number : errors[i];
  }
  const Dense product =
      root.times(root.transposed(), meat.empty() ? Triangle::lower : Triangle::none, workers, true);
  std::vector<double> result(n * n);
  for (size_t j = 0; j < n; ++j) {
    for (size_t i = j; i < n; ++i)
      result[i * n + j] = result[j * n + i] =
          is_nan(errors[i] + errors[j]) ? not_a_number : product(i, j);
  }
  return result;
}

void set_variance(Solution& solution, size_t target, double variance,
                  std::span<const double> units) {
  solution.variance(target) = variance;
  for (size_t j = 0; j < units.size(); ++j)
    solution.record().std_errors(target)[j] = std::sqrt(variance) * units[j];
}

void write_errors(Solution& solution, Workers& workers) {
  const Basis basis(solution);
  const std::vector<double> units = basis.unit_errors();
  const std::vector<double> lost = solution.undefined.empty()
                                       ? std::vector<double>(units.size())
                                       : basis.times(solution.undefined, workers).row_norms();
  for (size_t t = 0; t < solution.k; ++t) {
    if (solution.meat.empty()) {
      set_variance(solution, t, solution.variance(t), units);
      continue;
    }
    const std::vector<double> errors = basis.times(solution.meat_of(t), workers).row_norms();
    const double least = least_error(solution, t);
    for (size_t j = 0; j < units.size(); ++j) {
      const bool defined = lost[j] <= undefined_share * units[j] && errors[j] >= least * units[j];
      solution.record().std_errors(t)[j] = defined ? errors[j] : not_a_number;
    }
  }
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
