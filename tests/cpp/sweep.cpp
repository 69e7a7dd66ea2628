// The calls that Python does not reach, at every width, against the normal equations.
// tests/test_cpp.py fails if a public function is called neither here nor by the bindings.
#include <algorithm>
#include <numeric>
#include <utility>

#include "check.hpp"

using namespace gramfit;
using std::size_t;

namespace {

/// Row-major X and Y of whole numbers, with whole weights and counts, so their sums are exact.
struct Problem {
  Problem(size_t columns, size_t targets)
      : p(columns), k(targets), sample(2 * p + 29 + k, p + k), n(sample.n) {
    for (size_t i = 0; i < n; ++i) {
      weights.push_back(static_cast<double>(1 + i % 3));
      counts.push_back(static_cast<double>((i + 1) % 5));
    }
  }

  Matrix part(size_t first_row, size_t rows, size_t first_column, size_t columns) const {
    return strided(&sample.row(first_row)[first_column], rows, columns,
                   static_cast<std::ptrdiff_t>(p + k), 1);
  }
  Matrix X() const { return part(0, n, 0, p); }
  Matrix Y() const { return part(0, n, p, k); }

  /// The weighted products of the columns of [1 X Y].
  std::vector<double> products() const {
    const size_t m = 1 + p + k;
    std::vector<double> sums(m * m), row(m, 1);
    double *sum = sums.data(), *value = row.data();
    for (size_t i = 0; i < n; ++i) {
      std::ranges::copy(sample.row(i), value + 1);
      for (size_t a = 0; a < m; ++a) {
        const double factor = weights[i] * counts[i] * value[a];
        for (size_t b = 0; b < m; ++b) sum[a * m + b] += factor * value[b];
      }
    }
    return sums;
  }

  size_t p, k;
  Sample sample;
  size_t n;
  std::vector<double> weights, counts;
};

/// Gauss-Jordan elimination leaves the inverse, the parameters and the residual sums in one matrix.
struct Expected {
  Expected(const Problem& problem, bool has_intercept, double alpha = 0)
      : first(has_intercept ? 0 : 1),
        end(1 + problem.p),
        m(end + problem.k),
        a(problem.products()) {
    nobs = std::reduce(problem.counts.begin(), problem.counts.end());
    for (size_t j = 1; j < end; ++j) a[j * m + j] += alpha;
    for (size_t j = first; j < end; ++j) {
      double* pivot_row = &a[j * m];
      const double pivot = std::exchange(pivot_row[j], 1);
      for (size_t c = 0; c < m; ++c) pivot_row[c] /= pivot;
      for (size_t r = 0; r < m; ++r) {
        if (r == j) continue;
        double* row = &a[r * m];
        const double factor = std::exchange(row[j], 0);
        for (size_t c = 0; c < m; ++c) row[c] -= factor * pivot_row[c];
      }
    }
  }

  double at(size_t row, size_t column) const { return a[row * m + column]; }
  double rss(size_t t) const { return at(end + t, end + t); }
  std::vector<double> params(size_t t) const {
    std::vector<double> values;
    for (size_t j = first; j < end; ++j) values.push_back(at(j, end + t));
    return values;
  }

  void check_params(const Estimate& estimate) const {
    CHECK(estimate.targets() == m - end);
    for (size_t t = 0; t < m - end; ++t) {
      const std::vector<double> values = params(t);
      CHECK(close(estimate.params(t), values));
      CHECK(close(estimate.coef(t), std::span(values).subspan(1 - first)));
      CHECK(close(estimate.intercept(t), first == 0 ? values[0] : 0, 1e-9));
    }
  }

  /// `scale` multiplies every count.
  void check(const Fit& fit, double scale = 1) const {
    check_params(fit);
    CHECK(close(fit.nobs(), scale * nobs));
    for (size_t t = 0; t < m - end; ++t) {
      CHECK(close(fit.rss(t), scale * rss(t)));
      const double variance = rss(t) / (scale * nobs - static_cast<double>(end - first));
      for (size_t j = first; j < end; ++j)
        CHECK(close(fit.std_errors(t)[j - first], std::sqrt(variance * at(j, j))));
    }
  }

  size_t first, end, m;
  std::vector<double> a;
  double nobs = 0;
};

Moments by_row(const Problem& s) {
  Moments sums(s.p, s.k);
  for (size_t i = 0; i < s.n; ++i) {
    const auto x = s.sample.row(i).first(s.p), y = s.sample.row(i).last(s.k);
    if (s.k == 1) {
      sums.add(x, y[0], s.weights[i], s.counts[i]);
    } else {
      sums.add(x, y, s.weights[i], s.counts[i]);
    }
  }
  return sums;
}

void add_block(Moments& sums, const Problem& s, size_t first, size_t rows) {
  sums.add_rows(
      s.part(first, rows, 0, s.p), s.part(first, rows, s.p, s.k),
      {.weights = Column(&s.weights[first], rows), .counts = Column(&s.counts[first], rows)});
}

void check_running_totals(const Problem& s, const Expected& expected, bool intercept) {
  Moments sums = by_row(s), rest(s.p, s.k);
  Fit result;
  sums.fit_into(result, intercept);
  expected.check(result);

  sums.decay(0.75);
  sums.fit_into(result, intercept);
  expected.check(result, 0.75);

  sums.reset();
  add_block(sums, s, 0, 7);
  add_block(rest, s, 7, s.n - 7);
  expected.check((sums + rest).fit({.intercept = intercept}));
  sums += rest;
  expected.check(sums.fit({.intercept = intercept}));
}

void check_sums(const Problem& s, const Moments& sums) {
  const std::vector<double> products = s.products();
  const std::vector<double> centred = sums.cross_products();
  const size_t width = s.p + s.k, m = 1 + width;
  CHECK(sums.weight() == products[0] && centred.size() == s.p * width);
  for (size_t b = 0; b < width; ++b) {
    const double mean = products[1 + b] / products[0];
    CHECK(close(sums.means()[b], mean));
    for (size_t a = 0; a < s.p; ++a) {
      const double value = products[(1 + a) * m + 1 + b] - products[1 + a] * mean;
      CHECK(close(centred[a * width + b], value, 1e-8));
    }
  }
}

void check_rows(const Problem& s, const Expected& expected, const Fit& fit) {
  const std::vector<double> predictions = fit.predict(s.X()),
                            residuals = fit.residuals(s.X(), s.Y());
  CHECK(predictions.size() == s.n * s.k && residuals.size() == s.n * s.k);
  for (size_t t = 0; t < s.k; ++t) {
    const std::vector<double> params = expected.params(t);
    for (size_t i = 0; i < s.n; ++i) {
      const auto row = s.sample.row(i);
      const double value = std::inner_product(params.end() - static_cast<std::ptrdiff_t>(s.p),
                                              params.end(), row.begin(), fit.intercept(t));
      CHECK(std::abs(predictions[i * s.k + t] - value) < 1e-8);
      CHECK(std::abs(residuals[i * s.k + t] - (row[s.p + t] - value)) < 1e-8);
    }
  }
}

/// The same values as sparse columns, and with the first as a category of one level times it.
void check_sparse(const Problem& s, const Expected& expected, const Options& options) {
  std::vector<std::int32_t> rows, columns, starts{0}, zeros(s.n);
  std::vector<double> values;
  for (size_t j = 0; j < s.p; ++j) {
    for (size_t i = 0; i < s.n; ++i) {
      rows.push_back(static_cast<std::int32_t>(i));
      columns.push_back(static_cast<std::int32_t>(j));
      values.push_back(s.sample.row(i)[j]);
    }
    starts.push_back(static_cast<std::int32_t>(values.size()));
  }
  const Sparse whole = Sparse::by_columns(s.n, starts, rows, values),
               first = Sparse::dummies(zeros, 1, 0, std::span(values).first(s.n)),
               triplets = Sparse::triplets(s.n, s.p, rows, columns, values);
  std::vector<Column> list(triplets.columns().begin(), triplets.columns().end());
  list[0] = first.columns()[0];
  expected.check(fit(whole, s.Y(), options));
  expected.check(fit(gramfit::columns(list), s.Y(), options));
}

void check_calls(const Problem& s, bool intercept) {
  const Expected expected(s, intercept);
  const Options options{.weights = s.weights, .counts = s.counts, .intercept = intercept};
  check_running_totals(s, expected, intercept);
  const auto [result, sums] = fit_with_moments(s.X(), s.Y(), options);
  expected.check(result);
  check_sums(s, sums);
  check_rows(s, expected, result);
  // These are the slowest, and their own logic does not depend on the targets.
  if (s.k == 1 && s.p < 100) {
    check_sparse(s, expected, options);
    CHECK(close(with_covariance(result, s.X(), s.Y(), {}, options).std_errors(),
                fit_with_covariance(s.X(), s.Y(), {}, options).std_errors()));
  }
  Expected(s, intercept, 1e5).check_params(fit_map(s.X(), s.Y(), 1e5, options));
  const Fits fits = fit_groups(s.X(), s.Y(), std::vector<std::int64_t>(s.n), options);
  CHECK(close(fits.statistic(Statistic::rss, s.k - 1)[0], expected.rss(s.k - 1)));
}

void check_shape(size_t p, size_t k, bool intercept) {
  try {
    check_calls(Problem(p, k), intercept);
  } catch (const std::exception& error) {
    throw std::logic_error(std::to_string(p) + " columns, " + std::to_string(k) + " targets, " +
                           (intercept ? "an" : "no") + " intercept: " + error.what());
  }
}

}  // namespace

TEST(every_narrow_shape_agrees_with_the_normal_equations) {
  for (size_t p = 1; p <= 40; ++p) {
    for (size_t k = 1; k <= 9; ++k) check_shape(p, k, (p + k) % 2 == 0);
    check_shape(p, 1, p % 2 == 0);
  }
}

TEST(widths_round_the_block_edges_agree_with_the_normal_equations) {
  for (const size_t edge : {48, 64, 96, 128, 192}) {
    for (size_t p = edge - 2; p <= edge + 1; ++p)
      check_shape(p, p < edge ? 1 : 2 + p % 7, p != edge);
  }
  check_shape(230, 1, false);
  check_shape(401, 2, true);
}
