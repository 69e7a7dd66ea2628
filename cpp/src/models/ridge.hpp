// The penalty alpha |slopes|^2, for the fits that take one.
#pragma once

#include <optional>

#include "kernels/dispatch.hpp"
#include "models/spectrum.hpp"
#include "support/message.hpp"
#include "values/solution.hpp"

namespace gramfit::detail {

inline void check_alpha(std::optional<double> alpha) {
  if (alpha && !(*alpha >= 0 && *alpha <= square_limit)) {
    fail("alpha is ", *alpha, "; it must be from 0 to ", square_limit);
  }
}

/// A penalty determines every slope, so the rounding of the input then aliases no column.
inline kernels::Problem ridge_problem(const double* rounding, bool intercept, double alpha) {
  return {.intercept = intercept, .rounding = rounding, .centred_rule = alpha > 0, .ridge = alpha};
}

/// With fewer columns, a solve in double-double costs next to nothing.
inline constexpr size_t least_plain_columns = 64;

/// Solves in plain precision, and returns whether that keeps the promise.
bool solve_plainly(ConstMomentsView sums, const kernels::Problem& problem, double inflation,
                   Workers& workers, Buffer& space, Solution& s);

inline const PriorModel& prior_of(const Solution& s) { return std::get<PriorModel>(s.model); }

/// All but the targets' part, from the factor of C + alpha or of its dual.
PriorModel prior_from(ConstFactorView factor, double alpha);
/// alpha |slopes|^2.
double penalty(const Solution& s, size_t target);
/// The sigma^2 at which the evidence is greatest.
double posterior_variance(const Solution& s, size_t target);
/// Nothing if the solve is too coarse to judge the evidence by.
std::optional<RidgeTerms> ridge_terms(const Solution& s, std::span<const size_t> targets);

}  // namespace gramfit::detail
