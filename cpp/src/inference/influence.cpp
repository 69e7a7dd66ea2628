// With h the leverage and e = sqrt(weight) * residual, leaving a row out changes the residual to
// r / (1 - h) and takes e^2 / (1 - h) from the residual sum of squares.
#include <algorithm>
#include <cmath>

#include "gramfit/inference.hpp"
#include "inference/fitted_rows.hpp"
#include "inference/leverage.hpp"
#include "passes/row_pass.hpp"
#include "solve/same_rows.hpp"
#include "solve/whitener.hpp"

namespace gramfit {

using namespace detail;

Influence influence(const Fit& fit, const Matrix& X, const Matrix& y, const Options& options,
                    size_t target) {
  const Solution& solution = fit.solution();
  const double rss = fit.rss(target), freedom = fit.df_resid(), rank = real(fit.rank());
  const double variance = rss > 0 && freedom > 0 ? rss / freedom : not_a_number;
  const double tolerance = unit_leverage_tolerance(solution);
  Absorption::require_one_factor(fit.factors(), "influence");
  Workers workers(options);
  const FittedRows rows(fit, X, y, options, workers);
  const Table& table = rows.table();
  Influence out;
  for (auto* values : {&out.leverage, &out.standardized, &out.studentized, &out.cooks_distance,
                       &out.loo_residuals}) {
    values->assign(table.rows(), not_a_number);
  }

  const Whitener whiten(solution);
  const auto visit = [&](const RowBlock& block, RowTotals& totals) {
    double *residuals = block.spare(0), *norms = block.spare(1), *q = block.spare(2);
    block.residuals(solution.record(), target, residuals);
    totals.sums[0] += cpu().sum_squares(residuals, block.roots(), block.rows);
    whiten(block, q);
    whiten.squared_norms(q, block.rows, norms);
    for (size_t i = 0, row = block.first; i < block.rows; ++i, ++row) {
      if (block.absent(i)) {
        out.leverage[row] = out.cooks_distance[row] = 0;
        if (rows.own_leverage(row) < infinity) out.loo_residuals[row] = residuals[i];
      }
      if (block.roots()[i] == 0) continue;
      const double leverage = block.weight(i) * (norms[i] + rows.own_leverage(row)),
                   slack = 1 - leverage;
      out.leverage[row] = leverage;
      if (slack <= tolerance) {
        out.leverage[row] = slack >= -tolerance ? 1 : leverage;
        totals.sums[2] += 1;
        continue;
      }
      const double loo = residuals[i] / slack,
                   share = block.weight(i) * residuals[i] * loo / variance;
      out.loo_residuals[row] = loo;
      out.standardized[row] = std::copysign(std::sqrt(share), loo);
      if (freedom > 1) {
        out.studentized[row] =
            out.standardized[row] * std::sqrt((freedom - 1) / std::max(freedom - share, 0.0));
      }
      out.cooks_distance[row] = share * leverage / (slack * rank);
      totals.sums[1] += square(block.roots()[i] * loo);
    }
  };
  constexpr size_t measures = 3;  // Those that take a division or a root.
  const RowTotals totals = each_block(
      table, workers,
      {2 + solution.params(), whiten.work_per_row() + real(measures) * work::function, visit});
  check_same_rows(solution, target, totals.tally, totals.sums[0]);
  out.unit_leverage_rows = static_cast<size_t>(totals.sums[2]);
  out.loo_error = out.unit_leverage_rows > 0 ? not_a_number : totals.sums[1] / solution.weight();
  return out;
}

}  // namespace gramfit
