// Least absolute error as a linear program, by Mehrotra's interior-point method.
//
// With cost u = count * sqrt(weight), the dual is to maximise d'y over -u <= d <= u with X'd = 0.
// Each row has two slacks, a = u + d and b = u - d, and its residual is split as r = w - z. The
// optimum has a z = b w = 0. A Newton step towards a z = b w = mu is one weighted regression, and
// sum(u |r| - d r) bounds the distance from the optimum at every iterate.
#include "models/interior_point.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <utility>

namespace gramfit::detail {
namespace {

/// Mehrotra's choices: how strongly a good prediction lessens the pull to the centre, and how much
/// of the way to the boundary a step goes.
constexpr double centring_power = 3, reach = 0.9995;

class InteriorPoint {
 public:
  explicit InteriorPoint(Reweighting& problem)
      : problem_(problem),
        workers_(problem.workers()),
        residuals_(problem.values().residuals),
        n_(problem.rows()) {
    grow(workers_, {&cost_, &a_, &b_, &z_, &w_, &weights_, &target_, &da_, &dz_, &dw_}, n_);
    const RowValues& rows = problem.values();
    present_ = sum_rows(workers_, n_, [&](size_t i) {
      cost_[i] = rows.counts[i] * std::sqrt(rows.weights[i]);
      return std::array{cost_[i] != 0 ? 1.0 : 0.0};
    })[0];
    // A row that takes no part idles at the centre, with weight 0.
    const double room = measure().error / present_;
    each_row(workers_, n_, [&](size_t i) {
      a_[i] = b_[i] = cost_[i] != 0 ? cost_[i] : 1;
      z_[i] = std::max(-residuals_[i], 0.0) + room / a_[i];
      w_[i] = std::max(residuals_[i], 0.0) + room / a_[i];
    });
  }

  Progress measure() const {
    const auto [error, gap] = sum_rows(workers_, n_, [&](size_t i) {
      const double r = residuals_[i];
      return std::array{cost_[i] * std::abs(r), std::max(r * b_[i], -r * a_[i])};
    });
    return {error, gap};
  }

  void step() {
    // Predict with mu = 0, and see how far that gets.
    each_row(workers_, n_, [&](size_t i) {
      const double weight = a_[i] * b_[i] / (z_[i] * b_[i] + w_[i] * a_[i]);
      weights_[i] = cost_[i] != 0 ? weight : 0;
      dz_[i] = dw_[i] = 0;
    });
    Lengths by = direction(residuals_);
    const auto [now, then] = sum_rows(workers_, n_, [&](size_t i) {
      if (cost_[i] == 0) return std::array{0.0, 0.0};
      return std::array{a_[i] * z_[i] + b_[i] * w_[i],
                        (a_[i] + by.primal * da_[i]) * (z_[i] + by.dual * dz_[i]) +
                            (b_[i] - by.primal * da_[i]) * (w_[i] + by.dual * dw_[i])};
    });
    // Correct towards the centre, and for the products that the linear step left out.
    const double mu = now * std::pow(then / now, centring_power) / (2 * present_);
    each_row(workers_, n_, [&](size_t i) {
      dz_[i] = (mu - da_[i] * dz_[i]) / a_[i];
      dw_[i] = (mu + da_[i] * dw_[i]) / b_[i];
      target_[i] = residuals_[i] + dz_[i] - dw_[i];
    });
    by = direction(target_);
    each_row(workers_, n_, [&, by](size_t i) {
      a_[i] += by.primal * da_[i];
      b_[i] -= by.primal * da_[i];
      z_[i] += by.dual * dz_[i];
      w_[i] += by.dual * dw_[i];
    });
    problem_.advance(by.dual);
    problem_.refresh();
  }

 private:
  struct Lengths {
    double primal, dual;
  };

  /// On entry dz and dw hold the wanted products over a and over b, and `target` is r + dz - dw.
  /// Returns the longest steps that keep the slacks, and the split residuals, positive.
  Lengths direction(const std::vector<double>& target) {
    problem_.regress(target, weights_, da_);
    const auto inverse_lengths = [&](size_t begin, size_t end) {
      double primal = 0, dual = 0;
      for (size_t i = begin; i < end; ++i) {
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
      return Lengths{primal, dual};
    };
    Lengths most{reach, reach};
    for (const Lengths& part : map_stretches(workers_, n_, inverse_lengths))
      most = {std::max(most.primal, part.primal), std::max(most.dual, part.dual)};
    return {reach / most.primal, reach / most.dual};
  }

  Reweighting& problem_;
  Workers& workers_;
  const std::vector<double>& residuals_;
  size_t n_;
  double present_ = 0;
  std::vector<double> cost_, a_, b_, z_, w_, weights_, target_, da_, dz_, dw_;
};

}  // namespace

Progress minimise_absolute_error(Reweighting& problem, double typical, double aim) {
  constexpr int most_iterations = 1000;
  InteriorPoint method(problem);
  Progress progress = method.measure();
  for (int iteration = 0; iteration < most_iterations && !progress.within(aim, typical);
       ++iteration) {
    method.step();
    const double before = std::exchange(progress, method.measure()).gap;
    if (progress.within(promised_gap, typical) && progress.gap > before / 2) break;
  }
  return progress;
}

}  // namespace gramfit::detail
