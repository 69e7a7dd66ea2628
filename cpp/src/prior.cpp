// With C the cross products of the slopes, S = RSS + alpha |b|^2 at the mode, and m observations
// left after the flat intercept takes one, the evidence is greatest at sigma^2 = S / m, where
//
//   log evidence = -m/2 (log(2 pi S / m) + 1) - 1/2 log det(I + C / alpha)
//                  + 1/2 sum log(weight) - 1/2 log(sum of weights).
//
// Its slope in log(alpha) is (gamma - m alpha |b|^2 / S) / 2, with gamma = trace C inverse(C +
// alpha).
#include "gramfit/prior.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

#include "basis.hpp"
#include "fitter.hpp"
#include "message.hpp"
#include "moments_data.hpp"

namespace gramfit {

using namespace detail;

namespace {

// Positions in `Solution::details`. The record's rss is S, and its `explained` holds the true RSS.
constexpr size_t alpha_at = 0, log_det_at = 1, gamma_at = 2;

double observations(const Solution& s) { return s.values[Record::nobs] - real(s.lead()); }

double log_evidence_of(const Solution& s, size_t target) {
  const double m = observations(s), penalised = s.values[s.record().rss(target)];
  if (s.details[log_det_at] == infinity) return -infinity;
  return (-m * (log_two_pi + std::log(penalised / m) + 1) - s.details[log_det_at] +
          s.values[Record::log_weight] - (s.intercept ? std::log(s.weight()) : 0)) /
         2;
}

class Posterior {
 public:
  struct Point {
    double log_alpha, evidence;
    /// log(gamma / (m alpha |b|^2 / S)): it has the slope's sign and is nearly linear.
    double step;
  };

  Posterior(const Moments::Data& data, const Options& options)
      : data_(data), workers_(options), solution_(std::make_shared<Solution>()) {
    solution_->kind = Kind::map;
    solution_->resize({data.p, data.k, options.intercept});
    require_params(*solution_);
    require_present(data.state());
  }

  Point at(double alpha) {
    Solution& s = *solution_;
    workers_.poll();
    solve(data_.state(),
          {.intercept = s.intercept,
           .rounding = data_.rounding.data(),
           .centred_rule = alpha > 0,
           .ridge = alpha},
          Precision::extended, workers_, space_, s.values.data(), &s.values[s.factor_at()]);
    s.complete(data_.state());
    const Factor in = s.factor();
    double log_det = 0, gamma = 0;
    for (size_t j = 0; j < s.p; ++j) {
      const double pivot = s.factor_values()[in.pivots() + j];
      if (pivot == 0) continue;
      const std::span column(s.factor_values() + in.column(j), j + 1);
      log_det -= std::log(alpha) + 2 * std::log(pivot);
      gamma += 1 - alpha * dot(column, column);
    }
    s.details = {alpha, log_det, std::max(gamma, 0.0), 0};
    double evidence = 0, pull = 0;
    bool lost = s.values[Record::rank] < real(s.params()) || s.values[Record::condition] > 1e12;
    for (size_t t = 0; t < s.k; ++t) {
      const double penalised = s.values[s.record().rss(t)];
      if (squares(s.p + t) == 0) continue;  // A constant target says nothing about alpha.
      lost |= penalised == 0;
      evidence += log_evidence_of(s, t);
      pull += observations(s) * (penalty(t) / penalised) / real(s.k);
    }
    if (lost) return {std::log(alpha), -infinity, infinity};  // The prior has drowned in rounding.
    return {std::log(alpha), evidence, std::log(s.details[gamma_at] / pull)};
  }

  /// Leaves the posterior at the alpha of greatest evidence.
  void maximise() {
    // Above this range the slopes are as good as 0, and below it the prior is lost in rounding.
    double least = infinity, most = 0;
    for (size_t j = 0; j < data_.p; ++j) {
      const double size = squares(j);
      if (size > 0) least = std::min(least, size);
      most = std::max(most, size);
    }
    if (most == 0) least = most = 1;
    const double floor = std::log(least) - 46, ceiling = std::log(most) + 23;

    // The evidence may have several peaks, so scan as finely as the cost of a solve allows.
    const int steps = static_cast<int>(std::clamp(3e8 / std::pow(real(data_.p) + 1, 3), 1.0, 64.0));
    const double stride = (ceiling - floor) / steps;
    Point best = at(std::exp(steps < 8 ? std::log(least) - 10 : ceiling));
    for (int i = 0; steps >= 8 && i < steps; ++i) {
      const Point next = at(std::exp(floor + i * stride));
      if (next.evidence > best.evidence) best = next;
    }
    const double reach = steps < 8 ? infinity : stride;
    climb(best, std::max(floor, best.log_alpha - reach), std::min(ceiling, best.log_alpha + reach));
  }

  MapFit finish() {
    Solution& s = *solution_;
    const double m = observations(s);
    for (size_t t = 0; t < s.k; ++t) {
      const Record in = s.record();
      s.set_variance(t, m > 0 ? s.values[in.rss(t)] / m : not_a_number);
      s.values[in.explained(t)] = std::max(s.values[in.rss(t)] - penalty(t), 0.0);
    }
    return MapFit(solution_);
  }

 private:
  /// alpha |b|^2.
  double penalty(size_t target) const {
    const Solution& s = *solution_;
    const std::span slopes(s.values.data() + s.record().values(target) + s.lead(), s.p);
    return square(std::sqrt(s.details[alpha_at]) * norm(slopes));
  }

  double squares(size_t j) const { return squared_norm(data_.state(), j, solution_->intercept); }

  /// Secant steps on `step`, within a shrinking bracket, with bisection where they stray.
  void climb(Point point, double low, double high) {
    double move = point.step;
    for (int iteration = 0; iteration < 100; ++iteration) {
      (point.step < 0 ? high : low) = point.log_alpha;
      double next = point.log_alpha + move;
      if (!(next >= low && next <= high) || iteration % 8 == 7) next = (low + high) / 2;
      const Point before = std::exchange(point, at(std::exp(next)));
      if (std::abs(point.step) < 1e-10 || high - low < 1e-7) break;
      move = -point.step * (point.log_alpha - before.log_alpha) / (point.step - before.step);
    }
    if (point.evidence == -infinity) at(std::exp(high));
  }

  const Moments::Data& data_;
  Workers workers_;
  Buffer space_;
  std::shared_ptr<Solution> solution_;
};

void check_alpha(std::optional<double> alpha) {
  if (alpha && !(*alpha >= 0 && *alpha <= kernels::square_limit)) {
    fail("alpha is ", *alpha, "; it must be from 0 to ", kernels::square_limit);
  }
}

}  // namespace

MapFit fit_map(const Moments& moments, std::optional<double> alpha, const Options& options) {
  refuse_weights(options, "a fit from moments");
  check_alpha(alpha);
  Posterior posterior(moments.data(), options);
  if (alpha) {
    posterior.at(*alpha);
  } else if (moments.nobs() <= (options.intercept ? 1 : 0)) {
    fail("the evidence needs more than one observation; give alpha");
  } else {
    posterior.maximise();
  }
  return posterior.finish();
}

MapFit fit_map(const Matrix& X, const Matrix& y, std::optional<double> alpha,
               const Options& options) {
  check_alpha(alpha);
  Options rest = options;
  rest.weights = rest.counts = std::nullopt;
  return fit_map(moments(X, y, options), alpha, rest);
}

double MapFit::alpha() const { return solution().details[alpha_at]; }
double MapFit::effective_params() const { return solution().details[gamma_at]; }
double MapFit::log_shrinkage() const { return solution().details[log_det_at]; }

std::vector<double> MapFit::unit_cov() const {
  const Basis basis(solution());
  return basis.covariance(1, {}, basis.row_norms().data(), Workers());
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
  return solution().values[solution().record().explained(target)];
}

}  // namespace gramfit
