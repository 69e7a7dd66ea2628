#include "effects/within.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <utility>

#include "input/faults.hpp"
#include "solve/plain_error.hpp"
#include "support/stretches.hpp"

namespace gramfit::detail {
namespace {

/// Refining ends once the error is under this share of what is left, or of the variable itself.
constexpr double settled_share = 1e-29, negligible_share = 1e-45;
/// Each round gains some 12 digits.
constexpr int most_rounds = 10;

}  // namespace

Within::Within(const Table& given, Factors& factors, std::span<const double> sizes,
               Workers& workers)
    : given_(given),
      factors_(factors),
      workers_(workers),
      width_(sizes.size()),
      sizes_(sizes.begin(), sizes.end()) {
  const auto as_they_are = [](const RowBlock&, RowTotals&, kernels::WeightedRows&) {};
  LevelSums sums(given, factors.all(), {width_, Precision::plain, as_they_are}, workers);
  step_ = sums.step();
  std::vector<double>& weights = factors.level_weights;
  weights.resize(factors.offset(factors.size()));
  for (size_t level = 0; level < weights.size(); ++level)
    weights[level] = sums.lines()[level * step_ + width_];
  std::vector<size_t> all(factors.size());
  std::iota(all.begin(), all.end(), size_t{0});
  rank_ = rank_of(factors, all, workers);
  if (factors.size() > 1) {
    const size_t later = rank_.rank - factors.used_levels(0);
    system_.emplace(factors, step_, rank_.exact ? std::optional(later) : std::nullopt, workers);
  }
  // The first factor's means enter every later sum. Weights do not tell how many terms a sum has.
  const bool weighted = given.source().weights || given.source().counts;
  const auto terms = [&](size_t levels) {
    return std::min(weighted ? infinity : std::ranges::max(std::span(weights).first(levels)),
                    real(sums.slice_rows()));
  };
  const SumRounding rounding{terms(factors.offset(1)), terms(weights.size())};
  if (weighted) weights_rounding_ = rounding;
  solve(sums, sizes, rounding);
  effects_ = sums.release();
  rounded_ = norms(effects(), factors.offset(1), false);
  make_table();
}

void Within::make_table() {
  std::vector<Column> columns;
  for (size_t j = 0; j < width_; ++j) {
    columns.push_back(generated_column(*this, j, given_.rows()));
    columns.back().name = given_.column(j).name;
  }
  stored = Type::i64;  // The rounding of the input is that of the variables as they were given.
  table_ = given_.with_columns(columns, given_.p());
}

/// For each variable, the norm of the effects from some level on, or of the means that sums give.
std::vector<double> Within::norms(const double* lines, size_t first_level, bool of_sums) const {
  const std::vector<double>& weights = factors_.level_weights;
  std::vector<double> units(width_), squares(width_);
  for (size_t j = 0; j < width_; ++j) units[j] = sizes_[j] > 0 ? 1 / sizes_[j] : 0;
  for (size_t level = first_level; level < weights.size(); ++level) {
    const double root = std::sqrt(weights[level]), factor = of_sums && root > 0 ? 1 / root : root;
    for (size_t j = 0; j < width_; ++j)
      squares[j] += square(lines[level * step_ + j] * factor * units[j]);
  }
  for (size_t j = 0; j < width_; ++j) squares[j] = std::sqrt(squares[j]) * sizes_[j];
  return squares;
}

/// Replaces the sums by their effects, and sets the errors.
void Within::solve(LevelSums& sums, std::span<const double> sizes, SumRounding rounding) {
  double *first = sums.lines(), *later = first + factors_.offset(1) * step_;
  errors_.assign(width_, 0);
  if (system_) {
    system_->eliminate(first, later);
    errors_ = solve_levels(*system_, later, sizes, rounding);
    system_->substitute(first, later);
  } else {
    each_row(workers_, factors_.offset(1), [&](size_t level) {
      const double weight = factors_.level_weights[level];
      for (size_t j = 0; weight > 0 && j < width_; ++j) first[level * step_ + j] /= weight;
    });
  }
  for (size_t j = 0; j < width_; ++j) errors_[j] += rounding.most() * sizes[j];
}

/// A constant may move between factors, and one wild level can send a huge one through all of them,
/// where it would take the digits of the effects. This gives each later factor a median of 0.
void Within::centre_later_factors() {
  for (size_t f = 1; f < factors_.size(); ++f) {
    const bool in_parts = f == 1 && !rank_.parts.empty();
    std::vector<std::vector<size_t>> own(in_parts ? factors_[1].size() : 1), first(own.size());
    for (const size_t g : {size_t{0}, f}) {
      for (size_t level = factors_.offset(g); level < factors_.offset(g + 1); ++level) {
        if (factors_.level_weights[level] > 0)
          (g == 0 ? first : own)[in_parts ? rank_.parts[level] : 0].push_back(level);
      }
    }
    for (size_t at = 0; at < own.size() * width_; ++at) {
      std::vector<size_t>& levels = own[at / width_];
      if (levels.empty()) continue;
      const auto effect = [&](size_t level) -> double& {
        return effects_.data()[level * step_ + at % width_];
      };
      const auto middle = levels.begin() + static_cast<std::ptrdiff_t>(levels.size() / 2);
      std::ranges::nth_element(levels, middle, {}, effect);
      const double median = effect(*middle);
      for (const size_t level : levels) effect(level) -= median;
      for (const size_t level : first[at / width_]) effect(level) += median;
    }
  }
}

void Within::refine() {
  centre_later_factors();
  const size_t size = factors_.offset(factors_.size()) * step_;
  std::fill_n(low_.reserve(size + line), size + line, 0.0);
  has_remainders = true;
  make_table();
  const auto measure = [&](const RowBlock& block, RowTotals& totals, kernels::WeightedRows&) {
    for (size_t j = 0; j < width_; ++j)
      totals.pairs[j].hi += cpu().sum_squares(block.column(j), block.roots(), block.rows);
  };
  std::vector<double> before(width_, infinity);
  for (int round = 1;; ++round) {
    LevelSums sums(table_, factors_.all(), {width_, Precision::extended, measure, 0, width_},
                   workers_);
    const std::vector<double> sizes = norms(sums.lines(), 0, true);
    solve(sums, sizes, weights_rounding_);
    each_row(workers_, size / step_, [&](size_t level) {
      for (size_t at = level * step_; at < level * step_ + width_; ++at) {
        const DoubleDouble sum = exact_sum(effects()[at], sums.lines()[at]);
        const DoubleDouble effect = exact_sum(sum.hi, sum.lo + low_.data()[at]);
        effects_.data()[at] = effect.hi;
        low_.data()[at] = effect.lo;
      }
    });
    bool done = true;
    for (size_t j = 0; j < width_; ++j) {
      const double left = std::sqrt(sums.totals().pairs[j].hi);
      if (errors_[j] <= settled_share * left + negligible_share * sizes_[j]) continue;
      if (sizes[j] < std::exchange(before[j], sizes[j]) / 2 && round < most_rounds) {
        done = false;
      } else if (!(errors_[j] <= promised_error / 100 * left + settled_share * sizes_[j])) {
        throw ConvergenceError(message(
            "the absorbed effects of ", describe_column(given_, j),
            " cannot be found to 10 digits; the weights that link the levels differ too widely"));
      }
    }
    if (done) return;
  }
}

/// Writes both terms if `low` is given.
void Within::subtract(const Request& request, double* high, double* low) const {
  const auto [column, count, order, first, rows, out] = request;
  Source source = given_.source(order);
  source.columns += column;
  source.width = count;
  cpu().load(source.columns, count, order, first, rows, {}, high);
  if (low && !cpu().load_remainders(source, first, rows, nullptr, high, low)) {
    for (size_t c = 0; c < count; ++c) std::fill_n(low + c * cpu().pitch, round_up(rows), 0.0);
  }
  std::vector<std::uint32_t> picked(order ? rows : 0);
  for (size_t f = 0; f < factors_.size(); ++f) {
    const std::uint32_t* codes = factors_[f].codes();
    for (size_t i = 0; i < picked.size(); ++i) picked[i] = codes[order[first + i]];
    const size_t at = factors_.offset(f) * step_ + column;
    cpu().subtract_levels({high, low, count, rows, order ? picked.data() : codes + first,
                           effects() + at, low ? effects_low() + at : nullptr, step_});
  }
}

void Within::write(const Request& request) const {
  const Buffer low(has_remainders ? request.count * cpu().pitch : 0);
  subtract(request, request.out, low.data());
}

void Within::write_remainders(const Request& request) const {
  const Buffer high(request.count * cpu().pitch);
  subtract(request, high.data(), request.out);
}

}  // namespace gramfit::detail
