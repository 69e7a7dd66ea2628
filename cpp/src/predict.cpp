// Predictions, residuals and their errors.
#include <algorithm>
#include <cmath>
#include <utility>

#include "basis.hpp"
#include "gaussian.hpp"
#include "gramfit/estimate.hpp"
#include "message.hpp"
#include "row_pass.hpp"

namespace gramfit {

using namespace detail;

namespace {

/// `coefficients(target)` gives the parameters and their low parts.
template <class Coefficients>
void write_combinations(const Shape& shape, const Table& table, Coefficients coefficients,
                        std::span<double> out, const Options& options) {
  const auto visit = [&](const RowBlock& block, RowTotals& totals) {
    for (size_t t = 0; t < shape.k; ++t) {
      const auto [params, low] = coefficients(t);
      block.combine(shape, params, low, table.k() > 0 ? std::optional(t) : std::nullopt,
                    block.spare(0));
      block.write(block.spare(0), t, shape.k, out, totals);
    }
  };
  Workers workers(options);
  each_block(table, workers, {1, 8 * real(shape.params() * shape.k), visit, true});
}

void write_combinations(const Solution& solution, const Matrix& X, const Matrix* y,
                        std::span<double> out, const Options& options) {
  const auto coefficients = [&, at = solution.record()](size_t t) {
    return std::pair(&solution.values[at.values(t)], &solution.values[at.low(t)]);
  };
  write_combinations(solution, output_table(solution, X, y, out, options), coefficients, out,
                     options);
}

/// |F' q|^2 for each row of the columns q.
void quadratic_forms(const Whitener& whiten, size_t n, std::span<const double> factor,
                     const RowBlock& block, const double* q, double* out) {
  const std::vector<size_t> lengths(n, n);
  double* product = block.spare(3 + n);
  cpu().transform(q, block.rows, {factor.data(), n, 1}, lengths.data(), n, product);
  whiten.squared_norms(product, block.rows, out);
}

}  // namespace

void predict(const Matrix& X, std::span<const double> params, std::span<double> out,
             const Options& options) {
  refuse_weights(options, "a prediction");
  Shape shape{X.cols(), 0, options.intercept};
  require_params(shape);
  const size_t n = shape.params();
  shape.k = divide_up(params.size(), n);
  for (size_t t = 0; t < shape.k; ++t) {
    check_params(params.subspan(t * n, std::min(n, params.size() - t * n)), shape.p,
                 shape.intercept);
  }
  require_size("the output", out.size(), X.rows() * shape.k);
  const auto coefficients = [&](size_t t) { return std::pair(&params[t * n], nullptr); };
  write_combinations(shape, Table(X, nullptr, options), coefficients, out, options);
}

void Estimate::predict(const Matrix& X, std::span<double> out, const Options& options) const {
  write_combinations(solution(), X, nullptr, out, options);
}

void Estimate::residuals(const Matrix& X, const Matrix& y, std::span<double> out,
                         const Options& options) const {
  write_combinations(solution(), X, &y, out, options);
}

std::vector<double> Estimate::predict(const Matrix& X) const {
  std::vector<double> out(X.rows() * targets());
  predict(X, out);
  return out;
}

std::vector<double> Estimate::residuals(const Matrix& X, const Matrix& y) const {
  std::vector<double> out(X.rows() * targets());
  residuals(X, y, out);
  return out;
}

void Estimate::mean_errors(const Matrix& X, std::span<double> out, const Options& options) const {
  const Solution& s = solution();
  const Table table = output_table(s, X, nullptr, out, options);
  const Whitener whiten(s);
  const auto visit = [&](const RowBlock& block, RowTotals& totals) {
    double *norms = block.spare(0), *errors = block.spare(1), *lost = block.spare(2),
           *q = block.spare(3);
    whiten(block, q);
    whiten.squared_norms(q, block.rows, norms);
    block.check(norms, totals);
    if (!s.undefined.empty()) quadratic_forms(whiten, s.params(), s.undefined, block, q, lost);
    for (size_t t = 0; t < s.k; ++t) {
      if (!s.meat.empty()) quadratic_forms(whiten, s.params(), meat_of(s, t), block, q, errors);
      for (size_t i = 0; i < block.rows; ++i) {
        const double variance = s.meat.empty() ? norms[i] * s.variance(t) : errors[i];
        const bool undefined = !s.undefined.empty() && lost[i] > square(undefined_share) * norms[i];
        out[(block.first + i) * s.k + t] = undefined ? not_a_number : std::sqrt(variance);
      }
    }
  };
  Workers workers(options);
  each_block(table, workers, {3 + 2 * s.params(), whiten.work_per_row() + 100 * real(s.k), visit});
}

}  // namespace gramfit
