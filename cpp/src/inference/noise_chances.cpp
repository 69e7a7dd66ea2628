// Under Gaussian noise, the residuals over their norm are independent of the fitted values and of
// sigma, and their law depends on the design alone. So the rank of a statistic among those of
// Gaussian targets on the same design is uniform. The same holds for a statistic of y itself, if
// each draw is given the fitted values and the sigma of the data.
#include "inference/noise_chances.hpp"

#include <cmath>
#include <cstdint>
#include <numbers>

#include "support/random.hpp"

namespace gramfit::detail {
namespace {

/// The fewest draws that resolve a two-sided p-value of 0.002.
constexpr size_t most_draws = 1024;
/// Drawing stops once every statistic has been matched this often: p is then known to a seventh.
constexpr double enough_matches = 50;
/// Targets that are fitted together: enough to share the cost of X, in some 16 MB if that can be.
constexpr size_t least_batch = 16, most_batch = 128, batch_values = size_t{1} << 20U;
/// A design can fix a statistic, as pairs fix Breusch-Pagan's. Values this close are a match.
constexpr double tie = 1e-7;

/// P(chi-squared > x) for a whole `df`, by Q(a + 1, z) = Q(a, z) + z^a exp(-z) / Gamma(a + 1).
double chi_squared_tail(double x, double df) {
  if (df < 1 || is_nan(x)) return not_a_number;
  if (x <= 0) return 1;
  const auto whole = static_cast<size_t>(df);
  const bool odd = whole % 2 == 1;
  const double z = x / 2, first = odd ? 0.5 : 0;
  double tail = odd ? std::erfc(std::sqrt(z)) : 0;
  double log_term = (odd ? std::log(4 * z / std::numbers::pi) / 2 : 0) - z;
  for (size_t j = 1; j <= whole / 2; ++j) {
    tail += std::exp(log_term);
    log_term += std::log(z / (first + real(j)));
  }
  return std::min(tail, 1.0);
}

/// Marsaglia's polar method.
class Normals {
 public:
  explicit Normals(std::uint64_t seed) : random_(seed) {}

  double next() {
    has_spare_ = !has_spare_;
    if (!has_spare_) return spare_;
    while (true) {
      const double u = random_.uniform(), v = random_.uniform(), radius = u * u + v * v;
      if (radius >= 1 || radius == 0) continue;
      const double factor = std::sqrt(-2 * std::log(radius) / radius);
      spare_ = v * factor;
      return u * factor;
    }
  }

 private:
  Random random_;
  double spare_ = 0;
  bool has_spare_ = false;
};

/// Counts the draws that reach an observed value.
struct Tail {
  double observed, matches = 0;

  void add(double drawn) { matches += drawn >= observed - tie * (1 + std::abs(observed)) ? 1 : 0; }
  bool settled() const { return is_nan(observed) || matches >= enough_matches; }
  double chance(size_t draws, double limiting) const {
    if (is_nan(observed) || is_nan(limiting)) return limiting;
    const double share = (matches + 1) / real(draws + 1);
    return matches > 0 ? share : std::min(share, limiting);
  }
};

}  // namespace

Chances limiting_chances(const Observed& observed, double repeats, double rows,
                         double mean_autocorrelation) {
  return {
      .normality = chi_squared_tail(observed.jarque_bera / repeats, 2),
      .variance = chi_squared_tail(observed.breusch_pagan / repeats, observed.breusch_pagan_df),
      .serial = chi_squared_tail(rows * square(observed.autocorrelation - mean_autocorrelation), 1),
      // A likelihood ratio of R has a chance of at most 1 / R.
      .log_response = std::min(std::exp(-observed.log_gain / repeats / 2), 1.0),
      .mean_breusch_pagan = repeats * observed.breusch_pagan_df,
      .mean_autocorrelation = mean_autocorrelation};
}

Chances simulated_chances(const Observed& observed, const Chances& limiting, const Design& design,
                          const Fit& fit, std::span<const double> fitted, Workers& workers) {
  const size_t rows = design.rows();
  // Each batch factors X anew, which this many draws repay.
  constexpr size_t columns_per_draw = 8;
  const size_t batch = std::min(
      std::max({batch_values / rows, least_batch, fit.columns() / columns_per_draw}), most_batch);
  std::vector<double> values, spare, deviations;
  grow(workers, {&values}, batch * rows);
  grow(workers, {&spare}, batch * rows);
  // Absent rows draw nothing, so they do not change the draws of the others.
  std::vector<size_t> present;
  Workers alone = workers.alone();
  each_row(alone, rows, [&](size_t i) {
    if (design.counts[i] == 0) return;
    present.push_back(i);
    deviations.push_back(1 / std::sqrt(design.weights[i]));
  });

  Tail normality{observed.jarque_bera}, variance{observed.breusch_pagan};
  Tail above{observed.autocorrelation}, below{-observed.autocorrelation};
  Tail log_response{observed.log_gain > 0 ? observed.log_gain : not_a_number};
  const std::array tails{&normality, &variance, &above, &below, &log_response};
  double sum_breusch_pagan = 0, sum_autocorrelation = 0;
  size_t draws = 0;
  for (; draws < most_draws && !std::ranges::all_of(tails, &Tail::settled); draws += batch) {
    for (size_t t = 0; t < batch; ++t) {
      each_stretch(workers, present.size(), [&](size_t begin, size_t end) {
        Normals normals(begin / stretch_rows * 2 * most_draws + draws + t);
        for (size_t j = begin; j < end; ++j)
          values[t * rows + present[j]] = normals.next() * deviations[j];
      });
    }
    const Matrix targets = design.targets(values);
    const Fit drawn = design.fit(targets);
    design.write_residuals(drawn, targets, values.data(), workers);
    for (const ResidualSummary& summary : summarise(design, drawn, values, spare, workers)) {
      normality.add(summary.jarque_bera);
      variance.add(summary.breusch_pagan);
      above.add(summary.autocorrelation);
      below.add(-summary.autocorrelation);
      sum_breusch_pagan += summary.breusch_pagan;
      sum_autocorrelation += summary.autocorrelation;
    }
    if (is_nan(log_response.observed)) continue;
    for (size_t t = 0; t < batch; ++t) {
      each_row(workers, present.size(), [&, sigma = fit.sigma()](size_t j) {
        double& value = values[t * rows + present[j]];
        value = fitted[present[j]] + sigma * deviations[j] * value;
      });
    }
    for (const double aic : log_response_aics(design, values, workers))
      log_response.add(fit.aic() - aic);
  }
  const Tail& nearer = above.matches < below.matches ? above : below;
  return {.normality = normality.chance(draws, limiting.normality),
          .variance = variance.chance(draws, limiting.variance),
          .serial = std::min(2 * nearer.chance(draws, limiting.serial / 2), 1.0),
          .log_response = log_response.chance(draws, limiting.log_response),
          .mean_breusch_pagan = sum_breusch_pagan / real(draws),
          .mean_autocorrelation = sum_autocorrelation / real(draws)};
}

}  // namespace gramfit::detail
