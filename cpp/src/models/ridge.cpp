#include "models/ridge.hpp"

#include <algorithm>
#include <cmath>

#include "solve/plain_error.hpp"
#include "solve/solver.hpp"
#include "support/vectors.hpp"

namespace gramfit::detail {
namespace {

/// Past this condition number the solve keeps under 5 digits.
constexpr double drowned_condition = 1e12;

}  // namespace

bool solve_plainly(ConstMomentsView sums, const kernels::Problem& problem, double inflation,
                   Workers& workers, Buffer& space, Solution& s) {
  solve(sums, problem, Precision::plain, workers, space, s.record(), s.factor());
  return PlainError({s, sums, s.record(), s.factor(), inflation, 1, false, problem.ridge})
      .all_within();
}

PriorModel prior_from(ConstFactorView factor, double alpha) {
  PriorModel prior;
  prior.alpha = alpha;
  for (size_t j = 0; j < factor.columns(); ++j) {
    if (factor.aliased(j)) continue;
    const double* column = factor.column(j).data();
    prior.log_det -= std::log(alpha) + 2 * std::log(factor.pivot(j));
    prior.effective_params += 1 - alpha * cpu().dot(column, column, j + 1);
  }
  prior.effective_params = std::max(prior.effective_params, 0.0);
  return prior;
}

double penalty(const Solution& s, size_t target) {
  return square(std::sqrt(prior_of(s).alpha) * norm(s.record().slopes(target)));
}

double posterior_variance(const Solution& s, size_t target) {
  const double observations = s.record().nobs() - real(s.lead());
  return observations > 0 ? prior_of(s).penalised[target] / observations : not_a_number;
}

std::optional<RidgeTerms> ridge_terms(const Solution& s, std::span<const size_t> targets) {
  if (s.record().rank() < real(s.params()) || s.record().condition() > drowned_condition)
    return std::nullopt;
  RidgeTerms terms{prior_of(s).log_det, prior_of(s).effective_params, {}};
  for (const size_t t : targets) {
    const double penalised = prior_of(s).penalised[t];
    if (penalised == 0) return std::nullopt;
    terms.targets.push_back({penalised, penalty(s, t)});
  }
  return terms;
}

}  // namespace gramfit::detail
