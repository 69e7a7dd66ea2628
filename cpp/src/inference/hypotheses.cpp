#include "gramfit/inference.hpp"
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

}  // namespace gramfit
