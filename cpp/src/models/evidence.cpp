// The search for alpha. The evidence may have several peaks, so the whole range is scanned on the
// Spectrum, where a point is cheap. A solve then confirms the highest, and climbs
// the rest of the way if rounding has moved it.
//
// In the terms of prior.cpp, the slope of a target's log evidence in log(alpha) is
// (gamma - m alpha |b|^2 / S) / 2.
#include "models/evidence.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

#include "models/moments_data.hpp"
#include "support/message.hpp"

namespace gramfit::detail {
namespace {

/// log(1e20). Further under the smallest column's squares, the prior changes no digit of a fit.
constexpr double log_reach_below = 46;
/// log(1e10). Further over the largest column's squares, the slopes are as good as 0.
constexpr double log_reach_above = 23;
/// Of the scan, in log(alpha). The evidence is made of terms like alpha / (alpha + eigenvalue),
/// each of which takes some 4 units to turn, so a peak spans several strides.
constexpr double stride = 0.5;
/// A point is level if its `step` is no more than this: the accuracy promise, for alpha.
constexpr double level_step = 1e-10;
/// On the Spectrum, where points are cheap, the climb goes further, so that one solve confirms it.
constexpr double level_scanned_step = 1e-13;
/// Where rounding keeps `step` from falling so far, a bracket of this width ends the climb.
constexpr double narrowest_bracket = 1e-7;
/// Every so many steps the bracket is halved, which bounds their number.
constexpr int steps_per_halving = 8, most_steps = 100;

struct Point {
  double log_alpha;
  /// But for a term that is the same at all points.
  double evidence = -infinity;
  /// log(gamma / (m alpha |b|^2 / S)): it has the slope's sign and is nearly linear.
  double step = infinity;
  bool repaired = false;
};

Point point_of(double log_alpha, const RidgeTerms& terms, double observations) {
  double evidence = 0, pull = 0;
  for (const auto [penalised, penalty] : terms.targets) {
    evidence -= (observations * std::log(penalised) + terms.log_det) / 2;
    pull += observations * (penalty / penalised) / real(terms.targets.size());
  }
  return {log_alpha, evidence, pull > 0 ? std::log(terms.gamma / pull) : infinity, terms.repaired};
}

/// Secant steps on `step`, within a shrinking bracket, with bisection where they stray. Returns
/// the last point that it visits.
template <class At>
Point climb(Point point, double low, double high, double level, At at) {
  double move = point.step;
  for (int count = 1; count <= most_steps; ++count) {
    (point.step < 0 ? high : low) = point.log_alpha;
    if (std::abs(point.step) <= level || high - low < narrowest_bracket) break;
    double next = point.log_alpha + move;
    if (!(next >= low && next <= high) || count % steps_per_halving == 0) next = (low + high) / 2;
    const Point before = std::exchange(point, at(next));
    move = -point.step * (point.log_alpha - before.log_alpha) / (point.step - before.step);
  }
  return point.evidence == -infinity ? at(high) : point;
}

/// Every peak, and each end of the range towards which the evidence rises, highest first. Where it
/// levels out as alpha falls, as it may with more columns than rows, that counts as a peak.
template <class At>
std::vector<Point> peaks_of(double floor, double ceiling, At at) {
  const auto falls = [](const Point& point) { return point.step < -level_step; };
  std::vector<Point> peaks;
  Point above = at(ceiling);
  if (!falls(above)) peaks.push_back(above);
  while (above.log_alpha > floor) {
    const Point point = at(std::max(above.log_alpha - stride, floor));
    if (falls(above) && !falls(point)) {
      peaks.push_back(climb(point, point.log_alpha, above.log_alpha, level_scanned_step, at));
    }
    above = point;
  }
  if (falls(above)) peaks.push_back(above);
  std::ranges::stable_sort(peaks, std::greater(), &Point::evidence);
  return peaks;
}

}  // namespace

std::vector<size_t> informative_targets(const Moments& moments, const Options& options) {
  std::vector<size_t> varying, noisy;
  for (size_t t = 0; t < moments.targets(); ++t) {
    if (moments.data().sums().squared_norm(moments.columns() + t, options.intercept) > 0)
      varying.push_back(t);
  }
  if (varying.size() <= 1) return varying;
  const Fit fit = moments.fit(options);
  for (const size_t t : varying) {
    if (fit.rss(t) > 0) noisy.push_back(t);
  }
  return noisy.empty() ? varying : noisy;
}

void maximise_evidence(std::span<const double> squares, double observations, bool any_target,
                       const std::function<Spectrum()>& reduce, const RidgeSolver& solve,
                       Workers& workers) {
  if (observations <= 0) fail("the evidence needs more than one observation; give alpha");
  double least = infinity, most = 0;
  for (const double size : squares) {
    if (size > 0) least = std::min(least, size);
    most = std::max(most, size);
  }
  const double floor = std::log(least) - log_reach_below;
  const double ceiling = (most > 0 ? std::log(most) : 0) + log_reach_above;
  const auto solved = [&](double log_alpha) {
    const std::optional<RidgeTerms> terms = solve(std::exp(log_alpha));
    return terms ? point_of(log_alpha, *terms, observations) : Point{log_alpha};
  };

  std::vector<Point> peaks;
  if (most > 0 && any_target) {
    Spectrum spectrum = reduce();
    peaks = peaks_of(floor, ceiling, [&](double log_alpha) {
      workers.poll();
      return point_of(log_alpha, spectrum.at(std::exp(log_alpha)), observations);
    });
  }

  Point best{ceiling}, last{infinity};
  for (const Point& peak : peaks) {
    if (peak.evidence <= best.evidence) break;
    const Point start = solved(peak.log_alpha);
    const double reach = start.evidence == -infinity || start.repaired ? infinity : stride;
    last = climb(start, std::max(floor, peak.log_alpha - (start.repaired ? infinity : stride)),
                 std::min(ceiling, peak.log_alpha + reach), level_step, solved);
    if (last.evidence > best.evidence) best = last;
  }
  if (last.log_alpha != best.log_alpha) solved(best.log_alpha);
}

}  // namespace gramfit::detail
