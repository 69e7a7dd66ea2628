#include <algorithm>
#include <cmath>

#include "gramfit/inference.hpp"
#include "message.hpp"
#include "solution.hpp"

namespace gramfit {

using namespace detail;

namespace {

/// Compares what both fits know of their rows: the counts, the weights and y's first two moments.
void require_same_data(const Solution& a, const Solution& b, size_t target) {
  const auto differ = [](double x, double y, double size) {
    return !(std::abs(x - y) <= 1e-9 * size);
  };
  const double nobs = a.values[Record::nobs];
  if (differ(nobs, b.values[Record::nobs], nobs)) {
    fail("the fits are on different rows: one has ", nobs, " observations and the other ",
         b.values[Record::nobs], "; drop the same rows from both");
  }
  const double log_weight = a.values[Record::log_weight];
  if (differ(a.weight(), b.weight(), a.weight()) ||
      differ(log_weight, b.values[Record::log_weight], nobs + std::abs(log_weight))) {
    fail("the fits have different weights or rows; fit both with the same");
  }
  const auto centred = [](const Solution& s) { return s.values[Record::constant] > 0; };
  const auto squares = [&](const Solution& s, const Solution& other) {
    const double own = s.values[s.record().rss(target)] + s.values[s.record().explained(target)];
    return centred(s) && !centred(other) ? own + s.weight() * square(s.mean(s.p + target)) : own;
  };
  const double total = squares(a, b);
  const double gap = (a.mean(a.p + target) - b.mean(b.p + target)) +
                     (a.mean_low(a.p + target) - b.mean_low(b.p + target));
  if (differ(total, squares(b, a), total) || differ(gap, 0, std::sqrt(total / a.weight()))) {
    fail("the fits have different responses or rows; their likelihoods cannot be compared");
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
  if (gain < -1e-9 * rss)
    fail("the small model fits better, so it is not nested in the large one; compare their aic");
  const double extra = real(large.rank() - small.rank()), share = std::max(gain, 0.0) / rss;
  const double ratio = large.nobs() * std::log1p(share);
  return {ratio,
          {share * large.df_resid() / extra, extra, large.df_resid()},
          2 * extra - ratio,
          std::log(large.nobs()) * extra - ratio};
}

}  // namespace gramfit
