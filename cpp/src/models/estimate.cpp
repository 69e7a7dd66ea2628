#include "gramfit/estimate.hpp"

#include <utility>

#include "models/dual_posterior.hpp"
#include "solve/basis.hpp"
#include "support/message.hpp"

namespace gramfit {

using std::size_t;

Estimate::Estimate() = default;
Estimate::Estimate(std::shared_ptr<detail::Solution> solution) : solution_(std::move(solution)) {}

const detail::Solution& Estimate::solution() const {
  if (!solution_) detail::fail("this result is empty; nothing has been fitted into it");
  return *solution_;
}

size_t Estimate::columns() const { return solution_ ? solution_->p : 0; }
size_t Estimate::targets() const { return solution_ ? solution_->k : 0; }
bool Estimate::has_intercept() const { return solution_ && solution_->intercept; }

std::span<const double> Estimate::params(size_t target) const {
  const detail::Solution& s = solution();
  s.check_target(target);
  return s.record().params(target);
}

double Estimate::intercept(size_t target) const {
  const std::span values = params(target);
  return has_intercept() ? values.front() : 0;
}

std::span<const double> Estimate::coef(size_t target) const {
  return params(target).last(columns());
}

std::span<const double> Estimate::std_errors(size_t target) const {
  const detail::Solution& s = solution();
  s.check_target(target);
  return s.record().std_errors(target);
}

std::vector<double> Estimate::cov(size_t target, const Options& options) const {
  const double* errors = std_errors(target).data();
  const detail::Solution& s = solution();
  detail::Workers workers(options);
  if (!s.has_factor()) return detail::dual_covariance(s, s.variance(target), workers);
  return detail::Basis(s).covariance(s.variance(target), s.meat_of(target), errors, workers,
                                     detail::least_error(s, target));
}

bool Estimate::aliased(size_t param) const {
  const detail::Solution& s = solution();
  if (param >= s.params())
    detail::fail("there is no parameter ", param, "; there are ", s.params());
  return s.aliased(param);
}

std::vector<double> Estimate::dependence(size_t param) const {
  std::vector<double> slopes(columns());
  if (!aliased(param)) return slopes;
  const detail::Solution& s = solution().with_factor();
  const size_t j = param - s.lead();
  for (size_t i = 0; i < j; ++i) slopes[i] = 0 - s.factor().column(j)[i];
  return slopes;
}

size_t Estimate::rank() const {
  const detail::Solution& s = solution();
  return static_cast<size_t>(s.record().rank()) + (s.effects ? s.effects->rank : 0);
}

double Estimate::condition() const { return solution().record().condition(); }
double Estimate::nobs() const { return solution().record().nobs(); }
size_t Estimate::dropped() const { return solution().dropped; }

}  // namespace gramfit
