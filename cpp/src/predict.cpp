// The methods of an estimate that take rows.
#include <algorithm>
#include <cmath>

#include "basis.hpp"
#include "gramfit/estimate.hpp"
#include "message.hpp"
#include "row_pass.hpp"

namespace gramfit {

using namespace detail;

namespace {

void write_combinations(const Solution& solution, const Matrix& X, const Matrix* y,
                        std::span<double> out, const Options& options) {
  const Table table = output_table(solution, X, y, out, options);
  const Record at = solution.record();
  const auto visit = [&](const RowBlock& block, RowTotals& totals) {
    for (size_t t = 0; t < solution.k; ++t) {
      block.combine(solution, &solution.values[at.values(t)], &solution.values[at.low(t)],
                    y ? block.column(solution.p + t) : nullptr, block.spare(0));
      block.write(block.spare(0), t, solution.k, out, totals);
    }
  };
  Workers workers(options);
  each_block(table, workers, {1, 8 * real(solution.params() * solution.k), visit});
}

/// q' M q for each row of the columns q.
void quadratic_forms(const Solution& solution, std::span<const double> matrix,
                     const RowBlock& block, const double* q, double* out) {
  const size_t n = solution.params(), pitch = cpu().pitch;
  const std::vector<size_t> lengths(n, n);
  double* product = block.spare(3 + n);
  cpu().transform(q, n, block.rows, matrix.data(), lengths.data(), n, product);
  std::fill_n(out, block.rows, 0.0);
  for (size_t j = 0; j < n; ++j) {
    for (size_t i = 0; i < block.rows; ++i) out[i] += q[j * pitch + i] * product[j * pitch + i];
  }
}

}  // namespace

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
    if (!s.undefined.empty()) quadratic_forms(s, s.undefined, block, q, lost);
    for (size_t t = 0; t < s.k; ++t) {
      if (!s.meat.empty()) quadratic_forms(s, meat_of(s, t), block, q, errors);
      for (size_t i = 0; i < block.rows; ++i) {
        const double variance = s.meat.empty() ? norms[i] * s.variance(t) : errors[i];
        const bool undefined = !s.undefined.empty() && lost[i] > undefined_share * norms[i];
        out[(block.first + i) * s.k + t] =
            undefined ? not_a_number : std::sqrt(std::max(variance, 0.0));
      }
    }
  };
  Workers workers(options);
  each_block(table, workers, {3 + 2 * s.params(), whiten.work_per_row() + 100 * real(s.k), visit});
}

}  // namespace gramfit
