// The posterior of a fit with fewer rows than columns. It keeps the centred rows in place of a
// factor, which would be larger.
#pragma once

#include <optional>

#include "input/table.hpp"
#include "support/workers.hpp"
#include "values/solution.hpp"

namespace gramfit::detail {

/// Null if the penalty drowns in rounding, or if the columns' own moments would keep more digits.
std::shared_ptr<Solution> dual_posterior(const Table& table, bool intercept,
                                         std::optional<double> alpha, Workers& workers);

/// For such a solution: the errors of the mean at each row of a table, row-major.
void dual_mean_errors(const Solution& solution, const Table& table, std::span<double> out,
                      Workers& workers);
/// Its covariance, if the noise has that variance.
std::vector<double> dual_covariance(const Solution& solution, double variance, Workers& workers);

}  // namespace gramfit::detail
