#include <algorithm>
#include <cmath>

#include "message.hpp"
#include "reweighting.hpp"
#include "row_pass.hpp"

namespace gramfit {

using namespace detail;

namespace {

struct Form {
  double skewness, kurtosis;
};

Form form_of(const std::vector<double>& values, const std::vector<double>& counts, double nobs) {
  double mean = 0, largest = 0, second = 0, third = 0, fourth = 0;
  for (size_t i = 0; i < values.size(); ++i) {
    mean += counts[i] * values[i] / nobs;
    largest = std::max(largest, std::abs(values[i]));
  }
  for (size_t i = 0; i < values.size(); ++i) {
    const double z = (values[i] - mean) / largest, term = counts[i] * z * z / nobs;
    second += term;
    third += term * z;
    fourth += term * z * z;
  }
  return {third / (second * std::sqrt(second)), fourth / square(second) - 3};
}

void check_serial(const std::vector<double>& residuals, const std::vector<double>& counts,
                  NoiseStatistics& out) {
  double previous = not_a_number, squares = 0, products = 0, changes = 0;
  for (size_t i = 0; i < residuals.size(); ++i) {
    if (counts[i] == 0) continue;
    const double e = residuals[i];
    squares += e * e;
    if (!is_nan(previous)) {
      products += e * previous;
      changes += square(e - previous);
    }
    previous = e;
  }
  out.autocorrelation = products / squares;
  out.durbin_watson = changes / squares;
}

void check_variance(const Matrix& X, std::vector<double> squares, double sigma,
                    const Options& options, NoiseStatistics& out) {
  for (double& value : squares) value = square(value / sigma);
  const Fit auxiliary = fit(X, squares, options);
  const double explained = auxiliary.solution().values[auxiliary.solution().record().explained(0)];
  const double by_chance = auxiliary.df_model() * square(auxiliary.residual_std());
  out.breusch_pagan = auxiliary.nobs() * auxiliary.r2();
  out.breusch_pagan_df = auxiliary.df_model();
  out.variance_spread = std::sqrt(std::max(explained - by_chance, 0.0) / auxiliary.nobs());
}

void check_response(const Matrix& X, std::vector<double> y, const std::vector<double>& counts,
                    const Options& options, NoiseStatistics& out) {
  double least = infinity, most = -infinity;
  for (size_t i = 0; i < y.size(); ++i) {
    if (counts[i] == 0) continue;
    least = std::min(least, y[i]);
    most = std::max(most, y[i]);
  }
  out.binary = least < most;
  for (size_t i = 0; i < y.size(); ++i)
    out.binary &= counts[i] == 0 || y[i] == least || y[i] == most;
  out.log_response_aic = not_a_number;
  if (least <= 0) return;
  // The density of y is that of log y, over y.
  double jacobian = 0;
  for (size_t i = 0; i < y.size(); ++i) {
    if (counts[i] == 0) continue;
    y[i] = std::log(y[i]);
    jacobian += counts[i] * y[i];
  }
  out.log_response_aic = fit(X, y, options).aic() + 2 * jacobian;
}

}  // namespace

NoiseStatistics noise_statistics(const Fit& fit, const Matrix& X, const Column& y,
                                 const Options& options) {
  if (fit.targets() != 1)
    fail("the noise is checked for one target at a time; fit that target alone");
  if (fit.rss() == 0) fail("the fit is exact, so there is no noise to check");
  Table table(X, y, options);
  if (fit.dropped() > 0) table.drop_missing();
  check_widths(fit.solution(), table);
  Workers workers(options);
  RowValues rows = row_values(fit.solution(), table, workers);
  const std::vector<double>& response = rows.response;

  NoiseStatistics out;
  out.fitted.resize(table.rows());
  for (size_t i = 0; i < table.rows(); ++i) {
    out.fitted[i] = rows.counts[i] != 0 ? response[i] - rows.residuals[i] : not_a_number;
    rows.residuals[i] *= std::sqrt(rows.weights[i]);
  }
  const Form form = form_of(rows.residuals, rows.counts, fit.nobs());
  out.skewness = form.skewness;
  out.kurtosis = form.kurtosis;
  out.jarque_bera = fit.nobs() * (square(form.skewness) / 6 + square(form.kurtosis) / 24);
  out.response_skewness = form_of(response, rows.counts, fit.nobs()).skewness;
  check_serial(rows.residuals, rows.counts, out);

  Options present{.counts = rows.counts, .threads = options.threads, .poll = options.poll};
  check_variance(X, rows.residuals, fit.sigma(), present, out);
  present.weights = rows.weights;
  present.intercept = fit.has_intercept();
  check_response(X, response, rows.counts, present, out);

  out.residuals = std::move(rows.residuals);
  for (size_t i = 0; i < table.rows(); ++i) {
    if (rows.counts[i] == 0) out.residuals[i] = not_a_number;
  }
  return out;
}

}  // namespace gramfit
