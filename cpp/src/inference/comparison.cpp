#include <algorithm>
#include <cmath>

#include "gramfit/inference.hpp"
#include "inference/traces.hpp"
#include "solve/statistics.hpp"
#include "support/message.hpp"

namespace gramfit {

using namespace detail;

namespace {

/// Two fits' sums over the same rows agree to this share: ten times the accuracy promise.
constexpr double rss_rounding = 1e-9;

/// Compares what both fits know of their rows: the counts, the weights and y's first two moments.
void require_same_data(const Solution& a, const Solution& b, size_t target) {
  const auto differ = [](double x, double y, double size) {
    return !(std::abs(x - y) <= rss_rounding * size);
  };
  const double nobs = a.with_factor().record().nobs();
  if (differ(nobs, b.with_factor().record().nobs(), nobs)) {
    fail("the fits are on different rows: one has ", nobs, " observations and the other ",
         b.record().nobs(), "; drop the same rows from both");
  }
  const double log_weight = a.record().log_weight();
  if (differ(a.weight(), b.weight(), a.weight()) ||
      differ(log_weight, b.record().log_weight(), nobs + std::abs(log_weight))) {
    fail("the fits have different weights or rows; fit both with the same");
  }
  const auto centred = [](const Solution& s) { return s.effects || s.record().constant() > 0; };
  const auto squares = [&](const Solution& s, const Solution& other) {
    const double own =
        s.record().rss(target) + explained_squares(s.record(), target, s.effects.get());
    return centred(s) && !centred(other) ? own + s.weight() * square(s.mean(s.p + target).hi) : own;
  };
  const double total = squares(a, b);
  const double gap = (a.mean(a.p + target).hi - b.mean(b.p + target).hi) +
                     (a.mean(a.p + target).lo - b.mean(b.p + target).lo);
  if (differ(total, squares(b, a), total) || differ(gap, 0, std::sqrt(total / a.weight()))) {
    fail("the fits have different responses or rows; their likelihoods cannot be compared");
  }
}

/// Fits on the same rows answer alike for the two vectors that both know: the ones and y. If the
/// models are nested, what the large one explains of these beyond the small one is a matrix of
/// cross products, with a rank of at most the number of columns that it adds.
void require_room_for_nesting(const Fit& small, const Fit& large, size_t target) {
  // Columns that are nested only to float32's rounding stay within this share of the squares.
  constexpr double slack = 1e-6;
  const Solution &a = small.solution(), &b = large.solution();
  if (spans_ones(a) && !spans_ones(b)) {
    fail("the small model has an intercept or a constant, which the large one lacks, so it is not ",
         "nested in it; give the large model an intercept, or compare their aic");
  }
  const double rss = small.rss(target), gain = rss - large.rss(target);
  if (gain < -rss_rounding * large.rss(target))
    fail("the small model fits better, so it is not nested in the large one; compare their aic");
  if (spans_ones(a) || b.effects) return;

  double cancelled = 0;
  const auto mean_residual = [&](const Fit& fit) {
    const Solution& s = fit.solution();
    double mean = s.mean(s.p + target).hi;
    for (size_t j = 0; !s.intercept && j < s.p; ++j) {
      mean -= fit.coef(target)[j] * s.mean(j).hi;
      cancelled += std::abs(fit.coef(target)[j] * s.mean(j).hi);
    }
    return s.intercept ? 0 : mean;
  };
  const double ones = ones_unexplained(a) - ones_unexplained(b);
  const double across =
      std::abs(mean_residual(small) - mean_residual(large)) * std::sqrt(a.weight());
  const double error = slack * (std::sqrt(rss) + cancelled * std::sqrt(a.weight()));
  const auto bound = [&](double sign) {
    return std::sqrt(std::max(ones + sign * slack, 0.0)) *
               std::sqrt(std::max(gain + sign * error * std::sqrt(rss), 0.0)) +
           sign * error;
  };
  if (ones < -slack || across > bound(1) ||
      (large.rank() == small.rank() + 1 && across < bound(-1))) {
    fail("the means of the columns and of the residuals show that the small model is not nested ",
         "in the large one; compare their aic");
  }
}

}  // namespace

Comparison compare(const Fit& small, const Fit& large, size_t target) {
  if (small.targets() != large.targets()) fail("the fits have different responses");
  const double rss = large.rss(target), gain = small.rss(target) - rss;
  require_same_data(small.solution(), large.solution(), target);
  if (small.covariance() != Covariance::classical || large.covariance() != Covariance::classical) {
    fail(
        "comparing likelihoods assumes the classical covariance; with a robust one, use the large "
        "fit's test");
  }
  if (small.rank() >= large.rank()) {
    fail("the small fit has rank ", small.rank(), " and the large one ", large.rank(),
         "; pass first the model that is nested in the other, or compare their aic");
  }
  require_room_for_nesting(small, large, target);
  const double extra = real(large.rank() - small.rank()), share = std::max(gain, 0.0) / rss;
  const double ratio = large.nobs() * std::log1p(share);
  return {ratio,
          {share * large.df_resid() / extra, extra, large.df_resid()},
          2 * extra - ratio,
          std::log(large.nobs()) * extra - ratio};
}

}  // namespace gramfit
