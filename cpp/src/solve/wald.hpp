#pragma once

#include <span>

#include "support/workers.hpp"
#include "values/solution.hpp"

namespace gramfit::detail {

/// An aliased column brings a direction back if it has more than this share of its length there.
inline constexpr double least_return = 1e-9;

struct Wald {
  double statistic;  ///< F: chi-squared over the restrictions.
  size_t restrictions;
};

/// Tests R params = r. A restriction that follows from the earlier ones is not counted.
Wald wald_test(const Solution& solution, size_t target, std::span<const double> R,
               std::span<const double> r, const Workers& workers);

/// As `test_term`.
Wald term_test(const Solution& solution, size_t target, std::span<const size_t> columns,
               std::span<const size_t> containing, const Workers& workers);

/// Tests that the model is a constant, or 0 if it has no intercept or constant column.
double overall_wald_statistic(const Solution& solution, size_t target, const Workers& workers);

}  // namespace gramfit::detail
