#include "inference/sandwich.hpp"

#include <algorithm>
#include <atomic>
#include <cmath>
#include <utility>

#include "inference/leverage.hpp"
#include "passes/level_sums.hpp"
#include "solve/same_rows.hpp"
#include "support/message.hpp"

namespace gramfit::detail {
namespace {

/// Doubles of window sums to multiply at once, which stay in the last-level cache.
constexpr size_t lot_size = 1 << 19;

}  // namespace

Sandwich::Sandwich(const Solution& solution, const Table& table, const Absorption* absorption,
                   Precision precision, Workers& workers, const RowShares* shares)
    : solution_(solution),
      table_(table),
      absorption_(absorption),
      precision_(precision),
      workers_(workers),
      whiten_(solution),
      shares_(shares),
      n_(shares ? 1 : solution.params()),
      p_(shares ? 1 : solution.p) {}

void Sandwich::clear_aliased(size_t rows, double* scores) const {
  for (size_t j = 0; solution_.record().rank() < real(n_) && j < n_; ++j) {
    if (solution_.aliased(j)) std::fill_n(scores + j * cpu().pitch, round_up(rows), 0.0);
  }
}

/// The plain meat's: the centred columns, after one for the intercept, times each row's factor.
void Sandwich::write_scores(const RowBlock& block, bool centred, const double* factors,
                            double* scores) const {
  const size_t lead = solution_.lead();
  std::copy_n(factors, lead * round_up(block.rows), scores);
  double* columns = scores + lead * cpu().pitch;
  if (centred) {
    cpu().centre_rows(block.column(0), nullptr, p_, block.rows, nullptr, factors, columns);
  } else {
    whiten_.centre(block, factors, columns);
  }
  clear_aliased(block.rows, scores);
}

Sandwich::Factor Sandwich::by_row(size_t target, Covariance kind, bool lost,
                                  size_t& unit_rows) const {
  if (n_ == 0) return {};
  const double tolerance = unit_leverage_tolerance(solution_);
  const double inverse = 1 / unit(target);
  const bool adjusted = kind == Covariance::hc2 || kind == Covariance::hc3;
  const size_t block_size =
      RowBlock::size(table_, 2 + (shares_ ? RowShares::columns + solution_.params() : 0));
  kernels::Linear model = linear(solution_.record(), target);
  if (plain()) model.floor = 0;
  // After its block, each thread keeps the rss and the number of rows of leverage 1.
  const auto pack = [&](const PackRequest& request) {
    const RowBlock block(request.reader, request.scratch, request.first, request.block.rows,
                         request.tally);
    double *factors = block.spare(0), *slack = block.spare(1),
           *scores = request.block.values + cpu().pitch,
           *q = shares_ ? block.spare(2 + RowShares::columns) : scores;
    const double* roots = block.roots();
    // The next rows are best fetched during the products, which take longer.
    const kernels::Ahead ahead = std::exchange(request.reader.ahead, {});
    block.combine(model, target, factors);
    request.reader.ahead = ahead;
    request.scratch[block_size] += cpu().sum_squares(factors, roots, block.rows);
    if (shares_) {
      shares_->write(block, block.spare(2));
      std::copy_n(block.spare(2), round_up(block.rows, cpu().lanes), scores);
    }
    if (adjusted || !plain()) whiten_(block, q);
    for (size_t i = 0, end = round_up(block.rows, cpu().lanes); i < end; ++i) {
      const double factor = factors[i] * roots[i] * inverse;
      factors[i] = roots[i] != 0 ? factor : 0;
    }
    for (size_t i = 0; table_.source().weights && i < block.rows; ++i)
      factors[i] *= roots[i] != 0 ? std::sqrt(block.weight(i)) : 0;
    if (adjusted) {
      whiten_.squared_norms(q, block.rows, slack);
      for (size_t i = 0; i < block.rows; ++i) {
        if (roots[i] == 0) continue;
        const double within =
            1 - (absorption_ ? absorption_->own_leverage(block.first + i) * block.weight(i) : 0);
        slack[i] = within - slack[i] * block.weight(i);
        const bool lone = slack[i] <= tolerance;
        // No slope depends on a row that is alone in its level.
        if (lone && within > tolerance) request.scratch[block_size + 1] += 1;
        const double divisor = kind == Covariance::hc3 ? slack[i] : std::sqrt(slack[i]);
        factors[i] = lost ? (lone ? roots[i] : 0) : (lone ? 0 : factors[i] / divisor);
      }
    }
    if (plain()) return write_scores(block, adjusted, factors, scores);
    cpu().centre_rows(scores, nullptr, n_, block.rows, nullptr, factors, scores);
  };
  double rss = 0, units = 0;
  const auto add = [&](const double* scratch) {
    rss += scratch[block_size];
    units += scratch[block_size + 1];
  };
  const Callback<const double*> collect(add);
  Meat meat(n_, precision_, workers_);
  const kernels::Tally tally =
      meat.add({table_.rows(), precision_, pack, block_size + 2, &collect, table_.source()});
  check_same_rows(solution_, target, tally, tally.fault ? not_a_number : rss);
  unit_rows = static_cast<size_t>(units);
  return meat.factor(solution_, lost ? 1 : unit(target));
}

Sandwich::Factor Sandwich::by_cluster(size_t target, const KeySlots& slots,
                                      size_t& clusters) const {
  const Source source = table_.source();
  const bool any_absent = source.weights || source.counts || source.drop;
  std::vector<std::atomic<bool>> present(any_absent ? slots.size() : 0);
  const auto choose = [&](const RowBlock& block, RowTotals& totals, kernels::WeightedRows& rows) {
    rows.x = write_score_parts(block, target, totals);
    rows.factors = block.spare(0);
    for (size_t i = 0; any_absent && i < block.rows; ++i) {
      std::atomic<bool>& flag = present[slots.of_row(block.first + i)];
      if (block.roots()[i] != 0 && !flag.load(std::memory_order_relaxed))
        flag.store(true, std::memory_order_relaxed);
    }
  };
  const LevelSums sums(
      table_, std::array{&slots},
      {p_, Precision::plain, choose, 1 + RowShares::columns, 0, work::compensated_term * real(n_)},
      workers_);
  check_same_rows(solution_, target, sums.totals().tally, sums.totals().sums[0]);
  clusters = slots.size() - static_cast<size_t>(std::count(present.begin(), present.end(), false));
  Meat meat(n_, precision_, workers_);
  add_sums(meat, sums.lines(), slots.size(), sums.step());
  return meat.factor(solution_, unit(target));
}

/// Two rows `lag` apart share lags + 1 - lag windows of lags + 1 rows: Bartlett's weight.
Sandwich::Factor Sandwich::by_window(size_t target, size_t lags) const {
  const double nobs = solution_.record().nobs();
  if (real(lags) >= nobs) fail("lags is ", lags, " but must be less than the ", nobs, " rows");
  const size_t p = p_, width = p + 1,
               lot_rows = std::min(std::max(lot_size / width, width), table_.rows() + lags);
  // The sum of the scores so far, and a ring of that sum as it was at the last lags + 1 rows.
  std::vector<double> running(width), ring((lags + 1) * width);
  const Buffer lot(lot_rows * width);
  Meat meat(n_, precision_, workers_);
  size_t waiting = 0, oldest = 0;
  const auto end_window = [&] {
    double *sum = lot.data() + waiting * width, *before = &ring[oldest * width];
    for (size_t j = 0; j < width; ++j) sum[j] = running[j] - std::exchange(before[j], running[j]);
    oldest = oldest == lags ? 0 : oldest + 1;
    if (++waiting == lot_rows) add_sums(meat, lot.data(), std::exchange(waiting, 0), width);
  };
  const auto visit = [&](const RowBlock& block, RowTotals& totals) {
    const double *x = write_score_parts(block, target, totals), *factors = block.spare(0);
    for (size_t i = 0, pitch = cpu().pitch; i < block.rows; ++i) {
      if (block.roots()[i] == 0) continue;
      for (size_t j = 0; j < p; ++j) running[j] += factors[i] * x[j * pitch + i];
      running[p] += factors[i];
      end_window();
    }
  };
  Workers alone = workers_.alone();
  const RowTotals totals =
      each_block(table_, alone, {1 + RowShares::columns, work::compensated_term * real(n_), visit});
  check_same_rows(solution_, target, totals.tally, totals.sums[0]);
  for (size_t lag = 0; lag < lags; ++lag) end_window();
  if (waiting > 0) add_sums(meat, lot.data(), waiting, width);
  return meat.factor(solution_, unit(target) / std::sqrt(real(lags + 1)));
}

/// A row's score, before it is taken into the basis, is a factor times some values. This writes the
/// factors to the first spare column, returns the values' columns, and adds up the rss.
const double* Sandwich::write_score_parts(const RowBlock& block, size_t target,
                                          RowTotals& totals) const {
  const double inverse = 1 / unit(target), *roots = block.roots();
  double *factors = block.spare(0), *x = shares_ ? block.spare(1) : block.column(0);
  block.residuals(solution_.record(), target, factors);
  totals.sums[0] += cpu().sum_squares(factors, roots, block.rows);
  for (size_t i = 0; i < block.rows; ++i) factors[i] = factors[i] * roots[i] * inverse * roots[i];
  shares_ ? shares_->write(block, x) : whiten_.centre(block, nullptr, x);
  return x;
}

/// Residuals are measured in this unit, which keeps the scores within range.
double Sandwich::unit(size_t target) const {
  const double rss = solution_.record().rss(target);
  return rss > 0 ? std::sqrt(rss) : 1;
}

/// Adds sums of scores, which are taken into the basis first. Each has `width` values: those of
/// the columns, then the intercept's.
void Sandwich::add_sums(Meat& meat, const double* sums, size_t rows, size_t width) const {
  const size_t p = p_, pitch = cpu().pitch;
  std::vector<Column> columns;
  for (size_t j = 0; j <= p; ++j)
    columns.emplace_back(sums + j, rows, static_cast<std::ptrdiff_t>(width));
  const auto pack = [&](const PackRequest& request) {
    const size_t count = request.block.rows;
    cpu().load(columns.data(), p + 1, nullptr, request.first, count, {}, request.scratch);
    double* scores = request.block.values + pitch;
    if (shares_) {
      std::copy_n(request.scratch, round_up(count, cpu().lanes), scores);
    } else if (plain()) {
      const size_t lead = solution_.lead();
      std::copy_n(request.scratch + p * pitch, lead * pitch, scores);
      std::copy_n(request.scratch, p * pitch, scores + lead * pitch);
      clear_aliased(count, scores);
    } else {
      whiten_.apply(request.scratch + p * pitch, request.scratch, count, scores);
    }
  };
  meat.add({rows, precision_, pack, (p + 1) * pitch});
}

}  // namespace gramfit::detail
