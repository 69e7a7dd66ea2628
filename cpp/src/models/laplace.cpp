#include <cmath>

#include "models/interior_point.hpp"
#include "models/laplace_band.hpp"
#include "support/message.hpp"

namespace gramfit {

using namespace detail;

RobustFit fit_laplace(const Matrix& X, const Column& y, const Options& options) {
  Reweighting problem(X, y, options);
  const Solution& start = problem.start();
  if (start.record().rss(0) == 0) return problem.finish({0, not_a_number, infinity, 1}, 0);

  const double nobs = problem.nobs(), typical = nobs * problem.spread();
  std::optional<Progress> progress = minimise_in_band(problem, typical);
  if (!progress) progress = minimise_absolute_error(problem, typical, aimed_gap);
  if (!progress->within(promised_gap, typical)) {
    throw ConvergenceError(
        message("the Laplace fit did not converge: its absolute error may exceed the least by ",
                progress->gap / progress->error, " of itself"));
  }
  const double scale = progress->error / nobs;
  const double log_likelihood = -nobs * (std::log(2 * scale) + 1) + start.record().log_weight() / 2;
  return problem.finish({scale, not_a_number, log_likelihood, 1}, square(scale));
}

}  // namespace gramfit
