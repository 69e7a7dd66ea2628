#include "gramfit/fit.hpp"

#include <algorithm>
#include <cmath>

#include "solve/fitter.hpp"
#include "solve/statistics.hpp"
#include "solve/wald.hpp"

namespace gramfit {

using namespace detail;

Fit fit(const Matrix& X, const Matrix& y, const Options& options) {
  const Table table(X, &y, options);
  const Shape shape = fit_shape(table, options);
  Workers workers(options);
  return Fit(Fitter(shape, {shape.intercept, table.rounding()}).fit(table, workers));
}

double Fit::statistic(Statistic which, size_t target, const Options& options) const {
  const Solution& s = solution();
  s.check_target(target);
  if (which == Statistic::f_statistic && !s.meat.empty())
    return overall_wald_statistic(s, target, Workers(options));
  return detail::statistic(s.record(), which, target);
}

Covariance Fit::covariance() const { return solution().covariance; }

double Fit::df_test() const {
  return covariance() == Covariance::cluster ? real(solution().clusters) - 1 : df_resid();
}

size_t Fit::unit_leverage_rows() const { return solution().unit_leverage_rows; }

size_t Fit::undefined_errors() const {
  const Solution& s = solution();
  size_t count = 0;
  for (size_t t = 0; !s.meat.empty() && df_resid() > 0 && t < s.k; ++t) {
    for (size_t j = 0; j < s.params(); ++j)
      count += is_nan(std_errors(t)[j]) && !s.aliased(j) ? 1U : 0U;
  }
  return count;
}

bool Fit::extended() const { return solution().extended(); }

double Fit::digits() const {
  // The error is that of double-double times the square of the condition.
  const double most =
      extended() ? std::numeric_limits<double>::digits10 : -std::log10(promised_error);
  return std::clamp(-std::log10(rounding_integer) - 2 * std::log10(condition()), 0.0, most);
}

}  // namespace gramfit
