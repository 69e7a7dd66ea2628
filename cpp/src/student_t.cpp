// With z = weight * (residual / scale)^2 and v degrees of freedom,
//
//   log L = n (g(v) - log scale) - (v + 1)/2 sum log(1 + z/v) + 1/2 sum log(weight).
//
// The fit alternates a least-squares step under the weights (v + 1) / (v + z), which never lowers
// the likelihood, with a safeguarded Newton step in log(scale) and log(v).
#include <algorithm>
#include <array>
#include <cmath>

#include "message.hpp"
#include "reweighting.hpp"

namespace gramfit {

using namespace detail;

namespace {

constexpr double least_df = 0.05, most_df = 1e6;

/// g(v) = log Gamma((v + 1)/2) - log Gamma(v/2) - log(v pi)/2, then v g'(v), then v^2 g''(v).
/// By its asymptotic series, as differences of log Gamma lose their digits when v is large.
std::array<double, 3> normaliser(double df) {
  double g = -log_two_pi / 2, first = 0, second = 0, v = df;
  while (v < 60) {
    g += std::log1p(2 / v) / 2 - std::log1p(1 / v);
    first += 0.5 / (v + 2) + 0.5 / v - 1 / (v + 1);
    second += 1 / square(v + 1) - 0.5 / square(v + 2) - 0.5 / square(v);
    v += 2;
  }
  double power = -1;
  for (const double coefficient : {-1.0 / 4, 1.0 / 24, -1.0 / 20, 17.0 / 112}) {
    const double term = coefficient * std::pow(v, power);
    g += term;
    first += power * term / v;
    second += power * (power - 1) * term / (v * v);
    power -= 2;
  }
  return {g, df * first, df * df * second};
}

/// The likelihood of fixed residuals and its derivatives in s = log(scale) and v = log(df).
struct Surface {
  double scale, df;
  double value = 0, s = 0, v = 0, ss = 0, sv = 0, vv = 0;

  Surface(const RowValues& rows, double nobs, double at_scale, double at_df)
      : scale(at_scale), df(at_df) {
    constexpr size_t stretch = 256;
    std::array<double, stretch> ratios{}, logs{};
    const double inverse = 1 / (scale * std::sqrt(df));
    double sum_log = 0, sum_share = 0, sum_curve = 0;
    for (size_t first = 0; first < rows.counts.size(); first += stretch) {
      const size_t count = std::min(stretch, rows.counts.size() - first);
      for (size_t i = 0; i < count; ++i) {
        ratios[i] = rows.weights[first + i] * square(rows.residuals[first + i] * inverse);
        logs[i] = 1 + ratios[i];
      }
      cpu().logarithms(logs.data(), count);
      double part_log = 0, part_share = 0, part_curve = 0;
      for (size_t i = 0; i < count; ++i) {
        const double t = ratios[i], rest = 1 / (1 + t), repeats = rows.counts[first + i];
        part_log += repeats * (logs[i] + (t - ((1 + t) - 1)) * rest);
        part_share += repeats * t * rest;
        part_curve += repeats * t * rest * rest;
      }
      sum_log += part_log;
      sum_share += part_share;
      sum_curve += part_curve;
    }
    const auto [g, first, second] = normaliser(df);
    value = nobs * (g - std::log(scale)) - (df + 1) / 2 * sum_log;
    s = (df + 1) * sum_share - nobs;
    v = nobs * first + ((df + 1) * sum_share - df * sum_log) / 2;
    ss = -2 * (df + 1) * sum_curve;
    sv = df * sum_share - (df + 1) * sum_curve;
    vv = nobs * (first + second) + df * sum_share - (df * sum_log + (df + 1) * sum_curve) / 2;
  }
};

/// One step uphill in the scale, and in the degrees of freedom if they are free.
Surface improve(const RowValues& rows, double nobs, const Surface& here, bool free_df) {
  double dv = 0;
  if (free_df && std::abs(here.s / here.ss) < 0.25) {
    const double slope = here.v - here.sv * here.s / here.ss,
                 curve = here.vv - square(here.sv) / here.ss;
    dv = curve < 0 ? std::clamp(-slope / curve, -1.0, 1.5) : std::copysign(1.0, slope);
    dv = std::log(std::clamp(here.df * std::exp(dv), least_df, most_df) / here.df);
  }
  double ds = std::clamp(-(here.s + here.sv * dv) / here.ss, -1.0, 1.0);
  for (int halving = 0; halving < 20; ++halving, ds /= 2, dv /= 2) {
    const double df = dv == 0 ? here.df : std::min(here.df * std::exp(dv), most_df);
    const Surface next(rows, nobs, here.scale * std::exp(ds), df);
    if (next.value >= here.value - 1e-13 * (nobs + std::abs(here.value))) return next;
  }
  return here;
}

}  // namespace

RobustFit fit_student_t(const Matrix& X, const Column& y, std::optional<double> df,
                        const Options& options) {
  if (df && !(*df > 0 && *df <= 1e100)) fail("df is ", *df, "; it must be positive and finite");
  Reweighting problem(X, y, options);
  const Solution& start = problem.start();
  const double nobs = start.values[Record::nobs], rss = start.values[start.record().rss(0)];
  const double estimated = df ? 1 : 2;
  if (rss == 0) return problem.finish({0, df.value_or(most_df), infinity, estimated, 0});

  RowValues& rows = problem.values();
  std::vector<double> weights(problem.rows()), unwanted;
  const double first_scale = std::sqrt(rss / nobs);
  const double least_scale = 1e-15 * std::min(first_scale, problem.spread());
  Surface here(rows, nobs, first_scale, df.value_or(8));
  for (int iteration = 0; iteration < 2000 && here.scale > least_scale; ++iteration) {
    const Surface next = improve(rows, nobs, here, !df);
    const double inverse = 1 / next.scale;
    for (size_t i = 0; i < weights.size(); ++i) {
      const double z = rows.weights[i] * square(rows.residuals[i] * inverse);
      weights[i] = rows.counts[i] * rows.weights[i] * (next.df + 1) / (next.df + z);
    }
    // The step's length in standard errors, squared.
    const double length = problem.regress(rows.residuals, weights, unwanted) * square(inverse);
    problem.advance(1);
    problem.refresh();
    const double drift =
        std::abs(std::log(next.scale / here.scale)) + std::abs(1 / next.df - 1 / here.df);
    here = Surface(rows, nobs, next.scale, next.df);
    if (length > 1e-15 * std::max(1.0, nobs / 1e4) || drift > 1e-9) continue;
    if (!df && here.df <= least_df * (1 + 1e-9)) break;
    return problem.finish({here.scale, here.df, here.value + start.values[Record::log_weight] / 2,
                           estimated, square(here.scale) * (here.df + 3) / (here.df + 1)});
  }
  throw ConvergenceError(message("the Student t fit did not converge (scale ", here.scale, ", df ",
                                 here.df,
                                 "). If many rows lie exactly on one plane the likelihood has no "
                                 "maximum; give a larger df, or use fit_laplace"));
}

}  // namespace gramfit
