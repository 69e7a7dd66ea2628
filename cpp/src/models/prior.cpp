// With C the cross products of the slopes, S = RSS + alpha |b|^2 at the mode, and m observations
// left after the flat intercept takes one, the evidence is greatest at sigma^2 = S / m, where
//
//   log evidence = -m/2 (log(2 pi S / m) + 1) - 1/2 log det(I + C / alpha)
//                  + 1/2 sum log(weight) - 1/2 log(sum of weights).
#include "gramfit/prior.hpp"

#include <algorithm>
#include <cmath>

#include "models/dual.hpp"
#include "models/dual_posterior.hpp"
#include "models/evidence.hpp"
#include "models/moments_data.hpp"
#include "models/ridge.hpp"
#include "solve/basis.hpp"
#include "solve/fitter.hpp"
#include "solve/repair.hpp"
#include "solve/weak_columns.hpp"
#include "support/message.hpp"

namespace gramfit {

using namespace detail;

namespace {

double log_evidence_of(const Solution& s, size_t target) {
  const double m = s.record().nobs() - real(s.lead()), penalised = prior_of(s).penalised[target];
  if (prior_of(s).log_det == infinity) return -infinity;
  return (-m * (log_two_pi + std::log(penalised / m) + 1) - prior_of(s).log_det +
          s.record().log_weight() - (s.intercept ? std::log(s.weight()) : 0)) /
         2;
}

/// As `solve_plainly`, but targets that are fitted too closely for that are repaired from the rows.
bool solve_repairing(MomentsView sums, const Rows& rows, const kernels::Problem& problem,
                     double inflation, Workers& workers, Buffer& space, Solution& s) {
  if (problem.ridge == 0) return solve_plainly(sums, problem, inflation, workers, space, s);
  WeakColumns columns(rows, s, sums, inflation, problem);
  if (!columns.fit(workers, space, s.record(), s.factor())) return false;
  if (s.record().any_marked())
    repair({rows, s, sums, problem, nullptr, nullptr, &columns}, workers, space, s.record());
  return true;
}

/// After the solve.
void complete(Solution& s, ConstMomentsView sums, double alpha) {
  s.complete(sums);
  s.precision = Precision::extended;  // A MapFit stores none of its own.
  PriorModel prior = prior_from(s.factor(), alpha);
  for (size_t t = 0; t < s.k; ++t) prior.penalised.push_back(s.record().rss(t));
  s.model = std::move(prior);
}

MapFit finish(const std::shared_ptr<Solution>& solution) {
  Solution& s = *solution;
  const std::vector<double> units = Basis(s).unit_errors();
  for (size_t t = 0; t < s.k; ++t) {
    set_variance(s, t, posterior_variance(s, t), units);
    s.record().rss(t) = std::max(prior_of(s).penalised[t] - penalty(s, t), 0.0);
    s.record().explained(t) = not_a_number;
  }
  return MapFit(solution);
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

  const std::shared_ptr<Solution>& solution() const { return solution_; }

  void solve_at(double alpha) {
    Solution& s = *solution_;
    workers_.poll();
    kernels::Problem problem = ridge_problem(data_.rounding.data(), s.intercept, alpha);
    repaired_ = false;
    if (s.p < least_plain_columns ||
        !solve_plainly(data_.sums(), problem, 1, workers_, space_, s)) {
      problem.mark_weak = rows_ != nullptr;
      solve(data_.sums(), problem, Precision::extended, workers_, space_, s.record(), s.factor());
      repaired_ = s.record().any_marked();
    }
    if (repaired_) {
      if (!workspace_) workspace_ = std::make_unique<Moments::Data>(data_);
      repair({*rows_, s, workspace_->sums(), problem, nullptr}, workers_, space_, s.record());
    }
    complete(s, data_.sums(), alpha);
  }

  /// Leaves the posterior at the alpha of greatest evidence.
  void maximise(const Moments& moments, const Options& options) {
    const std::vector<size_t> targets = informative_targets(moments, options);
    std::vector<double> squares(data_.p);
    for (size_t j = 0; j < data_.p; ++j)
      squares[j] = data_.sums().squared_norm(j, options.intercept);
    const auto terms_at = [&](double alpha) {
      solve_at(alpha);
      std::optional<RidgeTerms> terms = ridge_terms(*solution_, targets);
      if (terms) terms->repaired = repaired_;
      return terms;
    };
    maximise_evidence(
        squares, moments.nobs() - real(solution_->lead()), !targets.empty(),
        [&] { return Spectrum(moments, options.intercept, targets, workers_); }, terms_at,
        workers_);
  }

 private:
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
  } else {
    posterior.maximise(moments, options);
  }
  return finish(posterior.solution());
}

/// Null unless there are fewer rows than columns, and their products serve.
std::shared_ptr<Solution> by_rows(const Matrix& X, const Matrix& y, std::optional<double> alpha,
                                  const Options& options) {
  check_alpha(alpha);
  if (alpha == 0 || !Dual::suits(X.rows(), X.cols())) return nullptr;
  Workers workers(options);
  return dual_posterior(Table(X, &y, options, Width::any), options.intercept, alpha, workers);
}

/// Null unless the plain pass keeps the promise.
std::shared_ptr<Solution> by_plain_pass(const Table& table, double alpha, const Options& options) {
  if (table.p() < least_plain_columns || table.rows() <= table.p()) return nullptr;
  Workers workers(options);
  Accumulator accumulator(table.p(), table.k());
  const double inflation = accumulator.plain(table, workers);
  auto solution = std::make_shared<Solution>();
  solution->resize({table.p(), table.k(), options.intercept});
  const kernels::Problem problem = ridge_problem(table.rounding(), options.intercept, alpha);
  if (inflation == infinity || !solve_repairing(accumulator.sums(), table, problem, inflation,
                                                workers, accumulator.spare_memory(), *solution))
    return nullptr;
  complete(*solution, accumulator.sums(), alpha);
  return solution;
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
  if (const auto solution = by_rows(X, y, alpha, options)) return MapFit(solution);
  return posterior_of(moments, &rows, alpha, options);
}

MapFit fit_map(const Matrix& X, const Matrix& y, std::optional<double> alpha,
               const Options& options) {
  if (const auto solution = by_rows(X, y, alpha, options)) return MapFit(solution);
  const Table rows(X, &y, options);
  if (const auto solution = alpha ? by_plain_pass(rows, *alpha, options) : nullptr)
    return finish(solution);
  return posterior_of(moments(X, y, options), &rows, alpha, options);
}

double MapFit::alpha() const { return prior_of(solution()).alpha; }
double MapFit::effective_params() const { return prior_of(solution()).effective_params; }
double MapFit::log_shrinkage() const { return prior_of(solution()).log_det; }

std::vector<double> MapFit::unit_cov() const {
  const Options options;
  Workers workers(options);
  if (!solution().has_factor()) return dual_covariance(solution(), 1, workers);
  const Basis basis(solution());
  return basis.covariance(1, {}, basis.unit_errors().data(), workers);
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
