// The slopes of a model with dummies are those of the variables less their own effects (Frisch and
// Waugh). An error in those effects lies along the dummies, so it reaches the slopes only squared,
// but the residuals and the robust errors in full. The rounding of each subtraction reaches all.
// If either could break the accuracy promise, the effects are refined and the fit is repeated.
#include "effects/absorption.hpp"

#include <algorithm>
#include <cmath>

#include "effects/reporting.hpp"
#include "solve/basis.hpp"
#include "solve/fitter.hpp"
#include "support/stretches.hpp"

namespace gramfit::detail {
namespace {

/// The shares of the promise that those two errors may take.
constexpr double effects_error = promised_error / 4, rounding_error = promised_error / 2;
/// A row that is lighter than the others by more than this can link levels unseen in plain sums.
constexpr double most_weight_range = 1e6;

}  // namespace

void Absorption::require_one_factor(size_t factors, std::string_view what) {
  if (factors > 1) {
    fail(what, " needs each row's leverage, which is not known with ", factors,
         " absorbed factors; absorb the largest alone, and give the others as categories");
  }
}

Absorption::Absorption(const Matrix& X, const Matrix& y, const Options& options, Workers& workers)
    : workers_(workers),
      given_(X, &y, without_absorb(options)),
      totals_(0, given_.p() + given_.k()),
      factors_((given_.require_rows(), given_), options.absorb, workers) {
  const size_t width = given_.p() + given_.k();
  const Table alone = given_.with_columns({given_.source().columns, width}, 0);
  try {
    if (!(totals_.plain(alone, workers) < 1e3)) totals_.extended(alone, workers);
  } catch (const Error&) {
    Accumulator(given_.p(), given_.k()).extended(given_, workers);  // This names X and y rightly.
    throw;
  }
  require_present(totals_.sums());
  std::vector<double> sizes(width);
  for (size_t j = 0; j < width; ++j) sizes[j] = std::sqrt(totals_.sums().squared_norm(j, false));
  within_ = std::make_unique<Within>(given_, factors_, sizes, workers);
  effects_->rank = within_->rank().rank;
  effects_->rank_is_exact = within_->rank().exact;
  if (factors_.size() == 1 || factors_.weight_range() <= most_weight_range) fit_slopes();
  if (!solution_ || !keeps_promise()) {
    within_->refine();
    fit_slopes();
  }

  Solution& s = *solution_;
  s.effects = effects_;
  s.record().constant() = 0;
  const std::vector<double> units = Basis(s).unit_errors();
  for (size_t j = 0; j < width; ++j) s.set_mean(j, totals_.sums().mean(j).value());
  for (size_t t = 0; t < s.k; ++t) {
    effects_->total_squares.push_back(totals_.sums().squares(s.p + t).hi);
    if (is_exact(t)) s.record().rss(t) = 0;
    // A bound on the rank may pass the rows, but a fit with residuals has a degree of freedom.
    const double most = totals_.sums().rows() - s.record().rank() - (s.record().rss(t) > 0 ? 1 : 0);
    if (!effects_->rank_is_exact && real(effects_->rank) > most)
      effects_->rank = static_cast<size_t>(std::max(most, 1.0));
  }
  for (size_t t = 0; t < s.k; ++t) {
    const double freedom = s.record().nobs() - s.record().rank() - real(effects_->rank);
    set_variance(s, t, freedom > 0 ? s.record().rss(t) / freedom : not_a_number, units);
  }
}

void Absorption::fit_slopes() {
  const Shape shape{given_.p(), given_.k(), false};
  const ConstMomentsView totals = totals_.sums();
  std::vector<double> slack(shape.p);
  for (size_t j = 0; j < shape.p; ++j) {
    // As much again for its effects, which stand in the rule for the earlier columns' terms.
    slack[j] = std::max(2 * given_.rounding()[j] * std::sqrt(totals.squared_norm(j, false)),
                        least_margin * std::sqrt(std::max(totals.squared_norm(j, true), 0.0)));
  }
  Fitter fitter(shape,
                {.intercept = false, .rounding = table().rounding(), .least_slack = slack.data()});
  solution_ = fitter.fit(table(), workers_);
  within_squares_.resize(shape.p + shape.k);
  for (size_t j = 0; j < within_squares_.size(); ++j)
    within_squares_[j] = fitter.accumulator().sums().squared_norm(j, false);
}

bool Absorption::keeps_promise() const {
  const Solution& s = *solution_;
  const double root_rows = std::sqrt(totals_.sums().rows());
  const auto rounded = [&](size_t j) {
    return 0x1p-53 * root_rows * (std::sqrt(within_squares_[j]) + within_->rounded(j));
  };
  for (size_t j = 0; j < s.p; ++j) {
    if (s.aliased(j)) continue;
    // Of what the earlier columns leave of this one.
    double error = 0, rounding = 0;
    for (size_t i = 0; i <= j; ++i) {
      error += square(s.factor().column(j)[i] * within_->error(i));
      rounding += square(s.factor().column(j)[i] * rounded(i));
    }
    if (!(error <= square(effects_error) && rounding <= square(rounding_error))) return false;
  }
  for (size_t t = 0; t < s.k; ++t) {
    double error = square(within_->error(s.p + t)), rounding = square(rounded(s.p + t));
    for (size_t j = 0; j < s.p; ++j) {
      error += square(s.record().slopes(t)[j] * within_->error(j));
      rounding += square(s.record().slopes(t)[j] * rounded(j));
    }
    const double rss = s.record().rss(t);
    if (!(error <= square(effects_error) * rss && rounding <= square(rounding_error) * rss))
      return false;
  }
  return true;
}

/// Of a target in the model: its own, less those of the columns times their slopes.
DoubleDouble Absorption::effect(size_t target, size_t level) const {
  const Solution& s = *solution_;
  const double *high = within_->effects() + level * within_->step(),
               *slopes = s.record().slopes(target).data();
  if (!within_->effects_low()) {
    double total = high[s.p + target];
    for (size_t j = 0; j < s.p; ++j) total -= slopes[j] * high[j];
    return {total};
  }
  const double* low = within_->effects_low() + level * within_->step();
  DoubleDouble total{high[s.p + target], low[s.p + target]};
  for (size_t j = 0; j < s.p; ++j)
    total = total - s.record().param(target, j).value() * DoubleDouble{high[j], low[j]};
  return total;
}

/// By the rule for any fit: the margin is tiny, and each row is within its own rounding. Throws if
/// the fit is not exact, but its noise is lost in the rounding of wild values.
bool Absorption::is_exact(size_t target) const {
  const Solution& s = *solution_;
  const ConstMomentsView totals = totals_.sums();
  if (totals.rows() <= s.record().rank() + real(effects_->rank) && effects_->rank_is_exact)
    return true;
  std::vector<double> shares(s.p + s.k);
  double spread = 0, level = 0;
  for (size_t j = 0; j < shares.size(); ++j) {
    const double slope = j < s.p ? std::abs(s.record().slopes(target)[j]) : j == s.p + target;
    const double rounding = std::max(given_.rounding()[j], given_.rounding()[s.p + target]);
    shares[j] = slope * std::min(rounding, rounding_f64);
    spread += slope * std::sqrt(std::max(totals.squared_norm(j, true), 0.0));
    level += slope * std::abs(totals.mean(j).hi) * std::sqrt(totals.weight().hi);
  }
  if (s.record().rss(target) > square(exact_residual(spread, level))) return false;

  // Least squares spreads each row's rounding over its levels, so a row also has what is usual in
  // those. That is a geometric mean, which one wild row cannot raise far.
  std::vector<double> of_levels(factors_.offset(factors_.size())), counts(of_levels.size());
  std::vector<double> own(given_.rows());
  const auto measure = [&](const RowBlock& block, RowTotals&) {
    std::fill_n(block.spare(0), round_up(block.rows), 0.0);
    cpu().add_magnitudes(block.column(0), shares.size(), block.rows, shares.data(), block.spare(0));
    for (size_t i = 0; i < block.rows; ++i)
      own[block.first + i] = block.roots()[i] != 0 ? block.spare(0)[i] : 0;
  };
  each_block(given_, workers_, {1, real(shares.size()), measure});
  for (size_t row = 0; row < own.size(); ++row) {
    const double logarithm = own[row] > 0 ? std::log(own[row]) : 0;
    for (size_t f = 0; own[row] > 0 && f < factors_.size(); ++f) {
      of_levels[factors_.offset(f) + factors_[f].codes()[row]] += logarithm;
      counts[factors_.offset(f) + factors_[f].codes()[row]] += 1;
    }
  }
  for (size_t i = 0; i < counts.size(); ++i)
    of_levels[i] = counts[i] > 0 ? std::exp(of_levels[i] / counts[i]) : 0;
  // A row of zeros is left with the rounding of the effects themselves.
  const double least = rounding_integer * (spread + level) / std::sqrt(totals.weight().hi);
  const auto compare = [&](const RowBlock& block, RowTotals& misses) {
    block.residuals(s.record(), target, block.spare(0));
    for (size_t i = 0, row = block.first; i < block.rows; ++i, ++row) {
      double allowed = own[row] > 0 ? own[row] : least;
      for (size_t f = 0; f < factors_.size(); ++f)
        allowed += of_levels[factors_.offset(f) + factors_[f].codes()[row]];
      misses.sums[0] += block.roots()[i] != 0 && std::abs(block.spare(0)[i]) > allowed ? 1 : 0;
    }
  };
  if (each_block(table(), workers_, {1, work::function, compare}).sums[0] == 0) return true;
  if (0x1p-106 * (spread + level) >
      promised_error * std::sqrt(s.record().rss(target) / totals.rows())) {
    throw ConvergenceError(message(
        "the absorbed effects cannot be found to 10 digits, since some values of X or y are over "
        "1e22 times the noise; remove those rows, or subtract an origin"));
  }
  return false;
}

void Absorption::finish() {
  const Solution& s = *solution_;
  const bool precise = within_->effects_low() != nullptr;
  const size_t levels = factors_.offset(factors_.size());
  std::vector<DoubleDouble> values(levels);
  effects_->factors = empty_effects(factors_, within_->rank());
  for (size_t t = 0; t < s.k; ++t) {
    each_row(workers_, levels, [&](size_t level) { values[level] = effect(t, level); });
    append_effects(factors_, within_->rank(), values, precise, effects_->factors);
  }
  if (factors_.size() > 1) return;
  const size_t step = effects_->step = within_->step();
  std::tie(effects_->means, effects_->means_low) = within_->release();
  if (factors_.used_levels(0) == levels) return;
  for (const Buffer* lines : {&effects_->means, &effects_->means_low}) {
    for (size_t level = 0, kept = 0; lines->data() && level < levels; ++level) {
      if (factors_.level_weights[level] == 0) continue;
      if (kept < level)
        std::copy_n(lines->data() + level * step, step, lines->data() + kept * step);
      ++kept;
    }
  }
}

}  // namespace gramfit::detail
