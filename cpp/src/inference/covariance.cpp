// Robust covariances: the choice of meat, its corrections, and the standard errors.
#include <algorithm>
#include <cmath>
#include <deque>

#include "gramfit/inference.hpp"
#include "inference/clusterings.hpp"
#include "inference/fitted_rows.hpp"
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
void recover_errors(Solution& solution, size_t target, const Table& table,
                    const Absorption* absorption, Workers& workers, Sum meat) {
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
  const Sandwich sandwich(solution, table, absorption, Precision::extended, workers, &shares);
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
    for (const Keys more : covariance.more_clusters)
      require_size("clusters", more.size(), table.rows());
    if (covariance.more_clusters.size() >= most_clusterings)
      fail("errors can be clustered in at most ", most_clusterings, " ways at once");
  } else if (!covariance.clusters.empty() || !covariance.more_clusters.empty()) {
    fail("clusters are only for the cluster covariance");
  }
  if (covariance.kind != Covariance::hac && covariance.lags != 0)
    fail("lags are only for the HAC covariance");
  if (covariance.kind == Covariance::hac && options.counts) {
    fail(
        "the HAC covariance needs each observation's place in time, which counts do not give; "
        "repeat the rows");
  }
  if (covariance.kind == Covariance::hc2 || covariance.kind == Covariance::hc3)
    Absorption::require_one_factor(options.absorb.size(), "the HC2 or HC3 covariance");
}

/// The rank that the clusters' correction counts. Effects that are nested in clusters add none.
double counted_rank(const Fit& fit, const Factors& factors,
                    std::span<const KeySlots* const> clusterings, Workers& workers) {
  std::vector<size_t> counted;
  for (size_t f = 0; f < factors.size(); ++f) {
    const auto nests = [&](const KeySlots* clusters) { return factors.is_nested(f, *clusters); };
    if (std::ranges::none_of(clusterings, nests)) counted.push_back(f);
  }
  if (counted.size() == factors.size()) return real(fit.rank());
  return fit.solution().record().rank() + real(rank_of(factors, counted, workers).rank);
}

/// The slots of each clustering. Those of an absorbed factor serve again, and `owned` has the rest.
std::vector<const KeySlots*> clusterings_of(const CovarianceOptions& covariance,
                                            const Absorption* absorption,
                                            std::deque<KeySlots>& owned, Workers& workers) {
  std::vector<Keys> all{covariance.clusters};
  all.insert(all.end(), covariance.more_clusters.begin(), covariance.more_clusters.end());
  std::vector<const KeySlots*> slots;
  for (const Keys keys : all) {
    const std::span known =
        absorption ? absorption->factors().all() : std::span<const KeySlots* const>();
    const auto same =
        std::ranges::find_if(known, [&](auto* factor) { return factor->are_of(keys); });
    slots.push_back(same != known.end() ? *same : &owned.emplace_back(keys, workers));
  }
  return slots;
}

/// `table` has the rows on which the fit's slopes give its residuals.
std::shared_ptr<Solution> sandwiched(const Fit& fit, const Table& table,
                                     const Absorption* absorption,
                                     const CovarianceOptions& covariance, Workers& workers) {
  auto result = std::make_shared<Solution>(fit.solution());
  const Covariance kind = result->covariance = covariance.kind;
  result->model = GaussianModel{};
  result->meat.clear();
  result->undefined.clear();
  result->unit_leverage_rows = result->clusters = 0;

  require_memory(real(result->k) * square(real(result->params())), "the robust covariances",
                 "fit fewer targets at a time");
  const Sandwich extended(fit.solution(), table, absorption, Precision::extended, workers);
  const Sandwich plain(fit.solution(), table, absorption, Precision::plain, workers);
  std::deque<KeySlots> owned;
  const std::vector clusterings = clusterings_of(covariance, absorption, owned, workers);
  const double nobs = fit.nobs();
  double freedom = fit.df_resid() > 0 ? fit.df_resid() : not_a_number;
  if (absorption && kind == Covariance::cluster && freedom > 0)
    freedom = nobs - counted_rank(fit, absorption->factors(), clusterings, workers);

  const KeySlots* slots = clusterings.front();
  const auto corrected_meat = [&](const Sandwich& source, size_t t) {
    size_t clusters = 0;
    Sandwich::Factor meat = kind == Covariance::cluster ? source.by_cluster(t, *slots, clusters)
                            : kind == Covariance::hac
                                ? source.by_window(t, covariance.lags)
                                : source.by_row(t, kind, false, result->unit_leverage_rows);
    double correction = kind == Covariance::hc1 || is_nan(freedom) ? nobs / freedom : 1;
    if (kind == Covariance::cluster) {
      if (clusters < 2) fail("the cluster covariance needs at least 2 clusters, and there is 1");
      result->clusters = result->clusters > 0 ? std::min(result->clusters, clusters) : clusters;
      correction = real(clusters) / real(clusters - 1) * (nobs - 1) / freedom;
    }
    const bool exact = fit.rss(t) == 0;
    for (double& value : meat) value = exact ? 0 * correction : value * std::sqrt(correction);
    return meat;
  };
  const auto one_way = [&](const KeySlots& clusters, size_t t, Sandwich::Factor& meat) {
    slots = &clusters;
    if (plain_may_serve(*result, kind == Covariance::cluster ? slots->size() : table.rows()))
      meat = corrected_meat(plain, t);
    if (meat.empty()) meat = corrected_meat(extended, t);
  };
  const bool several = clusterings.size() > 1;
  if (several) combine_clusterings(*result, clusterings, one_way, workers);
  for (size_t t = 0; !several && kind != Covariance::classical && t < result->k; ++t) {
    Sandwich::Factor meat;
    one_way(*slots, t, meat);
    result->meat.insert(result->meat.end(), meat.begin(), meat.end());
  }
  if (result->unit_leverage_rows > 0)
    result->undefined = extended.by_row(0, kind, true, result->unit_leverage_rows);
  write_errors(*result, workers);
  for (size_t t = 0; !several && kind != Covariance::classical && t < result->k; ++t)
    recover_errors(*result, t, table, absorption, workers, corrected_meat);
  return result;
}

}  // namespace

Fit with_covariance(const Fit& fit, const Matrix& X, const Matrix& y,
                    const CovarianceOptions& covariance, const Options& options) {
  Workers workers(options);
  const FittedRows rows(fit, X, y, options, workers);
  check_options(covariance, rows.table(), options);
  return Fit(sandwiched(fit, rows.table(), rows.absorption(), covariance, workers));
}

Fit fit_with_covariance(const Matrix& X, const Matrix& y, const CovarianceOptions& covariance,
                        const Options& options) {
  check_options(covariance, Table(X, &y, without_absorb(options)), options);
  if (options.absorb.empty()) return with_covariance(fit(X, y, options), X, y, covariance, options);
  Workers workers(options);
  Absorption absorption(X, y, options, workers);
  const Fit result(
      sandwiched(Fit(absorption.solution()), absorption.table(), &absorption, covariance, workers));
  absorption.finish();
  return result;
}

}  // namespace gramfit
