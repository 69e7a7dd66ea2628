// Predictions, residuals and their errors.
#include <algorithm>
#include <cmath>

#include "effects/absorption.hpp"
#include "gramfit/coefficients.hpp"
#include "models/dual_posterior.hpp"
#include "models/gaussian.hpp"
#include "models/partwise.hpp"
#include "passes/combinations.hpp"
#include "passes/quick_pass.hpp"
#include "solve/basis.hpp"
#include "solve/whitener.hpp"
#include "support/message.hpp"

namespace gramfit {

using namespace detail;

namespace {

/// Writes the predictions of `model(target)`, or with y the residuals. A row with NaN is an error
/// unless `options` or `any_row` lets it pass.
template <class Model>
void write_combinations(const Shape& shape, const Matrix& X, const Matrix* y, Model model,
                        bool any_row, std::span<double> out, const Options& given,
                        const Effects* effects = nullptr) {
  Workers workers(given);
  const EffectsLookup lookup(effects, given.absorb, X.rows(), workers);
  const std::optional<Options> rest = effects ? std::optional(without_absorb(given)) : std::nullopt;
  const Options& options = rest ? *rest : given;
  refuse_weights(options, "a prediction");
  if (!effects && shape.k == 1 && X.cols() == shape.p && out.size() == X.rows() &&
      (!y || y->cols() == 1)) {
    const Column target = y ? y->column(0) : Column();
    if (quick_pass(X, y ? &target : nullptr, model(0), out.data(), workers)) return;
  }
  const Table table =
      any_row ? output_table(shape, X, y, out, options) : Table(X, y, options, Width::any);
  if (shape.k == 0) return;
  std::vector<kernels::Linear> models(shape.k);
  for (size_t t = 0; t < shape.k; ++t) models[t] = model(t);
  if (effects || table.has_sparse()) return write_partwise(table, models, lookup, out, workers);
  const Combinations combinations(models);
  const auto visit = [&](const RowBlock& block, RowTotals& totals) {
    combinations.each(block, 0, y != nullptr,
                      [&](size_t first, size_t count, const double* values) {
                        block.write(values, first, count, shape.k, out, totals);
                      });
  };
  each_block(table, workers, combinations.job(0, 0, visit));
}

/// The errors of a fit's results are held against its noise.
void write_combinations(const Solution& solution, const Matrix& X, const Matrix* y,
                        std::span<double> out, const Options& options) {
  const auto model = [&, record = solution.record()](size_t t) {
    kernels::Linear function = linear(record, t);
    // A robust fit's rss is that of its outliers.
    const double noise = std::sqrt(record.rss(t) / solution.weight());
    function.floor =
        is_finite(noise) && !std::holds_alternative<RobustModel>(solution.model) ? noise : 0;
    return function;
  };
  write_combinations(solution, X, y, model, true, out, options, solution.effects.get());
}

/// Parameters that come with no fit have only their own results to be held against.
kernels::Linear bare_model(const Shape& shape, const double* params, const double* low) {
  kernels::Linear function = linear(shape, params, low);
  function.floor = 0;
  return function;
}

/// |F' q|^2 for each row of the columns q.
void quadratic_forms(const Whitener& whiten, size_t n, std::span<const double> factor,
                     const RowBlock& block, const double* q, double* out) {
  const std::vector<size_t> lengths(n, n);
  double* product = block.spare(4 + n);
  cpu().transform(q, block.rows, {factor.data(), n, 1}, lengths.data(), n, product);
  whiten.squared_norms(product, block.rows, out);
}

/// With one absorbed factor: takes its level's means from each row, and writes 1 / its weight.
void centre_in_levels(const Solution& s, const EffectsLookup& lookup, const RowBlock& block,
                      double* inverse_weights) {
  const Effects& effects = *s.effects;
  for (size_t i = 0; i < block.rows; ++i) {
    const size_t level = lookup.level(0, block.first + i);
    const size_t at = level == EffectsLookup::unknown ? 0 : level * effects.step;
    const double *means = effects.means.data() + at, *low = effects.means_low.data();
    for (size_t j = 0; j < s.p; ++j)
      block.column(j)[i] = (block.column(j)[i] - means[j]) - (low ? low[at + j] : 0);
    inverse_weights[i] = 1 / means[s.p + s.k];
  }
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
  Shape shape{X.cols(), 0, options.intercept};
  require_params(shape);
  const size_t n = shape.params();
  shape.k = divide_up(params.size(), n);
  for (size_t t = 0; t < shape.k; ++t) {
    check_params(params.subspan(t * n, std::min(n, params.size() - t * n)), shape.p,
                 shape.intercept);
  }
  require_size("the output", out.size(), X.rows() * shape.k);
  const auto model = [&](size_t t) { return bare_model(shape, &params[t * n], nullptr); };
  write_combinations(shape, X, nullptr, model, false, out, options);
}

void predict(const Matrix& X, const Coefficients& coefficients, std::span<double> out,
             const Options& options) {
  const size_t n = 1 + coefficients.columns;
  const Shape shape{X.cols(), divide_up(coefficients.params.size(), n), true};
  require_size("a row of X", X.cols(), coefficients.columns);
  require_size("params", coefficients.params.size(), n * shape.k);
  require_size("low", coefficients.low.size(), n * shape.k);
  require_size("the output", out.size(), X.rows() * shape.k);
  for (size_t t = 0; t < shape.k; ++t)
    check_params({&coefficients.params[t * n], n}, shape.p, true);
  const auto of_target = [&](size_t t) {
    return bare_model(shape, &coefficients.params[t * n], &coefficients.low[t * n]);
  };
  write_combinations(shape, X, nullptr, of_target, false, out, options);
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
  const Table table = output_table(s, X, nullptr, out, without_absorb(options));
  Workers workers(options);
  const EffectsLookup lookup(s.effects.get(), options.absorb, table.rows(), workers);
  if (s.effects) Absorption::require_one_factor(s.effects->factors.size(), "an interval");
  if (s.effects && s.covariance != Covariance::classical) {
    fail(
        "an interval needs the errors of the absorbed effects, which a robust covariance does not "
        "have; fit with the classical one, or give the factor as a category");
  }
  if (!s.has_factor()) return dual_mean_errors(s, table, out, workers);
  const Whitener whiten(s);
  const Unseen find_unseen(s);
  const auto visit = [&](const RowBlock& block, RowTotals& totals) {
    double *norms = block.spare(0), *errors = block.spare(1), *lost = block.spare(2),
           *unseen = block.spare(3), *q = block.spare(4);
    if (s.effects) centre_in_levels(s, lookup, block, lost);
    whiten(block, q);
    whiten.squared_norms(q, block.rows, norms);
    for (size_t i = 0; s.effects && i < block.rows; ++i) norms[i] += lost[i];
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
    lookup.blank(block, s.k, out);
  };
  each_block(table, workers,
             {4 + 2 * s.params(), whiten.work_per_row() + work::function * real(s.k), visit});
}

}  // namespace gramfit
