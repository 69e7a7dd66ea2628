#include <algorithm>
#include <cmath>

#include "gramfit/inference.hpp"
#include "inference/traces.hpp"
#include "solve/basis.hpp"
#include "solve/wald.hpp"
#include "support/message.hpp"

namespace gramfit {

using namespace detail;

FTest test(const Fit& fit, std::span<const double> R, std::span<const double> r, size_t target,
           const Options& options) {
  const size_t params = fit.params(target).size();
  if (R.size() != r.size() * params) {
    fail("R must have a column for each of the ", params,
         " parameters, the intercept included, and "
         "a row for each of the ",
         r.size(), " values of r");
  }
  const Wald wald = wald_test(fit.solution(), target, R, r, Workers(options));
  return {wald.statistic, real(wald.restrictions), fit.df_test()};
}

FTest test_term(const Fit& fit, std::span<const size_t> columns, std::span<const size_t> containing,
                size_t target, const Options& options) {
  fit.solution().check_target(target);
  for (const std::span<const size_t> list : {columns, containing}) {
    for (const size_t j : list) {
      if (j >= fit.columns()) fail("there is no column ", j, "; there are ", fit.columns());
    }
  }
  const Wald wald = term_test(fit.solution(), target, columns, containing, Workers(options));
  return {wald.statistic, real(wald.restrictions), fit.df_test()};
}

std::vector<double> variance_inflation(const Fit& fit, const Options& options) {
  const Solution& s = fit.solution();
  const Traces traces(s, Workers(options));
  const std::vector<double> errors = Basis(s).unit_errors();
  const bool centred = s.record().constant() > 0;
  std::vector<double> factors(s.p);
  for (size_t j = 0; j < s.p; ++j) {
    factors[j] =
        square(traces.norm(j) * errors[s.lead() + j]) * (centred ? traces.product(j, j) : 1);
    if (!s.aliased(s.lead() + j)) continue;
    // The columns that an aliased one is made of are in turn made of it and the others.
    const double rounding = std::max(s.factor().alias_bound(j), least_return * traces.norm(j));
    factors[j] = infinity;
    for (size_t i = 0; i < j; ++i) {
      if (std::abs(s.factor().column(j)[i]) > rounding * errors[s.lead() + i])
        factors[i] = infinity;
    }
  }
  if (const double place = s.record().constant(); !s.intercept && place >= 1 && place <= real(s.p))
    factors[static_cast<size_t>(place) - 1] = not_a_number;
  return factors;
}

}  // namespace gramfit
