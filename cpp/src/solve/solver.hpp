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
  problem.parallel = workers.for_solver(sums.p);
  double* memory = space.reserve(cpu().solve_space(sums.p, sums.k, precision, false));
  cpu().solve(sums.layout(), problem, precision, memory, record.data(), factor.data());
}

}  // namespace gramfit::detail
