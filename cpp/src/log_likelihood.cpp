#include <algorithm>

#include "gaussian.hpp"
#include "row_pass.hpp"

namespace gramfit {

using namespace detail;

namespace {

void write_terms(const RowBlock& block, const double* residuals, const Gaussian& noise,
                 bool weighted, std::span<double> out) {
  double* logs = block.spare(1);
  std::fill_n(logs, kernels::round_up(block.rows), weighted ? 1.0 : 0.0);
  if (weighted) {
    for (size_t i = 0; i < block.rows; ++i) logs[i] = block.roots()[i] != 0 ? block.weight(i) : 1;
    cpu().logarithms(logs, block.rows);
  }
  for (size_t i = 0; i < block.rows; ++i) {
    const double count = block.count(i), root = block.roots()[i];
    out[block.first + i] =
        root != 0 ? noise.log_likelihood(count, count * logs[i], square(root * residuals[i]))
        : block.absent(i) ? 0
                          : not_a_number;
  }
}

}  // namespace

double log_likelihood(const Matrix& X, const Column& y, std::span<const double> params, Sigma sigma,
                      const Options& options, std::span<double> pointwise) {
  const Table table(X, y, options);
  const Shape shape{table.p(), 1, options.intercept};
  table.require_rows();
  check_params(params, shape.p, shape.intercept);
  if (!pointwise.empty()) require_size("pointwise", pointwise.size(), table.rows());
  const Gaussian noise(sigma);

  const auto visit = [&](const RowBlock& block, RowTotals& totals) {
    double* residuals = block.spare(0);
    block.combine(shape, params.data(), nullptr, 0, residuals);
    totals.sums[0] += cpu().sum_squares(residuals, block.roots(), block.rows);
    if (!pointwise.empty())
      write_terms(block, residuals, noise, options.weights.has_value(), pointwise);
  };
  Workers workers(options);
  const RowTotals totals =
      each_block(table, workers, {2, pointwise.empty() ? 0.0 : 100.0, visit, true});
  return noise.log_likelihood(totals.tally.nobs, totals.tally.log_weight, totals.sums[0]);
}

}  // namespace gramfit
