// Least absolute error as a linear program, by Mehrotra's interior-point method.
//
// With cost u = count * sqrt(weight), the dual is to maximise d'y over -u <= d <= u with X'd = 0.
// Each row has two slacks, a = u + d and b = u - d, and its residual is split as r = w - z. The
// optimum has a z = b w = 0. A Newton step towards a z = b w = mu is one weighted regression, and
// sum(u |r| - d r) bounds the distance from the optimum at every iterate.
#include <algorithm>
#include <cmath>
#include <tuple>
#include <utility>

#include "message.hpp"
#include "reweighting.hpp"

namespace gramfit {

using namespace detail;

namespace {

class InteriorPoint {
 public:
  explicit InteriorPoint(Reweighting& problem)
      : problem_(problem), residuals_(problem.values().residuals), n_(problem.rows()) {
    for (auto* values : {&cost_, &a_, &b_, &z_, &w_, &weights_, &target_, &da_, &dz_, &dw_})
      values->resize(n_);
    const RowValues& rows = problem.values();
    for (size_t i = 0; i < n_; ++i) {
      cost_[i] = rows.counts[i] * std::sqrt(rows.weights[i]);
      present_ += cost_[i] != 0 ? 1 : 0;
    }
    // A row that takes no part idles at the centre, with weight 0.
    const double room = measure().error / present_;
    for (size_t i = 0; i < n_; ++i) {
      a_[i] = b_[i] = cost_[i] != 0 ? cost_[i] : 1;
      z_[i] = std::max(-residuals_[i], 0.0) + room / a_[i];
      w_[i] = std::max(residuals_[i], 0.0) + room / a_[i];
    }
  }

  struct Progress {
    double error, gap;
  };

  Progress measure() const {
    Progress total{0, 0};
    for (size_t i = 0; i < n_; ++i) {
      const double r = residuals_[i];
      total.error += cost_[i] * std::abs(r);
      total.gap += std::max(r * b_[i], -r * a_[i]);
    }
    return total;
  }

  void step() {
    for (size_t i = 0; i < n_; ++i) {
      const double weight = a_[i] * b_[i] / (z_[i] * b_[i] + w_[i] * a_[i]);
      weights_[i] = cost_[i] != 0 ? weight : 0;
    }
    // Predict with mu = 0, and see how far that gets.
    std::ranges::fill(dz_, 0.0);
    std::ranges::fill(dw_, 0.0);
    auto [primal, dual] = direction();
    double now = 0, then = 0;
    for (size_t i = 0; i < n_; ++i) {
      if (cost_[i] == 0) continue;
      now += a_[i] * z_[i] + b_[i] * w_[i];
      then += (a_[i] + primal * da_[i]) * (z_[i] + dual * dz_[i]) +
              (b_[i] - primal * da_[i]) * (w_[i] + dual * dw_[i]);
    }
    // Correct towards the centre, and for the products that the linear step left out.
    const double mu = now * std::pow(then / now, 3) / (2 * present_);
    for (size_t i = 0; i < n_; ++i) {
      dz_[i] = (mu - da_[i] * dz_[i]) / a_[i];
      dw_[i] = (mu + da_[i] * dw_[i]) / b_[i];
    }
    std::tie(primal, dual) = direction();
    for (size_t i = 0; i < n_; ++i) {
      a_[i] += primal * da_[i];
      b_[i] -= primal * da_[i];
      z_[i] += dual * dz_[i];
      w_[i] += dual * dw_[i];
    }
    problem_.advance(dual);
    problem_.refresh();
  }

 private:
  /// On entry dz and dw hold the wanted products over a and over b. Returns the longest steps
  /// that keep the slacks, and the split residuals, positive.
  std::pair<double, double> direction() {
    for (size_t i = 0; i < n_; ++i) target_[i] = residuals_[i] + dz_[i] - dw_[i];
    problem_.regress(target_, weights_, da_);
    double primal = 0, dual = 0;
    for (size_t i = 0; i < n_; ++i) {
      if (cost_[i] == 0) {
        dz_[i] = dw_[i] = 0;
        continue;
      }
      da_[i] *= weights_[i];
      const double over_a = da_[i] / a_[i], over_b = da_[i] / b_[i];
      dz_[i] -= z_[i] * (1 + over_a);
      dw_[i] -= w_[i] * (1 - over_b);
      primal = std::max(primal, std::max(-over_a, over_b));
      if (-dz_[i] > dual * z_[i]) dual = -dz_[i] / z_[i];
      if (-dw_[i] > dual * w_[i]) dual = -dw_[i] / w_[i];
    }
    constexpr double reach = 0.9995;
    return {reach / std::max(primal, reach), reach / std::max(dual, reach)};
  }

  Reweighting& problem_;
  const std::vector<double>& residuals_;
  size_t n_;
  double present_ = 0;
  std::vector<double> cost_, a_, b_, z_, w_, weights_, target_, da_, dz_, dw_;
};

}  // namespace

RobustFit fit_laplace(const Matrix& X, const Column& y, const Options& options) {
  Reweighting problem(X, y, options);
  const Solution& start = problem.start();
  if (start.values[start.record().rss(0)] == 0)
    return problem.finish({0, not_a_number, infinity, 1, 0});

  InteriorPoint method(problem);
  InteriorPoint::Progress progress = method.measure();
  const double nobs = start.values[Record::nobs], typical = nobs * problem.spread();
  const auto within = [&](double share) {
    return progress.gap <= share * std::min(progress.error, typical);
  };
  // Aim well past what is promised, since the last steps are the quickest.
  for (int iteration = 0; iteration < 1000 && !within(1e-13); ++iteration) {
    method.step();
    const double before = std::exchange(progress, method.measure()).gap;
    if (within(1e-11) && progress.gap > before / 2) break;
  }
  if (!within(1e-11)) {
    throw ConvergenceError(
        message("the Laplace fit did not converge: its absolute error may exceed the least by ",
                progress.gap / progress.error, " of itself"));
  }
  const double scale = progress.error / nobs;
  const double log_likelihood =
      -nobs * (std::log(2 * scale) + 1) + start.values[Record::log_weight] / 2;
  return problem.finish({scale, not_a_number, log_likelihood, 1, square(scale)});
}

}  // namespace gramfit
