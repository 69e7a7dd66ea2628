#include "gramfit/fit.hpp"

#include <algorithm>
#include <cmath>

#include "effects/absorption.hpp"
#include "solve/fitter.hpp"
#include "solve/statistics.hpp"
#include "solve/wald.hpp"

namespace gramfit {

using namespace detail;

Fit fit(const Matrix& X, const Matrix& y, const Options& options) {
  Workers workers(options);
  if (!options.absorb.empty()) {
    Absorption absorption(X, y, options, workers);
    absorption.finish();
    return Fit(absorption.solution());
  }
  const Table table(X, &y, options);
  const Shape shape = fit_shape(table, options);
  return Fit(Fitter(shape, {shape.intercept, table.rounding()}).fit(table, workers));
}

double Fit::statistic(Statistic which, size_t target, const Options& options) const {
  const Solution& s = solution();
  s.check_target(target);
  if (which == Statistic::f_statistic && s.covariance != Covariance::classical)
    return s.effects ? not_a_number : overall_wald_statistic(s, target, Workers(options));
  return detail::statistic(s.record(), which, target, s.effects.get());
}

size_t Fit::factors() const { return solution().effects ? solution().effects->factors.size() : 0; }

Keys Fit::levels(size_t factor) const {
  if (factor >= factors()) fail("there is no absorbed factor ", factor, "; there are ", factors());
  return solution().effects->factors[factor].keys;
}

std::span<const double> Fit::effects(size_t factor, size_t target) const {
  const size_t count = levels(factor).size();
  solution().check_target(target);
  return std::span(solution().effects->factors[factor].values).subspan(target * count, count);
}

bool Fit::rank_is_exact() const { return !solution().effects || solution().effects->rank_is_exact; }

size_t Fit::clusterings() const {
  if (covariance() != Covariance::cluster) return 0;
  return 1 + std::get<GaussianModel>(solution().model).more_clusterings;
}

bool Fit::mended() const { return std::get<GaussianModel>(solution().model).mended; }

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
