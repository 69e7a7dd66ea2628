// Predictions, residuals and their errors.
#include <algorithm>
#include <cmath>
#include <utility>

#include "gramfit/coefficients.hpp"
#include "models/gaussian.hpp"
#include "passes/row_pass.hpp"
#include "solve/basis.hpp"
#include "solve/whitener.hpp"
#include "support/message.hpp"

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
  const auto coefficients = [&, record = solution.record()](size_t t) {
    return std::pair(record.params(t).data(), record.low_parts(t).data());
  };
  write_combinations(solution, output_table(solution, X, y, out, options), coefficients, out,
                     options);
}

/// |F' q|^2 for each row of the columns q.
void quadratic_forms(const Whitener& whiten, size_t n, std::span<const double> factor,
                     const RowBlock& block, const double* q, double* out) {
  const std::vector<size_t> lengths(n, n);
  double* product = block.spare(4 + n);
  cpu().transform(q, block.rows, {factor.data(), n, 1}, lengths.data(), n, product);
  whiten.squared_norms(product, block.rows, out);
}

/// Finds the rows that no mixture of the fitted rows can give: those that break a relation which
/// makes a column aliased. The data say nothing of their mean.
class Unseen {
 public:
  explicit Unseen(const Solution& solution) : solution_(solution) {
    for (size_t j = 0; j < solution.p; ++j) {
      if (!solution.aliased(j + solution.lead())) continue;
      relations_.resize(relations_.size() + solution.p);
      std::ranges::copy(solution.factor().column(j), &relations_[lengths_.size() * solution.p]);
      lengths_.push_back(j + 1);
      bounds_.push_back(solution.factor().alias_bound(j));
    }
  }

  /// Sets `out` to 1 for such rows of a centred block, and to 0 for the others. `norms` has their
  /// squared lengths in the orthonormal basis, and `space` a column for each aliased one.
  void operator()(const RowBlock& block, const double* norms, double* space, double* out) const {
    std::fill_n(out, block.rows, 0.0);
    cpu().transform(block.column(0), block.rows, {relations_.data(), 1, solution_.p},
                    lengths_.data(), lengths_.size(), space);
    // A mixture of that length has as much of the fitted rows' rounding, and a row has its own.
    const double own = std::sqrt(solution_.record().nobs() / solution_.weight());
    for (size_t c = 0; c < bounds_.size(); ++c, space += cpu().pitch) {
      for (size_t i = 0; i < block.rows; ++i) {
        if (std::abs(space[i]) > bounds_[c] * (std::sqrt(norms[i]) + own)) out[i] = 1;
      }
    }
  }

 private:
  const Solution& solution_;
  std::vector<double> relations_, bounds_;
  std::vector<size_t> lengths_;
};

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

void predict(const Matrix& X, const Coefficients& coefficients, std::span<double> out,
             const Options& options) {
  refuse_weights(options, "a prediction");
  const size_t n = 1 + coefficients.columns;
  const Shape shape{X.cols(), divide_up(coefficients.params.size(), n), true};
  require_size("a row of X", X.cols(), coefficients.columns);
  require_size("params", coefficients.params.size(), n * shape.k);
  require_size("low", coefficients.low.size(), n * shape.k);
  require_size("the output", out.size(), X.rows() * shape.k);
  for (size_t t = 0; t < shape.k; ++t)
    check_params({&coefficients.params[t * n], n}, shape.p, true);
  const auto of_target = [&](size_t t) {
    return std::pair(&coefficients.params[t * n], &coefficients.low[t * n]);
  };
  write_combinations(shape, Table(X, nullptr, options), of_target, out, options);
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
  const Unseen find_unseen(s);
  const auto visit = [&](const RowBlock& block, RowTotals& totals) {
    double *norms = block.spare(0), *errors = block.spare(1), *lost = block.spare(2),
           *unseen = block.spare(3), *q = block.spare(4);
    whiten(block, q);
    whiten.squared_norms(q, block.rows, norms);
    block.check(norms, totals);
    find_unseen(block, norms, block.spare(4 + s.params()), unseen);
    if (!s.undefined.empty()) quadratic_forms(whiten, s.params(), s.undefined, block, q, lost);
    for (size_t t = 0; t < s.k; ++t) {
      if (!s.meat.empty()) quadratic_forms(whiten, s.params(), s.meat_of(t), block, q, errors);
      const double least = square(least_error(s, t));
      for (size_t i = 0; i < block.rows; ++i) {
        const double variance = s.meat.empty() ? norms[i] * s.variance(t) : errors[i];
        const bool undefined =
            variance < least * norms[i] ||
            (!s.undefined.empty() && lost[i] > square(undefined_share) * norms[i]);
        out[(block.first + i) * s.k + t] = unseen[i] != 0 ? infinity
                                           : undefined    ? not_a_number
                                                          : std::sqrt(variance);
      }
    }
  };
  Workers workers(options);
  each_block(table, workers, {4 + 2 * s.params(), whiten.work_per_row() + 100 * real(s.k), visit});
}

}  // namespace gramfit
