// With z = weight * (residual / scale)^2 and v degrees of freedom,
//
//   log L = n (g(v) - log scale) - (v + 1)/2 sum log(1 + z/v) + 1/2 sum log(weight).
//
// The fit alternates a least-squares step under the weights (v + 1) / (v + z), which never lowers
// the likelihood, with a safeguarded Newton step in log(scale) and log(v).
//
// If the fit passes through k of the n observations, the likelihood goes as scale^(v (n - k) - k)
// near scale 0, so it is unbounded for v < k / (n - k). Any `rank` rows can be passed through, and
// more if there are ties. A free v is kept above that bound.
#include <algorithm>
#include <array>
#include <cmath>
#include <functional>
#include <queue>
#include <utility>

#include "models/gaussian.hpp"
#include "models/reweighting.hpp"
#include "support/message.hpp"

namespace gramfit {

using namespace detail;

namespace {

/// A free df runs from wilder than any data to as good as Gaussian, and starts between the two.
constexpr double least_df = 0.05, most_df = 1e6, first_df = 8;
/// Past this the square of a given df would overflow. One within this share of the bound is at it.
constexpr double most_given_df = 1e100, bound_rounding = 1e-9;
/// In the logarithms: how far a parabola is trusted. The surface flattens as df rises.
constexpr double longest_step = 1, longest_rise = 1.5;
/// A free df stays this many times above the bound, towards which the best scale falls to 0. At
/// twice the bound, the scale and the standard errors can still be a tenth of the truth.
constexpr double clearance = 5;
/// If ties put more than this share of the other observations on the fit, they are not noise.
constexpr double most_tied = 0.75;
/// Reweighting falls short of Newton's step by (v + 1) / (v + 3) on average, so its step is
/// stretched. Any factor under 2 still climbs, but rows of high leverage then swing for longer.
constexpr double most_stretch = 1.5;
/// From here on, four terms of the asymptotic series are exact to float64.
constexpr double least_series_df = 60;
/// df moves only once log(scale) is this near its best, and steps are stretched only once both
/// drift by less than the second. Further off, the surface is far from a parabola.
constexpr double near_scale = 0.25, near_drift = 0.1;
/// A step may lower the likelihood by its rounding, and is otherwise halved, up to so many times.
constexpr double value_rounding = 1e-13;
constexpr int most_halvings = 20;
/// A scale under this share of the first is falling to 0. Slow climbs take some hundreds of steps.
constexpr double least_scale_share = 1e-15;
constexpr int most_iterations = 2000;
/// The fit has settled at a squared step of so many standard errors, or more in proportion past so
/// many rows, where rounding is larger, and at such a drift.
constexpr double settled_length = 1e-15, settled_rows = 1e4, settled_drift = 1e-9;

/// g(v) = log Gamma((v + 1)/2) - log Gamma(v/2) - log(v pi)/2, then v g'(v), then v^2 g''(v).
/// By its asymptotic series, as differences of log Gamma lose their digits when v is large.
std::array<double, 3> normaliser(double df) {
  double g = -log_two_pi / 2, first = 0, second = 0, v = df;
  while (v < least_series_df) {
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
  double scale, df, share;
  double value = 0, s = 0, v = 0, ss = 0, sv = 0, vv = 0;
  double missed = 0;  ///< As the scale falls to 0, the observations that the fit does not touch.

  /// With a `share` under 1, it is that of the first so much of each stretch of the rows.
  Surface(Reweighting& problem, double at_scale, double at_df, double at_share = 1)
      : scale(at_scale), df(at_df), share(at_share) {
    const RowValues& rows = problem.values();
    const auto sums = [&, inverse = 1 / (scale * std::sqrt(df))](size_t begin, size_t end) {
      std::array<double, 4> total{};
      cpu().student_sums(&rows.residuals[begin], &rows.weights[begin], &rows.counts[begin],
                         static_cast<size_t>(share * real(end - begin)), inverse, total.data());
      return total;
    };
    const auto [sum_log, sum_share, sum_curve, counted] =
        sum_stretches(problem.workers(), problem.rows(), sums);
    const double nobs = share < 1 ? counted : problem.nobs();
    missed = sum_share;
    const auto [g, first, second] = normaliser(df);
    value = nobs * (g - std::log(scale)) - (df + 1) / 2 * sum_log;
    s = (df + 1) * sum_share - nobs;
    v = nobs * first + ((df + 1) * sum_share - df * sum_log) / 2;
    ss = -2 * (df + 1) * sum_curve;
    sv = df * sum_share - (df + 1) * sum_curve;
    vv = nobs * (first + second) + df * sum_share - (df * sum_log + (df + 1) * sum_curve) / 2;
  }
};

/// Where df may lie. The ends are equal if it was given.
struct DfBounds {
  double least, most;
  double nearest(double df) const { return std::clamp(df, least, most); }
};

/// One step uphill in the scale, and in the degrees of freedom if they are free.
Surface improve(Reweighting& problem, const Surface& here, DfBounds range) {
  double dv = 0;
  if (range.least < range.most && std::abs(here.s / here.ss) < near_scale) {
    const double slope = here.v - here.sv * here.s / here.ss,
                 curve = here.vv - square(here.sv) / here.ss;
    dv = curve < 0 ? std::clamp(-slope / curve, -longest_step, longest_rise)
                   : std::copysign(longest_step, slope);
    dv = std::log(range.nearest(here.df * std::exp(dv)) / here.df);
  }
  double ds = std::clamp(-(here.s + here.sv * dv) / here.ss, -longest_step, longest_step);
  for (int halving = 0; halving < most_halvings; ++halving, ds /= 2, dv /= 2) {
    const Surface next(problem, here.scale * std::exp(ds), range.nearest(here.df * std::exp(dv)),
                       here.share);
    if (next.value >= here.value - value_rounding * (problem.nobs() + std::abs(here.value)))
      return next;
  }
  return here;
}

double drift_between(const Surface& a, const Surface& b) {
  return std::abs(std::log(a.scale / b.scale)) + std::abs(1 / a.df - 1 / b.df);
}

/// Where to start. With many rows, the scale and the df are first fitted to the residuals as they
/// are, on a sample and then on all. Those steps cost far less than ones that move the parameters.
Surface first_surface(Reweighting& problem, double sigma, DfBounds range) {
  // Such a sample finds the scale to 1%, and is worth it if it leaves most rows out. Newton settles
  // in a few steps, but for a df that is on its way to the Gaussian end.
  constexpr double sample_rows = 1 << 14, most_share = 0.25, settled = 1e-5;
  constexpr int most_steps = 10;
  const double share = sample_rows / real(problem.rows());
  Surface here(problem, sigma, range.nearest(first_df), share > most_share ? 1 : share);
  const auto settle = [&] {
    for (int step = 0; step < most_steps && here.ss < 0; ++step) {
      const Surface before = std::exchange(here, improve(problem, here, range));
      if (drift_between(before, here) < settled) break;
    }
  };
  if (share > most_share) return here;
  settle();
  here = Surface(problem, here.scale, here.df);
  settle();
  return here;
}

/// Climbs from `here`, and says whether that ended at a maximum.
bool climb(Reweighting& problem, Surface& here, DfBounds range) {
  const RowValues& rows = problem.values();
  const double nobs = problem.nobs(),
               least_scale = least_scale_share * std::min(here.scale, problem.spread());
  std::vector<double> weights, unwanted;
  grow(problem.workers(), {&weights}, problem.rows());
  for (int iteration = 0; iteration < most_iterations && here.scale > least_scale; ++iteration) {
    const Surface next = improve(problem, here, range);
    const double inverse = 1 / next.scale;
    each_row(problem.workers(), problem.rows(), [&, inverse, df = next.df](size_t i) {
      const double z = rows.weights[i] * square(rows.residuals[i] * inverse);
      weights[i] = rows.counts[i] * rows.weights[i] * (df + 1) / (df + z);
    });
    // The step's length in standard errors, squared.
    const double length = problem.regress(rows.residuals, weights, unwanted) * square(inverse);
    const double drift = drift_between(next, here);
    const bool near = drift < near_drift;
    problem.advance(near ? std::min((next.df + 3) / (next.df + 1), most_stretch) : 1);
    problem.refresh();
    here = Surface(problem, next.scale, next.df);
    if (length <= settled_length * std::max(1.0, nobs / settled_rows) && drift <= settled_drift)
      return true;
  }
  return false;
}

/// The observations that are left if the fit passes through the `rank` rows of largest count.
double fewest_missed(Reweighting& problem) {
  const double rank = problem.start().record().rank();
  const std::vector<double>& counts = problem.values().counts;
  std::priority_queue<double, std::vector<double>, std::greater<>> largest;
  if (!problem.table().source().counts) return std::max(problem.nobs() - rank, 0.0);
  double missed = 0;
  Workers alone = problem.workers().alone();
  each_row(alone, counts.size(), [&](size_t i) {
    if (real(largest.size()) < rank) return largest.push(counts[i]);
    if (largest.empty() || counts[i] <= largest.top()) {
      missed += counts[i];
      return;
    }
    missed += largest.top();
    largest.pop();
    largest.push(counts[i]);
  });
  return missed;
}

}  // namespace

RobustFit fit_student_t(const Matrix& X, const Column& y, std::optional<double> df,
                        const Options& options) {
  if (df && !(*df > 0 && *df <= most_given_df))
    fail("df is ", *df, "; it must be positive and finite");
  Reweighting problem(X, y, options);
  const Solution start = problem.start();
  const double nobs = problem.nobs(), rss = start.record().rss(0);
  const double estimated = df ? 1 : 2, untied = fewest_missed(problem);
  if (rss == 0 || untied == 0)
    return problem.finish({0, df.value_or(most_df), infinity, estimated}, 0);

  const double sigma = std::sqrt(rss / nobs);
  const double gaussian = Gaussian(Sigma{sigma}).log_likelihood(nobs, 0, rss);
  double bound = nobs / untied - 1;
  if (df && *df <= bound * (1 + bound_rounding)) {
    throw ConvergenceError(message(
        "the Student t fit cannot converge: with ", start.record().rank(), " parameters for ", nobs,
        " observations the likelihood has no maximum unless df exceeds ", bound,
        "; give a df several times that, or leave df to be estimated"));
  }
  while (true) {
    const double least = df.value_or(std::max(least_df, clearance * bound));
    const DfBounds range{least, df.value_or(std::max(most_df, least))};
    Surface here = first_surface(problem, sigma, range);
    bool reached = climb(problem, here, range);
    if (reached && !df && here.value < gaussian && here.df < range.most / 2) {
      problem.restart(start);  // That was a lesser peak than the one at the Gaussian end.
      here = Surface(problem, sigma, range.most);
      reached = climb(problem, here, range);
    }
    if (reached) {
      return problem.finish(
          {here.scale, here.df, here.value + start.record().log_weight() / 2, estimated},
          square(here.scale) * (here.df + 3) / (here.df + 1));
    }
    bound = std::max(least, nobs / here.missed - 1);
    if (df || !(here.missed >= (1 - most_tied) * untied) || least >= most_df) {
      throw ConvergenceError(message(
          "the Student t fit did not converge (scale ", here.scale, ", df ", here.df,
          "). If many rows lie exactly on one plane the likelihood has no maximum; give a larger "
          "df, or use fit_laplace"));
    }
    problem.restart(start);
  }
}

}  // namespace gramfit
