#include "solve/same_rows.hpp"

#include <cmath>

#include "solve/statistics.hpp"

namespace gramfit::detail {

namespace {

/// A pass over the same rows gives the same counts and rss to these shares, which are far above
/// their rounding and far below what one other row would change.
constexpr double nobs_tolerance = 1e-9, rss_tolerance = 1e-6;
/// The residuals of an exact fit are at most this share of y, times the condition.
constexpr double residual_rounding = 1e-13;

}  // namespace

void check_same_rows(const Solution& solution, size_t target, const kernels::Tally& tally,
                     double rss) {
  ConstRecordView record = solution.record();
  const double nobs = record.nobs(), fitted = record.rss(target);
  const double size = explained_squares(record, target, solution.effects.get()) +
                      solution.weight() * square(solution.mean(solution.p + target).hi);
  const double noise = square(residual_rounding * record.condition()) * size;
  if (std::abs(tally.nobs - nobs) <= nobs_tolerance * nobs &&
      std::abs(rss - fitted) <= rss_tolerance * fitted + noise)
    return;
  fail("these are not the rows that were fitted: they give nobs ", tally.nobs, " and rss ", rss,
       ", not ", nobs, " and ", fitted, "; pass the same X, y, weights and counts");
}

}  // namespace gramfit::detail
