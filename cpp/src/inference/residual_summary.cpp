#include "inference/residual_summary.hpp"

#include <cmath>

#include "models/reweighting.hpp"
#include "solve/statistics.hpp"
#include "values/solution.hpp"

namespace gramfit::detail {
namespace {

/// Squares of mean 1 that vary less than this are equal but for rounding.
constexpr double least_variance_of_squares = 1e-18;

void summarise_order(const double* e, std::span<const double> counts, Workers& workers,
                     ResidualSummary& out) {
  const auto [squares, products, changes] = sum_rows(workers, counts.size(), [&](size_t i) {
    if (counts[i] == 0) return std::array{0.0, 0.0, 0.0};
    size_t after = i;
    while (after > 0 && counts[after - 1] == 0) --after;
    if (after == 0) return std::array{square(e[i]), 0.0, 0.0};
    return std::array{square(e[i]), e[i] * e[after - 1], square(e[i] - e[after - 1])};
  });
  out.autocorrelation = products / squares;
  out.durbin_watson = changes / squares;
}

}  // namespace

Options Design::fit_options() const {
  Options own = options;
  own.weights = weights;
  own.counts = counts;
  return own;
}

void Design::write_residuals(const Fit& fit, const Matrix& y, double* out, Workers& workers) const {
  if (fit.factors() == 0) {
    return detail::write_residuals(fit.solution(), Table(X, &y, {.counts = counts}), counts.data(),
                                   out, workers);
  }
  const size_t k = y.cols();
  std::vector<double> by_rows(rows() * k);
  fit.residuals(X, y, by_rows,
                {.threads = options.threads, .poll = options.poll, .absorb = options.absorb});
  each_row(workers, rows(), [&](size_t i) {
    for (size_t t = 0; t < k; ++t) out[t * rows() + i] = counts[i] != 0 ? by_rows[i * k + t] : 0;
  });
}

Form form_of(const double* values, double unit, std::span<const double> counts, Workers& workers) {
  const double inverse = 1 / unit;
  const auto [nobs, total] = sum_rows(workers, counts.size(), [&](size_t i) {
    return std::array{counts[i], counts[i] * (values[i] * inverse)};
  });
  const auto [second, third, fourth] =
      sum_rows(workers, counts.size(), [&, mean = total / nobs](size_t i) {
        const double z = values[i] * inverse - mean, term = counts[i] * z * z;
        return std::array{term, term * z, term * z * z};
      });
  return {third / second / std::sqrt(second / nobs), fourth / second / (second / nobs) - 3};
}

std::vector<ResidualSummary> summarise(const Design& design, const Fit& fit,
                                       std::span<double> residuals, std::span<double> spare,
                                       Workers& workers) {
  const size_t rows = design.rows();
  const double nobs = fit.nobs();
  std::vector<ResidualSummary> out(fit.targets());
  for (size_t t = 0; t < out.size(); ++t) {
    double *e = &residuals[t * rows], *squares = &spare[t * rows];
    each_row(workers, rows, [&, inverse = 1 / fit.sigma(t)](size_t i) {
      e[i] *= std::sqrt(design.weights[i]) * inverse;
      squares[i] = square(e[i]);
    });
    out[t] = {form_of(e, 1, design.counts, workers)};
    out[t].jarque_bera = nobs * (square(out[t].skewness) / 6 + square(out[t].kurtosis) / 24);
    summarise_order(e, design.counts, workers, out[t]);
  }
  const Fit auxiliary = gramfit::fit(design.X, design.targets(spare),
                                     {.counts = design.counts,
                                      .threads = design.options.threads,
                                      .poll = design.options.poll,
                                      .absorb = design.options.absorb});
  const Solution& solution = auxiliary.solution();
  for (size_t t = 0; t < out.size(); ++t) {
    const double explained = explained_squares(solution.record(), t, solution.effects.get());
    const double variance = (explained + auxiliary.rss(t)) / nobs;
    out[t].variance_of_squares = variance;
    out[t].breusch_pagan = variance > least_variance_of_squares ? explained / variance : 0;
    out[t].breusch_pagan_df = auxiliary.df_model();
  }
  return out;
}

std::vector<double> log_response_aics(const Design& design, std::span<double> responses,
                                      Workers& workers) {
  std::vector<double> aics(responses.size() / design.rows());
  for (size_t t = 0; t < aics.size(); ++t) {
    double* y = &responses[t * design.rows()];
    const auto [negative] = sum_stretches(workers, design.rows(), [&](size_t i, size_t end) {
      while (i < end && (y[i] > 0 || design.counts[i] == 0)) ++i;
      return std::array{real(end - i)};
    });
    aics[t] = not_a_number;
    if (negative > 0) continue;
    // The density of y is that of log y, over y.
    const auto [jacobian] = sum_rows(workers, design.rows(), [&](size_t i) {
      y[i] = y[i] > 0 ? std::log(y[i]) : 0;
      return std::array{design.counts[i] * y[i]};
    });
    aics[t] = 2 * jacobian;
  }
  if (std::ranges::all_of(aics, is_nan)) return aics;
  const Fit logged = design.fit(design.targets(responses));
  for (size_t t = 0; t < aics.size(); ++t) aics[t] += logged.aic(t);
  return aics;
}

}  // namespace gramfit::detail
