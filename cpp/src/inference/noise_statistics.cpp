// The check of the noise: leave out the rows that cannot show it, summarise the residuals of the
// others, and find how unusual that summary is for their design.
#include <algorithm>
#include <cmath>
#include <optional>

#include "inference/fitted_rows.hpp"
#include "inference/leverage.hpp"
#include "inference/noise_chances.hpp"
#include "models/reweighting.hpp"
#include "passes/row_pass.hpp"
#include "solve/whitener.hpp"
#include "support/message.hpp"

namespace gramfit {

using namespace detail;

namespace {

/// A row whose leverage is within this of 1 shows under a thousandth of its noise.
constexpr double least_slack = 1e-6;
/// In standard errors: how clearly the counts must fall with the residuals to be taken as tallies.
constexpr double tally_evidence = 3.3;

/// With this much evidence the counts may well be tallies, so the rows' order is not trusted.
constexpr double tally_suspicion = 2;
/// A table is sorted by y if y rises or falls at this share of its steps more than by chance, and
/// by so many deviations, which neighbours make too large by up to 1.7.
constexpr double sorted_share = 0.1, sorting_evidence = 2;

/// Whether the limiting laws serve for so many independent draws. `crowding` is the sum of their
/// squared leverages, which bounds the bias of each statistic.
bool has_limiting_laws(double draws, double crowding, double rank) {
  // Jarque-Bera's statistic is slow to reach its law, whatever the design.
  constexpr double few = 2000;
  // This much shifts no statistic by more than half of its deviation.
  constexpr double slight_crowding = 0.25;
  // Past these the bias is far under any effect that matters, and simulation would be slow.
  constexpr double many = 20000, draws_per_param = 200, draws_per_crowding = 500;
  if (draws <= few) return false;
  return crowding < slight_crowding || (draws > many && (draws > draws_per_param * rank ||
                                                         draws > draws_per_crowding * crowding));
}

struct Leverages {
  std::vector<double> of_rows;  ///< Of all the observations in a row together.
  double neighbours = 0;        ///< The sum of the hat matrix's entries next to its diagonal.
};

Leverages leverages(const Solution& solution, const FittedRows& fitted, const RowValues& rows,
                    Workers& workers) {
  const Table& table = fitted.table();
  const std::uint32_t* levels =
      fitted.absorption() ? fitted.absorption()->factors()[0].codes() : nullptr;
  Leverages out;
  grow(workers, {&out.of_rows}, table.rows());
  const Whitener whiten(solution);
  const auto visit = [&](const RowBlock& block, RowTotals& totals) {
    double *norms = block.spare(0), *products = block.spare(1), *q = block.spare(2);
    whiten(block, q);
    whiten.squared_norms(q, block.rows, norms);
    std::fill_n(products, block.rows, 0.0);
    for (size_t j = 0; j < solution.params(); ++j, q += cpu().pitch) {
      for (size_t i = 1; i < block.rows; ++i) products[i] += q[i] * q[i - 1];
    }
    double sum = 0;
    for (size_t i = 0, row = block.first; i < block.rows; ++i, ++row) {
      if (rows.counts[row] == 0) continue;
      out.of_rows[row] =
          rows.counts[row] * rows.weights[row] * (norms[i] + fitted.own_leverage(row));
      if (levels && i > 0 && levels[row] == levels[row - 1])
        products[i] += fitted.own_leverage(row);
      if (i > 0 && rows.counts[row - 1] != 0)
        sum += block.roots()[i] * block.roots()[i - 1] * products[i];
    }
    // The pair across the edge of two blocks is taken to be like the others.
    if (block.rows > 1) totals.sums[0] += sum * real(block.rows) / real(block.rows - 1);
  };
  const RowJob job{2 + solution.params(), whiten.work_per_row() + work::function, visit};
  out.neighbours = each_block(table, workers, job).sums[0];
  return out;
}

/// Takes y itself, in the place of y less its effects.
void read_response(const Table& given, RowValues& rows, Workers& workers) {
  const auto visit = [&](const RowBlock& block, RowTotals&) {
    for (size_t i = 0, row = block.first; i < block.rows; ++i, ++row)
      rows.response[row] = rows.counts[row] != 0 ? block.column(0)[i] : 0;
  };
  each_block(given.without_columns(), workers, {0, work::scalar_step, visit});
}

/// Whether y takes two values, and more than two rows show it.
bool is_binary(const RowValues& rows, const Workers& workers) {
  std::vector<double> seen;
  size_t present = 0;
  for (size_t i = 0; i < rows.counts.size() && seen.size() <= 2; ++i) {
    if (i % stretch_rows == 0) workers.poll();
    if (rows.counts[i] == 0) continue;
    ++present;
    if (std::ranges::find(seen, rows.response[i]) == seen.end()) seen.push_back(rows.response[i]);
  }
  return seen.size() == 2 && present > 2;
}

/// Counts that tally equal observations are large where the noise is likely. Counts that repeat or
/// weigh rows know nothing of it. This tells them apart, by the correlation of log(count) with the
/// size of the residual that a row would have if it were left out. It is in standard errors.
double evidence_of_tallies(const Fit& fit, const RowValues& rows,
                           const std::vector<double>& leverage, Workers& workers) {
  const double usual = *std::ranges::find_if(rows.counts, [](double count) { return count != 0; });
  const auto [n, a, b, aa, bb, ab] =
      sum_rows(workers, leverage.size(), [&, sigma = fit.sigma()](size_t i) {
        if (rows.counts[i] == 0) return std::array<double, 6>{};
        const double count = rows.counts[i] == usual ? 0 : std::log(rows.counts[i] / usual);
        const double z = rows.weights[i] * square(rows.residuals[i] / sigma);
        const double size = z / (z + square(1 - leverage[i]));
        return std::array{1.0, count, size, count * count, size * size, count * size};
      });
  const double correlation = (n * ab - a * b) / std::sqrt((n * aa - a * a) * (n * bb - b * b));
  return -std::atanh(correlation) * std::sqrt(n - real(fit.rank()) - 3);
}

/// Whether y rises, or falls, from one row to the next more often than the fit can explain. A table
/// that is too sparse to show as tallies still shows this if its making has sorted it.
bool is_sorted_by_response(const RowValues& rows, Workers& workers) {
  const auto is_step = [&](size_t i) {
    return i > 0 && rows.counts[i] != 0 && rows.counts[i - 1] != 0;
  };
  const auto change = [&](size_t i) { return rows.residuals[i] - rows.residuals[i - 1]; };
  const auto spread = [&](size_t i) { return 1 / rows.weights[i] + 1 / rows.weights[i - 1]; };
  // The residuals' own changes set the scale, since serial correlation shrinks or swells them.
  const auto [steps, squares] = sum_rows(workers, rows.counts.size(), [&](size_t i) {
    return is_step(i) ? std::array{1.0, square(change(i)) / spread(i)} : std::array{0.0, 0.0};
  });
  const auto [excess, variance] =
      sum_rows(workers, rows.counts.size(), [&, unit = 2 * squares / steps](size_t i) {
        if (!is_step(i)) return std::array{0.0, 0.0};
        const double step = rows.response[i] - rows.response[i - 1];
        const double chance = std::erfc((change(i) - step) / std::sqrt(unit * spread(i))) / 2;
        return std::array{(step == 0 ? 0.5 : step > 0) - chance, chance * (1 - chance)};
      });
  return std::abs(excess) > std::max(sorted_share * steps, sorting_evidence * std::sqrt(variance));
}

/// As a table of the most frequent values is. Counts that fade with age are not whole.
bool is_sorted_by_count(const std::vector<double>& counts) {
  bool rises = false, falls = false;
  double before = 0;
  for (const double count : counts) {
    if (count == 0) continue;
    rises |= before != 0 && count > before;
    falls |= count < before;
    if ((rises && falls) || count != std::floor(count)) return false;
    before = count;
  }
  return rises || falls;
}

/// Simulates a tallied table as the observations that it stands for, in the fit's own basis.
Chances chances_of_tallies(const Observed& observed, const Chances& limiting, const Fit& fit,
                           const Design& design, const Table& table,
                           const std::vector<double>& fitted, Workers& workers) {
  const Solution& solution = fit.solution();
  std::vector<double> X, weights, counts, means;
  std::vector<std::int64_t> levels;
  const Whitener whiten(solution);
  const auto visit = [&](const RowBlock& block, RowTotals&) {
    whiten(block, block.spare(0));
    for (size_t i = 0, row = block.first; i < block.rows; ++i, ++row) {
      const auto copies = static_cast<size_t>(std::ceil(design.counts[row]));
      for (size_t copy = 0; copy < copies; ++copy) {
        for (size_t j = 0; j < solution.p; ++j) X.push_back(block.spare(solution.lead() + j)[i]);
        weights.push_back(design.weights[row]);
        counts.push_back(design.counts[row] / real(copies));
        means.push_back(fitted[row]);
        if (solution.effects) levels.push_back(design.options.absorb[0][row]);
      }
    }
  };
  Workers alone = workers.alone();
  each_block(table, alone, {solution.params(), whiten.work_per_row(), visit});
  Options options = design.options;
  const Keys absorbed = levels;
  if (solution.effects) options.absorb = {&absorbed, 1};
  const Design whole{row_major(X.data(), counts.size(), solution.p), weights, counts, options};
  Observed unordered = observed;
  unordered.autocorrelation = not_a_number;
  Chances chances = simulated_chances(unordered, limiting, whole, fit, means, workers);
  chances.mean_autocorrelation = limiting.mean_autocorrelation;
  return chances;
}

/// The sizes that decide which laws the statistics follow.
struct Extent {
  double rows, draws, crowding;
};

/// Each observation of a tally is a draw of the noise. Otherwise each row is one, however often it
/// is counted, and unequal counts make them worth fewer.
Extent extent_of(const RowValues& rows, const std::vector<double>& leverage, double nobs,
                 bool tallied, Workers& workers) {
  const auto [present, squares, crowding] =
      sum_rows(workers, leverage.size(), [&, inverse = 1 / nobs](size_t i) {
        const double count = rows.counts[i];
        if (count == 0) return std::array{0.0, 0.0, 0.0};
        const double share = tallied ? 1 / std::ceil(count) : 1;
        return std::array{1.0, square(count * inverse) * share, square(leverage[i]) * share};
      });
  return {present, 1 / squares, crowding};
}

/// The fit without the rows of leverage 1, whose counts become 0. Nothing if there are none, or if
/// no noise would be left: a row of leverage just short of 1 takes a degree of freedom with it.
std::optional<Fit> without_unit_leverage(const Fit& fit, const Design& design, const Column& y,
                                         const std::vector<double>& leverage, RowValues& rows,
                                         Workers& workers) {
  const double most = 1 - std::max(unit_leverage_tolerance(fit.solution()), least_slack);
  const auto [left_out, left] = sum_rows(workers, design.rows(), [&](size_t i) {
    return leverage[i] < most ? std::array{0.0, rows.counts[i]} : std::array{1.0, 0.0};
  });
  if (left_out == 0 || left == 0) return std::nullopt;
  std::vector<double> counts;
  grow(workers, {&counts}, design.rows());
  each_row(workers, counts.size(),
           [&](size_t i) { counts[i] = leverage[i] < most ? rows.counts[i] : 0; });
  Fit rest = Design{design.X, design.weights, counts, design.options}.fit(y);
  if (rest.rss() == 0) return std::nullopt;
  each_row(workers, counts.size(), [&](size_t i) {
    if (counts[i] == 0) rows.counts[i] = rows.response[i] = 0;
  });
  return rest;
}

}  // namespace

NoiseStatistics noise_statistics(const Fit& fit, const Matrix& X, const Column& y,
                                 const Options& options) {
  if (fit.targets() != 1)
    fail("the noise is checked for one target at a time; fit that target alone");
  if (fit.rss() == 0) fail("the fit is exact, so there is no noise to check");
  Absorption::require_one_factor(fit.factors(), "the check of the noise");
  Options model = options;
  model.intercept = fit.has_intercept();
  Workers workers(options);
  auto fitted = std::make_unique<FittedRows>(fit, X, y, options, workers);
  RowValues rows = row_values(fit.solution(), fitted->table(), workers);
  if (fitted->absorption()) read_response(fitted->given(), rows, workers);
  const Design design{X, rows.weights, rows.counts, model};
  const size_t n = X.rows();
  NoiseStatistics out;
  out.binary = is_binary(rows, workers);

  Fit checked = fit;
  Leverages leverage = leverages(checked.solution(), *fitted, rows, workers);
  while (const auto rest =
             without_unit_leverage(checked, design, y, leverage.of_rows, rows, workers)) {
    checked = *rest;
    design.write_residuals(checked, y, rows.residuals.data(), workers);
    if (fitted->absorption())
      fitted = std::make_unique<FittedRows>(checked, X, y, design.fit_options(), workers);
    leverage = leverages(checked.solution(), *fitted, rows, workers);
  }
  out.nobs = checked.nobs();
  out.sigma = checked.sigma();
  out.aic = checked.aic();
  if (options.counts) {
    const double evidence = evidence_of_tallies(checked, rows, leverage.of_rows, workers);
    out.tallied = evidence > tally_evidence;
    out.ordered = !(evidence > tally_suspicion) && !is_sorted_by_count(rows.counts) &&
                  !is_sorted_by_response(rows, workers);
  }
  const Extent extent = extent_of(rows, leverage.of_rows, out.nobs, out.tallied, workers);

  grow(workers, {&out.fitted, &out.residuals}, n);
  each_row(workers, n, [&](size_t i) {
    const bool present = rows.counts[i] != 0;
    out.fitted[i] = present ? rows.response[i] - rows.residuals[i] : not_a_number;
    out.residuals[i] = present ? rows.residuals[i] * std::sqrt(rows.weights[i]) : not_a_number;
  });
  out.response_skewness = form_of(rows.response.data(), out.sigma, rows.counts, workers).skewness;
  out.log_response_aic = log_response_aics(design, rows.response, workers)[0];
  const Observed observed{summarise(design, checked, rows.residuals, rows.response, workers)[0],
                          out.aic - out.log_response_aic};

  const double rank = real(checked.rank());
  Chances chances = limiting_chances(observed, out.nobs / extent.draws, extent.rows,
                                     -leverage.neighbours / (extent.rows - rank));
  if (!has_limiting_laws(extent.draws, extent.crowding, rank)) {
    chances = out.tallied
                  ? chances_of_tallies(observed, chances, checked, design, fitted->table(),
                                       out.fitted, workers)
                  : simulated_chances(observed, chances, design, checked, out.fitted, workers);
  }

  out.skewness = observed.skewness;
  out.kurtosis = observed.kurtosis;
  out.jarque_bera = observed.jarque_bera;
  out.normality_p_value = chances.normality;
  out.breusch_pagan = observed.breusch_pagan;
  out.breusch_pagan_df = observed.breusch_pagan_df;
  out.variance_p_value = chances.variance;
  const double beyond_chance = std::max(observed.breusch_pagan - chances.mean_breusch_pagan, 0.0);
  out.variance_spread = std::sqrt(beyond_chance * observed.variance_of_squares / out.nobs);
  out.autocorrelation = observed.autocorrelation;
  out.durbin_watson = observed.durbin_watson;
  out.serial_p_value = chances.serial;
  out.expected_autocorrelation = chances.mean_autocorrelation;
  out.log_response_p_value = chances.log_response;
  out.counts = std::move(rows.counts);
  return out;
}

}  // namespace gramfit
