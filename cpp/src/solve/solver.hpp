#pragma once

#include "kernels/dispatch.hpp"
#include "support/buffer.hpp"
#include "support/workers.hpp"

namespace gramfit::detail {

/// Solves moments, with workspace from `space`. `factor` may be null.
inline void solve(State state, kernels::Problem problem, Precision precision, Workers& workers,
                  Buffer& space, double* record, double* factor) {
  problem.parallel = workers.for_solver(state.p);
  double* memory = space.reserve(cpu().solve_space(state.p, state.k, precision, false));
  cpu().solve(state, problem, precision, memory, record, factor);
}

}  // namespace gramfit::detail
