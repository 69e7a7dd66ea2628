#include <algorithm>
#include <cmath>

#include "models/gaussian.hpp"
#include "passes/combinations.hpp"
#include "passes/quick_pass.hpp"

namespace gramfit {

using namespace detail;

namespace {

/// To one of the `targets` columns of a row-major array.
void write_terms(const RowBlock& block, const double* residuals, const Gaussian& noise,
                 bool weighted, double* out, size_t targets) {
  double* logs = block.spare(0);
  std::fill_n(logs, round_up(block.rows), weighted ? 1.0 : 0.0);
  if (weighted) {
    for (size_t i = 0; i < block.rows; ++i) logs[i] = block.roots()[i] != 0 ? block.weight(i) : 1;
    cpu().logarithms(logs, block.rows);
  }
  for (size_t i = 0; i < block.rows; ++i) {
    const double count = block.count(i), root = block.roots()[i];
    out[(block.first + i) * targets] =
        root != 0 ? noise.log_likelihood(count, count * logs[i], square(root * residuals[i]))
        : block.absent(i) ? 0
                          : not_a_number;
  }
}

/// A residual's error is held against sigma, unless weights give each row a deviation of its own.
kernels::Linear model_of(const Shape& shape, const double* params, Sigma sigma,
                         const Options& options) {
  kernels::Linear model = linear(shape, params, nullptr);
  model.floor = options.weights ? 0
                : sigma.is_log  ? std::exp(sigma.value)
                                : std::max(sigma.value, 0.0);
  return model;
}

}  // namespace

void log_likelihoods(const Matrix& X, const Matrix& y, std::span<const double> params,
                     std::span<const Sigma> sigmas, std::span<double> out, const Options& options,
                     std::span<double> pointwise) {
  Workers workers(options);
  if (y.cols() == 1 && sigmas.size() == 1 && out.size() == 1 && pointwise.empty() &&
      !options.weights && !options.counts && options.absorb.empty() &&
      params.size() == X.cols() + (options.intercept ? 1 : 0)) {
    const Column target = y.column(0);
    const kernels::Linear model =
        model_of({X.cols(), 1, options.intercept}, params.data(), sigmas[0], options);
    if (const std::optional squares = quick_pass(X, &target, model, nullptr, workers)) {
      out[0] = Gaussian(sigmas[0]).log_likelihood(real(X.rows()), 0, *squares);
      return;
    }
  }
  const Table table(X, &y, options, Width::any);
  const Shape shape{table.p(), table.k(), options.intercept};
  const size_t k = shape.k, n = params.size() / k;
  table.require_rows();
  require_size("params", params.size(), n * k);
  require_size("sigma", sigmas.size(), k);
  require_size("the output", out.size(), k);
  if (!pointwise.empty()) require_size("pointwise", pointwise.size(), table.rows() * k);
  for (size_t t = 0; t < k; ++t) check_params(params.subspan(t * n, n), shape.p, shape.intercept);

  std::vector<kernels::Linear> models(k);
  for (size_t t = 0; t < k; ++t) models[t] = model_of(shape, &params[t * n], sigmas[t], options);
  const Combinations combinations(models);
  // The first sum has all targets' squares, which shows any fault. One target needs no other.
  const auto visit = [&](const RowBlock& block, RowTotals& totals) {
    combinations.each(block, 1, true, [&](size_t first, size_t count, const double* residuals) {
      for (size_t t = first; t < first + count; ++t, residuals += cpu().pitch) {
        const double squares = cpu().sum_squares(residuals, block.roots(), block.rows);
        totals.sums[0] += squares;
        if (k > 1) totals.pairs[t].hi += squares;
        if (pointwise.empty()) continue;
        write_terms(block, residuals, Gaussian(sigmas[t]), options.weights.has_value(),
                    &pointwise[t], k);
      }
    });
  };
  RowJob job = combinations.job(1, pointwise.empty() ? 0 : work::function, visit);
  job.pairs = k > 1 ? k : 0;
  const RowTotals totals = each_block(table, workers, job);
  for (size_t t = 0; t < k; ++t) {
    out[t] = Gaussian(sigmas[t]).log_likelihood(totals.tally.nobs, totals.tally.log_weight,
                                                k > 1 ? totals.pairs[t].hi : totals.sums[0]);
  }
}

double log_likelihood(const Matrix& X, const Column& y, std::span<const double> params, Sigma sigma,
                      const Options& options, std::span<double> pointwise) {
  double value = 0;
  log_likelihoods(X, y, params, {&sigma, 1}, {&value, 1}, options, pointwise);
  return value;
}

}  // namespace gramfit
