#pragma once

#include "kernels/dispatch.hpp"
#include "support/buffer.hpp"
#include "support/workers.hpp"
#include "values/factor_view.hpp"
#include "values/record_view.hpp"

namespace gramfit::detail {

/// Solves moments in the given precision, with workspace from `space`.
inline void solve(ConstMomentsView sums, kernels::Problem problem, Precision precision,
                  Workers& workers, Buffer& space, RecordView record, FactorView factor = {}) {
  problem.parallel = workers.for_solver(sums.width());
  double* memory = space.reserve(cpu().solve_space(sums.p, sums.k, precision, false));
  cpu().solve(sums.layout(), problem, precision, memory, record.data(), factor.data());
}

/// Readies the first `count` columns for a square root that must hold all of a singular matrix.
/// Each diagonal element grows by a tiny share, so that no residual is under twice the
/// `least_margin` at which the factorisation drops a column, and with it what the column alone
/// knows.
inline void add_cushion(MomentsView sums, size_t count) {
  const double share = 4 * least_margin * least_margin * static_cast<double>(count);
  for (size_t j = 0; j < count; ++j) sums.squares(j).lo += share * sums.squared_norm(j, false);
}

/// out = B B' v: the inverse of the kept columns' cross products, times v. Returns v' out.
inline double times_inverse(ConstFactorView factor, const double* v, double* out) {
  double squares = 0;
  std::fill_n(out, factor.columns(), 0.0);
  for (size_t j = 0; j < factor.columns(); ++j) {
    if (factor.aliased(j)) continue;
    const double *column = factor.column(j).data(), along = cpu().dot(column, v, j + 1);
    cpu().add_multiple(column, along, j + 1, out);
    squares += along * along;
  }
  return squares;
}

}  // namespace gramfit::detail
