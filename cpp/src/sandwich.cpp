// Sandwich covariances. In the orthonormal basis the bread is the identity, so the covariance is
// the meat alone: the cross products of the scores w r q, taken row by row (HC), summed within
// clusters, or summed over moving windows (HAC). The moments kernel forms them.
//
// Variances may differ so widely between directions that the meat, rounded, would lose the small
// ones. So it is summed in extended precision, and what is kept is its Cholesky factor.
#include <algorithm>
#include <cmath>

#include "basis.hpp"
#include "gram.hpp"
#include "gramfit/inference.hpp"
#include "grouping.hpp"
#include "leverage.hpp"
#include "message.hpp"
#include "row_pass.hpp"

namespace gramfit {

using namespace detail;

namespace {

class Sandwich {
 public:
  Sandwich(const Solution& solution, const Table& table, Workers& workers)
      : solution_(solution),
        table_(table),
        workers_(workers),
        whiten_(solution),
        n_(solution.params()) {}

  /// With `lost`, the directions of the rows of leverage 1 in place of the scores.
  std::vector<double> by_row(size_t target, Covariance kind, bool lost, size_t& unit_rows) const {
    const double tolerance = unit_leverage_tolerance(solution_);
    const double inverse = 1 / unit(target);
    const bool adjusted = kind == Covariance::hc2 || kind == Covariance::hc3;
    const size_t block_size = RowBlock::size(table_, 2);
    // After its block, each thread keeps the rss and the number of rows of leverage 1.
    const auto pack = [&](const PackRequest& request) {
      const RowBlock block(request.reader, request.scratch, request.first, request.block.rows,
                           request.tally);
      double *factors = block.spare(0), *slack = block.spare(1),
             *q = request.block.values + cpu().pitch;
      const double* roots = block.roots();
      block.residuals(solution_, target, factors);
      request.scratch[block_size] += cpu().sum_squares(factors, roots, block.rows);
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
      scale(block, factors, q);
    };
    double rss = 0, units = 0;
    const auto add = [&](const double* scratch) {
      rss += scratch[block_size];
      units += scratch[block_size + 1];
    };
    const Callback<const double*> collect(add);
    kernels::Tally tally;
    std::vector<double> meat = factor_of(
        {table_.rows(), Precision::extended, pack, block_size + 2, &collect, table_.source()},
        lost ? 1 : unit(target), tally);
    check_same_rows(solution_, target, tally, tally.fault ? not_a_number : rss);
    unit_rows = static_cast<size_t>(units);
    return meat;
  }

  std::vector<double> by_cluster(size_t target, const KeySlots& slots, size_t& clusters) const {
    // Each slot has the sums of the columns, that of the intercept, and whether it has a row.
    const size_t p = solution_.p, width = p + 2;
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
    return factor_of(slots.size(), unit(target),
                     [&](size_t i, size_t j) { return sums[i * width + j]; });
  }

  /// Two rows `lag` apart share lags + 1 - lag windows of lags + 1 rows: Bartlett's weight.
  std::vector<double> by_window(size_t target, size_t lags) const {
    const size_t p = solution_.p, width = p + 1;
    const Buffer memory((table_.rows() + 1) * width);
    double* running = memory.data();  // Row i is the sum of the first i scores.
    std::fill_n(running, width, 0.0);
    size_t rows = 0;
    each_score(target, [&](size_t, double factor, const double* x, size_t pitch) {
      double* sum = running + rows++ * width;
      for (size_t j = 0; j < p; ++j) sum[width + j] = sum[j] + factor * x[j * pitch];
      sum[width + p] = sum[p] + factor;
    });
    if (lags >= rows) fail("lags is ", lags, " but must be less than the ", rows, " rows");
    const double weight = 1 / std::sqrt(real(lags + 1));
    return factor_of(rows + lags, unit(target), [&](size_t i, size_t j) {
      return weight * (running[std::min(i + 1, rows) * width + j] -
                       running[(std::max(i, lags) - lags) * width + j]);
    });
  }

 private:
  /// Multiplies the rows of q, and clears those that take no part.
  void scale(const RowBlock& block, const double* factors, double* q) const {
    const size_t rows = kernels::round_up(block.rows, cpu().lanes);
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
      block.residuals(solution_, target, factors);
      totals.sums[0] += cpu().sum_squares(factors, roots, block.rows);
      whiten_.centre(block);
      const size_t pitch = cpu().pitch;
      const double* x = block.column(0);
      for (size_t i = 0; i < block.rows; ++i) {
        if (roots[i] != 0)
          visit(block.first + i, factors[i] * roots[i] * inverse * roots[i], x + i, pitch);
      }
    };
    Workers alone = workers_.alone();
    const RowTotals totals = each_block(table_, alone, {1, 8 * real(n_), visit_block});
    check_same_rows(solution_, target, totals.tally, totals.sums[0]);
  }

  /// Residuals are measured in this unit, which keeps the scores within range.
  double unit(size_t target) const {
    const double rss = solution_.values[solution_.record().rss(target)];
    return rss > 0 ? std::sqrt(rss) : 1;
  }

  /// The factor, times `size`, of the cross products of what a job packs from column 1 on.
  std::vector<double> factor_of(GramJob job, double size, kernels::Tally& tally) const {
    const auto pack = [this, original = job.pack](const PackRequest& request) {
      original(request);
      // With no weight in column 0, the products are not centred.
      std::fill_n(request.block.values, kernels::round_up(request.block.rows), 0.0);
      cpu().measure(request.block, n_);
    };
    const std::vector<double> zeros(n_);
    job.pack = pack;
    job.shift = zeros.data();
    State state{nullptr, n_, 0};
    const Buffer memory(state.size()), space(cpu().solve_space(n_, 0, Precision::extended, false));
    state.data = memory.data();
    tally = Gram(n_, 0).run(job, workers_, state);
    for (size_t j = 0; !tally.fault && j < n_; ++j) {
      if (!is_finite(state.data[state.diagonal(j)]))
        fail("the scores leave the range of float64; rescale X and y");
    }
    std::vector<double> factor(n_ * n_);
    cpu().square_root(
        state,
        {.rounding = zeros.data(), .centred_rule = true, .parallel = workers_.for_solver(n_)},
        space.data(), factor.data());
    for (double& value : factor) value *= size;
    return factor;
  }

  /// Of sums of scores, which are taken into the basis first. `element(i, p)` is the intercept's.
  template <class Element>
  std::vector<double> factor_of(size_t rows, double size, Element element) const {
    const size_t p = solution_.p, pitch = cpu().pitch;
    const auto pack = [&](const PackRequest& request) {
      const size_t count = request.block.rows;
      for (size_t j = 0; j <= p; ++j) {
        double* column = request.scratch + j * pitch;
        for (size_t i = 0; i < count; ++i) column[i] = element(request.first + i, j);
        std::fill(column + count, column + kernels::round_up(count), 0.0);
      }
      whiten_.apply(request.scratch + p * pitch, request.scratch, count,
                    request.block.values + pitch);
    };
    kernels::Tally unused;
    return factor_of({rows, Precision::extended, pack, (p + 1) * pitch}, size, unused);
  }

  const Solution& solution_;
  const Table& table_;
  Workers& workers_;
  Whitener whiten_;
  size_t n_;
};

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

  Workers workers(options);
  const Sandwich sandwich(fit.solution(), table, workers);
  const KeySlots slots(covariance.clusters, workers);
  const double nobs = fit.nobs(), freedom = fit.df_resid() > 0 ? fit.df_resid() : not_a_number;
  for (size_t t = 0; kind != Covariance::classical && t < result->k; ++t) {
    const std::vector<double> meat =
        kind == Covariance::cluster ? sandwich.by_cluster(t, slots, result->clusters)
        : kind == Covariance::hac   ? sandwich.by_window(t, covariance.lags)
                                    : sandwich.by_row(t, kind, false, result->unit_leverage_rows);
    double correction = kind == Covariance::hc1 || is_nan(freedom) ? nobs / freedom : 1;
    if (kind == Covariance::cluster) {
      const double clusters = real(result->clusters);
      if (clusters < 2) fail("the cluster covariance needs at least 2 clusters, and there is 1");
      correction = clusters / (clusters - 1) * (nobs - 1) / freedom;
    }
    for (const double value : meat)
      result->meat.push_back(fit.rss(t) == 0 ? 0 * correction : value * std::sqrt(correction));
  }
  if (result->unit_leverage_rows > 0)
    result->undefined = sandwich.by_row(0, kind, true, result->unit_leverage_rows);

  const Basis basis(*result);
  for (size_t j = 0; j < result->params(); ++j) {
    workers.poll();
    const std::vector<double> row = basis.row(j);
    for (size_t t = 0; t < result->k; ++t) {
      result->values[result->record().errors(t) + j] =
          result->aliased(j) ? not_a_number : error_along(*result, t, row);
    }
  }
  return Fit(result);
}

}  // namespace gramfit
