// Robust covariances: the choice of meat, its corrections, and the standard errors.
#include <algorithm>
#include <cmath>

#include "gramfit/inference.hpp"
#include "inference/sandwich.hpp"
#include "solve/basis.hpp"
#include "support/memory.hpp"
#include "support/message.hpp"

namespace gramfit {

using namespace detail;

namespace {

/// With fewer parameters, the extended meat costs little more than the plain one.
constexpr size_t least_plain_params = 16;
/// Past this condition, the plain meat is next to sure to be too coarse.
constexpr double most_plain_condition = 1e4;

/// `sums` is how many scores the meat is made of.
bool plain_may_serve(const Solution& solution, size_t sums) {
  return solution.params() >= least_plain_params && sums > solution.params() &&
         solution.record().condition() < most_plain_condition;
}

/// The meat keeps no error under 1e-14 of the largest residuals. A parameter in which those have no
/// share gets its error from scores of its own. `meat(sandwich, target)` sums them.
template <class Sum>
void recover_errors(Solution& solution, size_t target, const Table& table, Workers& workers,
                    Sum meat) {
  const Basis basis(solution);
  const std::span errors = solution.record().std_errors(target);
  std::vector<size_t> lost;
  for (size_t j = 0; j < solution.params(); ++j) {
    if (!is_nan(errors[j]) || solution.aliased(j)) continue;
    const std::vector<double> row = basis.row(j);
    if (solution.undefined.empty() ||
        norm(times(solution.undefined, row)) <= undefined_share * norm(row))
      lost.push_back(j);
  }
  if (lost.empty() || !RowShares::needed(solution, target, table, workers)) return;
  RowShares shares(solution, target, table, workers);
  if (!shares.usable()) return;
  const Sandwich sandwich(solution, table, Precision::extended, workers, &shares);
  for (const size_t j : lost) {
    const double length = norm(basis.row(j));
    shares.choose(j, length);
    const double error = meat(sandwich, target).front();
    if (error > shares.least_error()) errors[j] = error * length;
  }
}

void check_options(const CovarianceOptions& covariance, const Table& table,
                   const Options& options) {
  if (covariance.kind == Covariance::cluster) {
    require_size("clusters", covariance.clusters.size(), table.rows());
  } else if (!covariance.clusters.empty()) {
    fail("clusters are only for the cluster covariance");
  }
  if (covariance.kind != Covariance::hac && covariance.lags != 0)
    fail("lags are only for the HAC covariance");
  if (covariance.kind == Covariance::hac && options.counts) {
    fail(
        "the HAC covariance needs each observation's place in time, which counts do not give; "
        "repeat the rows");
  }
}

}  // namespace

Fit with_covariance(const Fit& fit, const Matrix& X, const Matrix& y,
                    const CovarianceOptions& covariance, const Options& options) {
  Table table(X, &y, options);
  if (fit.dropped() > 0) table.drop_missing();
  check_widths(fit.solution(), table);
  check_options(covariance, table, options);
  const auto result = std::make_shared<Solution>(fit.solution());
  const Covariance kind = result->covariance = covariance.kind;
  result->meat.clear();
  result->undefined.clear();
  result->unit_leverage_rows = result->clusters = 0;

  require_memory(real(result->k) * square(real(result->params())), "the robust covariances",
                 "fit fewer targets at a time");
  Workers workers(options);
  const Sandwich extended(fit.solution(), table, Precision::extended, workers);
  const Sandwich plain(fit.solution(), table, Precision::plain, workers);
  const KeySlots slots(covariance.clusters, workers);
  const double nobs = fit.nobs(), freedom = fit.df_resid() > 0 ? fit.df_resid() : not_a_number;
  const auto corrected_meat = [&](const Sandwich& source, size_t t) {
    Sandwich::Factor meat =
        kind == Covariance::cluster ? source.by_cluster(t, slots, result->clusters)
        : kind == Covariance::hac   ? source.by_window(t, covariance.lags)
                                    : source.by_row(t, kind, false, result->unit_leverage_rows);
    double correction = kind == Covariance::hc1 || is_nan(freedom) ? nobs / freedom : 1;
    if (kind == Covariance::cluster) {
      const double clusters = real(result->clusters);
      if (clusters < 2) fail("the cluster covariance needs at least 2 clusters, and there is 1");
      correction = clusters / (clusters - 1) * (nobs - 1) / freedom;
    }
    const bool exact = fit.rss(t) == 0;
    for (double& value : meat) value = exact ? 0 * correction : value * std::sqrt(correction);
    return meat;
  };
  const bool try_plain =
      plain_may_serve(*result, kind == Covariance::cluster ? slots.size() : table.rows());
  for (size_t t = 0; kind != Covariance::classical && t < result->k; ++t) {
    Sandwich::Factor meat = try_plain ? corrected_meat(plain, t) : Sandwich::Factor();
    if (meat.empty()) meat = corrected_meat(extended, t);
    result->meat.insert(result->meat.end(), meat.begin(), meat.end());
  }
  if (result->unit_leverage_rows > 0)
    result->undefined = extended.by_row(0, kind, true, result->unit_leverage_rows);
  write_errors(*result, workers);
  for (size_t t = 0; kind != Covariance::classical && t < result->k; ++t)
    recover_errors(*result, t, table, workers, corrected_meat);
  return Fit(result);
}

}  // namespace gramfit
