// The shares of parameter j are u = X c, where X'WX c is 1 in place j and 0 elsewhere. So c is the
// fit of a target that has those products with the columns.
#include "inference/row_shares.hpp"

#include <algorithm>

#include "solve/basis.hpp"
#include "solve/solver.hpp"
#include "solve/stages.hpp"
#include "values/double_double.hpp"

namespace gramfit::detail {
namespace {

/// An error is lost only if some of the residuals behind it are within this factor of the least.
constexpr double near_least = 10;

}  // namespace

bool RowShares::needed(const Solution& solution, size_t target, const Table& table,
                       Workers& workers) {
  const double lost = near_least * detail::least_error(solution, target);
  const auto visit = [&](const RowBlock& block, RowTotals& totals) {
    double* residuals = block.spare(0);
    block.residuals(solution.record(), target, residuals);
    const double *y = block.column(solution.p + target), *roots = block.roots();
    for (size_t i = 0; i < block.rows; ++i) {
      const double size = std::abs(residuals[i]);
      const bool has_digits = roots[i] != 0 && y[i] != 0 && size > weak_margin * std::abs(y[i]);
      totals.sums[0] += has_digits && size * std::sqrt(block.weight(i)) < lost ? 1 : 0;
    }
  };
  return each_block(table, workers, {1, work::compensated_term * real(solution.params()), visit})
             .sums[0] > 0;
}

RowShares::RowShares(Solution& solution, size_t target, const Table& table, Workers& workers)
    : solution_(solution),
      target_(target),
      table_(table),
      workers_(workers),
      accumulator_(solution.p, solution.k),
      usable_(accumulator_.try_extended(table, workers)),
      record_(solution) {
  if (!usable_ || solution.extended()) return;
  solve_moments();
  for (size_t j = 0; j < solution.params(); ++j)
    solution.record().param(target, j).set(record_.param(target, j).value());
}

void RowShares::solve_moments() {
  workers_.poll();
  solve(accumulator_.sums(), {.intercept = solution_.intercept, .rounding = table_.rounding()},
        Precision::extended, workers_, space_, record_);
}

void RowShares::choose(size_t param, double length) {
  const MomentsView sums = accumulator_.sums();
  const size_t y = sums.p + target_, lead = solution_.lead();
  const DoubleDouble unit{1 / length}, total = param < lead ? unit : DoubleDouble{};
  sums.mean(y).set(total / sums.weight().value());
  for (size_t j = 0; j < sums.p; ++j) {
    const DoubleDouble product = lead + j == param ? unit : DoubleDouble{};
    sums.product(j, y).set(product - sums.mean(j).value() * total);
  }
  solve_moments();
}

void RowShares::write(const RowBlock& block, double* out) const {
  const size_t lead = solution_.lead();
  const double *high = record_.params(target_).data(), *low = record_.low_parts(target_).data();
  std::fill_n(out, columns * cpu().pitch, 0.0);
  cpu().subtract(block.column(0), block.remainders(0), round_up(block.rows, cpu().lanes),
                 {solution_.p, lead ? high[0] : 0, lead ? low[0] : 0, high + lead, low + lead},
                 out);
}

double RowShares::least_error() const {
  const ConstRecordView fitted = solution_.record();
  Stages model(solution_, table_.rounding(), target_);
  model.add(fitted, accumulator_.sums(), 0);
  const auto visit = [&](const RowBlock& block, RowTotals& totals) {
    model.subtract(block);
    double* noise = block.spare(Stages::columns);
    write(block, noise);
    for (size_t i = 0; i < block.rows; ++i) {
      const double own = block.spare(Stages::own_rounding)[i] +
                         least_margin * std::abs(block.spare(Stages::high)[i]);
      noise[i] *= own * std::sqrt(block.weight(i));
    }
    totals.sums[0] += cpu().sum_squares(noise, block.roots(), block.rows);
  };
  const RowJob job{Stages::columns + columns, 2 * model.work_per_row(), visit};
  const double own = std::sqrt(each_block(table_, workers_, job).sums[0]);
  // A long sum of scores rounds once for each. The shares and the parameters have the rounding of
  // the moments, which grows with the square of the condition.
  const double size = fitted.rss(target_) + fitted.explained(target_) +
                      solution_.weight() * square(solution_.mean(solution_.p + target_).hi);
  return own * (1 + 0x1p-53 / least_margin * fitted.nobs()) +
         square(least_margin * fitted.condition()) * std::sqrt(size);
}

}  // namespace gramfit::detail
