// With C the cross products of the slopes, S = RSS + alpha |b|^2 at the mode, and m observations
// left after the flat intercept takes one, the evidence is greatest at sigma^2 = S / m, where
//
//   log evidence = -m/2 (log(2 pi S / m) + 1) - 1/2 log det(I + C / alpha)
//                  + 1/2 sum log(weight) - 1/2 log(sum of weights).
#include "gramfit/prior.hpp"

#include <algorithm>
#include <cmath>

#include "models/evidence.hpp"
#include "models/ridge.hpp"
#include "solve/basis.hpp"
#include "solve/fitter.hpp"
#include "solve/repair.hpp"
#include "support/message.hpp"

namespace gramfit {

using namespace detail;

namespace {

const PriorModel& prior_of(const Solution& s) { return std::get<PriorModel>(s.model); }

/// Past this condition number the solve keeps under 5 digits, too few to judge the evidence by.
constexpr double drowned_condition = 1e12;

double observations(const Solution& s) { return s.record().nobs() - real(s.lead()); }

double log_evidence_of(const Solution& s, size_t target) {
  const double m = observations(s), penalised = prior_of(s).penalised[target];
  if (prior_of(s).log_det == infinity) return -infinity;
  return (-m * (log_two_pi + std::log(penalised / m) + 1) - prior_of(s).log_det +
          s.record().log_weight() - (s.intercept ? std::log(s.weight()) : 0)) /
         2;
}

class Posterior {
 public:
  /// `rows` are those of the moments, or null.
  Posterior(const Moments::Data& data, const Table* rows, const Options& options)
      : data_(data), rows_(rows), workers_(options), solution_(std::make_shared<Solution>()) {
    solution_->resize({data.p, data.k, options.intercept});
    require_params(*solution_);
    require_present(data.sums());
  }

  void solve_at(double alpha) {
    Solution& s = *solution_;
    workers_.poll();
    kernels::Problem problem = ridge_problem(data_, s.intercept, alpha);
    problem.mark_weak = rows_ != nullptr;
    solve(data_.sums(), problem, Precision::extended, workers_, space_, s.record(), s.factor());
    repaired_ = s.record().any_marked();
    if (repaired_) {
      if (!workspace_) workspace_ = std::make_unique<Moments::Data>(data_);
      repair({*rows_, s, workspace_->sums(), problem, nullptr}, workers_, space_, s.record());
    }
    s.complete(data_.sums());
    s.precision = Precision::extended;  // That of the solve, which is what a MapFit stores.
    double log_det = 0, gamma = 0;
    for (size_t j = 0; j < s.p; ++j) {
      const double pivot = s.factor().pivot(j);
      if (pivot == 0) continue;
      const std::span column = s.factor().column(j);
      log_det -= std::log(alpha) + 2 * std::log(pivot);
      gamma += 1 - alpha * dot(column, column);
    }
    PriorModel prior{alpha, log_det, std::max(gamma, 0.0), std::vector<double>(s.k)};
    for (size_t t = 0; t < s.k; ++t) prior.penalised[t] = s.record().rss(t);
    s.model = std::move(prior);
  }

  /// Leaves the posterior at the alpha of greatest evidence.
  void maximise(const Moments& moments, const Options& options) {
    const std::vector<size_t> targets = informative_targets(moments, options);
    maximise_evidence(moments, options.intercept, targets, workers_, [&](double alpha) {
      solve_at(alpha);
      return terms_of(targets);
    });
  }

  MapFit finish() {
    Solution& s = *solution_;
    const double m = observations(s);
    for (size_t t = 0; t < s.k; ++t) {
      const double penalised = prior_of(s).penalised[t];
      set_variance(s, t, m > 0 ? penalised / m : not_a_number);
      s.record().rss(t) = std::max(penalised - penalty(t), 0.0);
      s.record().explained(t) = not_a_number;
    }
    return MapFit(solution_);
  }

 private:
  /// alpha |b|^2.
  double penalty(size_t target) const {
    const Solution& s = *solution_;
    return square(std::sqrt(prior_of(s).alpha) * norm(s.record().slopes(target)));
  }

  std::optional<RidgeTerms> terms_of(std::span<const size_t> targets) const {
    const Solution& s = *solution_;
    if (s.record().rank() < real(s.params()) || s.record().condition() > drowned_condition)
      return std::nullopt;
    RidgeTerms terms{prior_of(s).log_det, prior_of(s).effective_params, {}, repaired_};
    for (const size_t t : targets) {
      const double penalised = prior_of(s).penalised[t];
      if (penalised == 0) return std::nullopt;
      terms.targets.push_back({penalised, penalty(t)});
    }
    return terms;
  }

  const Moments::Data& data_;
  const Table* rows_;
  std::unique_ptr<Moments::Data> workspace_;  ///< Other threads may be reading `data_`.
  bool repaired_ = false;
  Workers workers_;
  Buffer space_;
  std::shared_ptr<Solution> solution_;
};

MapFit posterior_of(const Moments& moments, const Table* rows, std::optional<double> alpha,
                    Options options) {
  check_alpha(alpha);
  options.weights = options.counts = std::nullopt;
  Posterior posterior(moments.data(), rows, options);
  if (alpha) {
    posterior.solve_at(*alpha);
  } else if (moments.nobs() <= (options.intercept ? 1 : 0)) {
    fail("the evidence needs more than one observation; give alpha");
  } else {
    posterior.maximise(moments, options);
  }
  return posterior.finish();
}

}  // namespace

MapFit fit_map(const Moments& moments, std::optional<double> alpha, const Options& options) {
  refuse_weights(options, "a fit from moments");
  return posterior_of(moments, nullptr, alpha, options);
}

MapFit fit_map(const Moments& moments, const Matrix& X, const Matrix& y,
               std::optional<double> alpha, const Options& options) {
  const Table rows(X, &y, options);
  check_widths({moments.columns(), moments.targets()}, rows);
  return posterior_of(moments, &rows, alpha, options);
}

MapFit fit_map(const Matrix& X, const Matrix& y, std::optional<double> alpha,
               const Options& options) {
  check_alpha(alpha);
  return fit_map(moments(X, y, options), X, y, alpha, options);
}

double MapFit::alpha() const { return prior_of(solution()).alpha; }
double MapFit::effective_params() const { return prior_of(solution()).effective_params; }
double MapFit::log_shrinkage() const { return prior_of(solution()).log_det; }

std::vector<double> MapFit::unit_cov() const {
  const Basis basis(solution());
  return basis.covariance(1, {}, basis.unit_errors().data(), Workers());
}

double MapFit::sigma(size_t target) const {
  solution().check_target(target);
  return std::sqrt(solution().variance(target));
}

double MapFit::log_evidence(size_t target) const {
  solution().check_target(target);
  return log_evidence_of(solution(), target);
}

double MapFit::rss(size_t target) const {
  solution().check_target(target);
  return solution().record().rss(target);
}

}  // namespace gramfit
