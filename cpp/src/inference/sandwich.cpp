// Sandwich covariances. In the orthonormal basis the bread is the identity, so the covariance is
// the meat alone: the cross products of the scores w r q, taken row by row (HC), summed within
// clusters, or summed over moving windows (HAC). The moments kernel forms them.
#include <algorithm>
#include <cmath>
#include <iterator>
#include <utility>

#include "gramfit/inference.hpp"
#include "inference/leverage.hpp"
#include "inference/meat.hpp"
#include "inference/row_shares.hpp"
#include "input/grouping.hpp"
#include "passes/row_pass.hpp"
#include "solve/basis.hpp"
#include "solve/same_rows.hpp"
#include "solve/whitener.hpp"
#include "support/memory.hpp"
#include "support/message.hpp"

namespace gramfit {

using namespace detail;

namespace {

/// Doubles of window sums to multiply at once, which stay in the last-level cache.
constexpr size_t lot_size = 1 << 19;

class Sandwich {
 public:
  /// With `shares`, they take the place of the basis, and the meat is one parameter's error.
  Sandwich(const Solution& solution, const Table& table, Workers& workers,
           const RowShares* shares = nullptr)
      : solution_(solution),
        table_(table),
        workers_(workers),
        whiten_(solution),
        shares_(shares),
        n_(shares ? 1 : solution.params()),
        p_(shares ? 1 : solution.p) {}

  /// With `lost`, the directions of the rows of leverage 1 in place of the scores.
  std::vector<double> by_row(size_t target, Covariance kind, bool lost, size_t& unit_rows) const {
    const double tolerance = unit_leverage_tolerance(solution_);
    const double inverse = 1 / unit(target);
    const bool adjusted = kind == Covariance::hc2 || kind == Covariance::hc3;
    const size_t block_size =
        RowBlock::size(table_, 2 + (shares_ ? RowShares::columns + solution_.params() : 0));
    // After its block, each thread keeps the rss and the number of rows of leverage 1.
    const auto pack = [&](const PackRequest& request) {
      const RowBlock block(request.reader, request.scratch, request.first, request.block.rows,
                           request.tally);
      double *factors = block.spare(0), *slack = block.spare(1),
             *scores = request.block.values + cpu().pitch,
             *q = shares_ ? block.spare(2 + RowShares::columns) : scores;
      const double* roots = block.roots();
      block.residuals(solution_.record(), target, factors);
      request.scratch[block_size] += cpu().sum_squares(factors, roots, block.rows);
      if (shares_) {
        shares_->write(block, block.spare(2));
        std::copy_n(block.spare(2), round_up(block.rows, cpu().lanes), scores);
      }
      whiten_(block, q);
      for (size_t i = 0; i < block.rows; ++i)
        factors[i] = factors[i] * roots[i] * inverse * std::sqrt(block.weight(i));
      if (adjusted) {
        whiten_.squared_norms(q, block.rows, slack);
        for (size_t i = 0; i < block.rows; ++i) slack[i] = 1 - slack[i] * block.weight(i);
        for (size_t i = 0; i < block.rows; ++i) {
          const bool lone = slack[i] <= tolerance && roots[i] != 0;
          if (lone) request.scratch[block_size + 1] += 1;
          const double divisor = kind == Covariance::hc3 ? slack[i] : std::sqrt(slack[i]);
          factors[i] = lost ? (lone ? roots[i] : 0) : (lone ? 0 : factors[i] / divisor);
        }
      }
      scale(block, factors, scores);
    };
    double rss = 0, units = 0;
    const auto add = [&](const double* scratch) {
      rss += scratch[block_size];
      units += scratch[block_size + 1];
    };
    const Callback<const double*> collect(add);
    Meat meat(n_, workers_);
    const kernels::Tally tally = meat.add(
        {table_.rows(), Precision::extended, pack, block_size + 2, &collect, table_.source()});
    check_same_rows(solution_, target, tally, tally.fault ? not_a_number : rss);
    unit_rows = static_cast<size_t>(units);
    return meat.factor(lost ? 1 : unit(target));
  }

  std::vector<double> by_cluster(size_t target, const KeySlots& slots, size_t& clusters) const {
    // Each slot has the sums of the columns, that of the intercept, and whether it has a row.
    const size_t p = p_, width = p + 2;
    std::vector<double> sums(slots.size() * width);
    each_score(target, [&](size_t row, double factor, const double* x, size_t pitch) {
      double* sum = &sums[slots.of_row(row) * width];
      for (size_t j = 0; j < p; ++j) sum[j] += factor * x[j * pitch];
      sum[p] += factor;
      sum[p + 1] = 1;
    });
    clusters = 0;
    for (size_t slot = 0; slot < slots.size(); ++slot)
      clusters += sums[slot * width + p + 1] != 0 ? 1U : 0U;
    Meat meat(n_, workers_);
    add_sums(meat, sums.data(), slots.size(), width);
    return meat.factor(unit(target));
  }

  /// Two rows `lag` apart share lags + 1 - lag windows of lags + 1 rows: Bartlett's weight.
  std::vector<double> by_window(size_t target, size_t lags) const {
    const double nobs = solution_.record().nobs();
    if (real(lags) >= nobs) fail("lags is ", lags, " but must be less than the ", nobs, " rows");
    const size_t p = p_, width = p + 1,
                 lot_rows = std::min(std::max(lot_size / width, width), table_.rows() + lags);
    // The sum of the scores so far, and a ring of that sum as it was at the last lags + 1 rows.
    std::vector<double> running(width), ring((lags + 1) * width);
    const Buffer lot(lot_rows * width);
    Meat meat(n_, workers_);
    size_t waiting = 0, oldest = 0;
    const auto end_window = [&] {
      double *sum = lot.data() + waiting * width, *before = &ring[oldest * width];
      for (size_t j = 0; j < width; ++j) sum[j] = running[j] - std::exchange(before[j], running[j]);
      oldest = oldest == lags ? 0 : oldest + 1;
      if (++waiting == lot_rows) add_sums(meat, lot.data(), std::exchange(waiting, 0), width);
    };
    each_score(target, [&](size_t, double factor, const double* x, size_t pitch) {
      for (size_t j = 0; j < p; ++j) running[j] += factor * x[j * pitch];
      running[p] += factor;
      end_window();
    });
    for (size_t lag = 0; lag < lags; ++lag) end_window();
    if (waiting > 0) add_sums(meat, lot.data(), waiting, width);
    return meat.factor(unit(target) / std::sqrt(real(lags + 1)));
  }

 private:
  /// Multiplies the rows of q, and clears those that take no part.
  void scale(const RowBlock& block, const double* factors, double* q) const {
    const size_t rows = round_up(block.rows, cpu().lanes);
    const double* roots = block.roots();
    for (size_t j = 0; j < n_; ++j, q += cpu().pitch) {
      for (size_t i = 0; i < rows; ++i) {
        const double product = q[i] * factors[i];
        q[i] = roots[i] != 0 ? product : 0;
      }
    }
  }

  /// Calls `visit(row, factor, x, pitch)` for each row that is present, in order. Its score, before
  /// it is taken into the basis, is `factor` times the values x, which lie `pitch` apart.
  template <class Visit>
  void each_score(size_t target, Visit visit) const {
    const double inverse = 1 / unit(target);
    const auto visit_block = [&](const RowBlock& block, RowTotals& totals) {
      double* factors = block.spare(0);
      const double* roots = block.roots();
      block.residuals(solution_.record(), target, factors);
      totals.sums[0] += cpu().sum_squares(factors, roots, block.rows);
      double* x = shares_ ? block.spare(1) : block.column(0);
      shares_ ? shares_->write(block, x) : whiten_.centre(block);
      const size_t pitch = cpu().pitch;
      for (size_t i = 0; i < block.rows; ++i) {
        if (roots[i] != 0)
          visit(block.first + i, factors[i] * roots[i] * inverse * roots[i], x + i, pitch);
      }
    };
    Workers alone = workers_.alone();
    const RowTotals totals =
        each_block(table_, alone, {1 + RowShares::columns, 8 * real(n_), visit_block});
    check_same_rows(solution_, target, totals.tally, totals.sums[0]);
  }

  /// Residuals are measured in this unit, which keeps the scores within range.
  double unit(size_t target) const {
    const double rss = solution_.record().rss(target);
    return rss > 0 ? std::sqrt(rss) : 1;
  }

  /// Adds sums of scores, which are taken into the basis first. Each has `width` values: those of
  /// the columns, then the intercept's.
  void add_sums(Meat& meat, const double* sums, size_t rows, size_t width) const {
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
      } else {
        whiten_.apply(request.scratch + p * pitch, request.scratch, count, scores);
      }
    };
    meat.add({rows, Precision::extended, pack, (p + 1) * pitch});
  }

  const Solution& solution_;
  const Table& table_;
  Workers& workers_;
  Whitener whiten_;
  const RowShares* shares_;
  size_t n_, p_;  ///< Values in a score, and those of them that do not stand for the intercept.
};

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
  const Sandwich sandwich(solution, table, workers, &shares);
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
  const Sandwich sandwich(fit.solution(), table, workers);
  const KeySlots slots(covariance.clusters, workers);
  const double nobs = fit.nobs(), freedom = fit.df_resid() > 0 ? fit.df_resid() : not_a_number;
  const auto corrected_meat = [&](const Sandwich& source, size_t t) {
    std::vector<double> meat =
        kind == Covariance::cluster ? source.by_cluster(t, slots, result->clusters)
        : kind == Covariance::hac   ? source.by_window(t, covariance.lags)
                                    : source.by_row(t, kind, false, result->unit_leverage_rows);
    double correction = kind == Covariance::hc1 || is_nan(freedom) ? nobs / freedom : 1;
    if (kind == Covariance::cluster) {
      const double clusters = real(result->clusters);
      if (clusters < 2) fail("the cluster covariance needs at least 2 clusters, and there is 1");
      correction = clusters / (clusters - 1) * (nobs - 1) / freedom;
    }
    for (double& value : meat)
      value = fit.rss(t) == 0 ? 0 * correction : value * std::sqrt(correction);
    return meat;
  };
  for (size_t t = 0; kind != Covariance::classical && t < result->k; ++t)
    std::ranges::copy(corrected_meat(sandwich, t), std::back_inserter(result->meat));
  if (result->unit_leverage_rows > 0)
    result->undefined = sandwich.by_row(0, kind, true, result->unit_leverage_rows);

  const Basis basis(*result);
  for (size_t j = 0; j < result->params(); ++j) {
    workers.poll();
    const std::vector<double> row = basis.row(j);
    for (size_t t = 0; t < result->k; ++t) {
      result->record().std_errors(t)[j] =
          result->aliased(j) ? not_a_number : error_along(*result, t, row);
    }
  }
  for (size_t t = 0; kind != Covariance::classical && t < result->k; ++t)
    recover_errors(*result, t, table, workers, corrected_meat);
  return Fit(result);
}

}  // namespace gramfit
