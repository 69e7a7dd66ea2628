// Everything beyond the plain fit, each against another way to the same number.
#include <algorithm>
#include <array>
#include <numeric>

#include "check.hpp"

using namespace gramfit;
using std::size_t;

TEST(sandwiches_agree_where_they_must) {
  const Sample s(9001, 5);
  const Options options{.weights = s.weights, .threads = 3};
  const Fit plain = fit(s.X(), s.y, options);
  std::vector<std::int64_t> own(s.n);
  std::iota(own.begin(), own.end(), -5);
  const auto under = [&](const CovarianceOptions& kind) {
    return with_covariance(plain, s.X(), s.y, kind, options);
  };
  CHECK(close(under({Covariance::hac}).std_errors(), under({Covariance::hc0}).std_errors()));
  CHECK(close(under({Covariance::cluster, own}).cov(), under({Covariance::hc1}).cov()));
  const Fit hc3 = under({});
  CHECK(close(hc3.std_errors(), under({Covariance::hc2}).std_errors(), 1e-2));
  std::vector<double> errors(1);
  hc3.mean_errors(row_major(std::array<double, 5>{}.data(), 1, 5), errors);
  CHECK(close(errors[0], hc3.std_errors()[0]));
  const std::vector<double> leverage = influence(plain, s.X(), s.y, options).leverage;
  CHECK(close(std::accumulate(leverage.begin(), leverage.end(), 0.0), 6));
}

TEST(a_wald_test_is_the_comparison_of_two_fits) {
  const Sample s(200, 2);
  const Moments sums = moments(s.X(), s.y);
  const Comparison both = compare(sums.select(std::array<size_t, 1>{1}).fit(), sums.fit());
  CHECK(close(both.f.statistic,
              test(sums.fit(), std::array{0.0, 1.0, 0.0}, std::array{0.0}).statistic));
}

TEST(the_prior_and_the_robust_fits) {
  const std::array x{0.0, 1.0, 2.0, 3.0}, y{1002.0, 1002.0, 1004.0, 1008.0};
  CHECK(close(fit_map(x, y, 5).params(), std::array{1002.5, 1.0}));
  CHECK(close(fit_laplace(x, y).scale(), 1));
  const Sample s(3000, 3);
  const MapFit best = fit_map(s.X(), s.y);
  CHECK(best.log_evidence() > fit_map(s.X(), s.y, 2 * best.alpha()).log_evidence());
  const Fit gaussian = fit(s.X(), s.y);
  CHECK(close(fit_student_t(s.X(), s.y).params(), gaussian.params(), 1e-3));
  CHECK(
      close(noise_statistics(gaussian, s.X(), s.y).kurtosis, -1.2, 0.1));  // The noise is uniform.
}

TEST(the_noise_check_knows_what_the_design_forces) {
  // Ten pairs, each with its own mean, and one row alone.
  constexpr size_t n = 21, p = 10;
  const Sample s(n, 1);
  std::vector<double> dummies(n * p);
  for (size_t i = 0; i + 1 < n; ++i) dummies[i * p + i / 2] = 1;
  const Matrix X = row_major(dummies.data(), n, p);
  const NoiseStatistics found = noise_statistics(fit(X, s.y), X, s.y);
  CHECK(found.nobs == 20 && !is_number(found.residuals[20]));
  CHECK(close(found.breusch_pagan, 20) && found.variance_p_value == 1);
  CHECK(close(found.expected_autocorrelation, -0.5, 0.1));
  CHECK(fit_student_t(X, s.y).df() > 11.0 / 10);
}

TEST(noise_models_have_the_same_bits_on_any_number_of_threads) {
  const Sample s(40'000, 2);
  // A few rows outweigh the others, so the p-values come from draws.
  std::vector<double> counts(s.n, 1);
  std::fill_n(counts.begin(), 100, 1000);
  const auto results = [&](unsigned threads) {
    const Options options{.counts = counts, .threads = threads};
    const NoiseStatistics found = noise_statistics(fit(s.X(), s.y, options), s.X(), s.y, options);
    return std::array{found.kurtosis, found.variance_p_value, found.expected_autocorrelation,
                      fit_student_t(s.X(), s.y, 4, options).scale(),
                      fit_laplace(s.X(), s.y, options).intercept()};
  };
  CHECK(results(1) == results(3));
}

TEST(groups_stacks_and_windows_are_single_fits) {
  for (const size_t p : {1, 4, 11}) {
    const Sample s(6000, p, 1'000'000);
    const auto rows = [&](size_t first, size_t count) {
      return fit(s.X(first, count), Column(&s.y[first], count));
    };
    std::vector<std::int64_t> keys;
    for (size_t i = 0; i < s.n; ++i) keys.push_back(-1000 * static_cast<std::int64_t>(i / 30));
    const Options options{.threads = 3};
    const Fits groups = Fits::from_bytes(fit_groups(s.X(), s.y, keys, options).to_bytes());
    CHECK(groups.size() == 200 && close(groups.params(0), rows(5970, 30).params()));
    CHECK(close(groups.cov(199), rows(0, 30).cov()));
    const Stack stack{200, static_cast<std::ptrdiff_t>(240 * p), 240};
    CHECK(close(fit_many(s.X(0, 30), Column(s.y.data(), 30), stack, options).params(199),
                groups.params(0)));
    for (const size_t length : {20, 257, 1031}) {
      const Fits windows = fit_rolling(s.X(), s.y, {.length = length}, options);
      CHECK(close(windows.params(5999), rows(6000 - length, length).params()));
      CHECK(!is_number(windows.statistic(Statistic::sigma)[length - 2]));
    }
    const Fits expanding = fit_rolling(s.X(), s.y, {.groups = keys, .keep_cov = true}, options);
    CHECK(close(expanding.cov(29), groups.cov(199)));
    CHECK(close(fit_rolling(s.X(), s.y, {}, options).params(5999), rows(0, 6000).params()));
  }
}
