// Sparse columns, absorbed effects and several clusterings, each against the dense dummies.
#include <algorithm>
#include <array>

#include "check.hpp"

using namespace gramfit;
using std::size_t;

namespace {

/// Two factors that cut across each other, the first sorted.
struct Panel : Sample {
  Panel(size_t rows, size_t columns, size_t levels) : Sample(rows, columns) {
    for (size_t i = 0; i < n; ++i) {
      first.push_back(static_cast<std::int64_t>(i * levels / n));
      second.push_back(static_cast<std::int64_t>(weights[i]) % 5);
      y[i] += static_cast<double>(first[i] * first[i] % 997 + 300 * second[i]);
    }
  }
  std::vector<std::int64_t> first, second;
};

std::vector<std::int32_t> narrowed(const std::vector<std::int64_t>& keys) {
  return {keys.begin(), keys.end()};
}

}  // namespace

TEST(each_sparse_form_gives_the_dense_fit) {
  constexpr size_t n = 600, p = 60;
  const Sample s(n, 3);
  std::vector<std::int32_t> rows, columns, starts{0};
  std::vector<double> dense(n * p);
  for (size_t e = 0; e < 3 * n; ++e) {  // In no order within a row, and some repeated.
    rows.push_back(static_cast<std::int32_t>(e / 3));
    columns.push_back(static_cast<std::int32_t>((e * e + e / 7) % p));
    dense[e / 3 * p + static_cast<size_t>(columns[e])] += s.x[e];
    if (e % 3 == 2) starts.push_back(static_cast<std::int32_t>(e + 1));
  }
  const Options options{.weights = s.weights, .threads = 3};
  const Fit expected = fit(row_major(dense.data(), n, p), s.y, options);
  for (const Sparse& X :
       {Sparse::by_rows(p, starts, columns, s.x), Sparse::triplets(n, p, rows, columns, s.x)}) {
    const Fit found = fit(X, s.y, options);
    CHECK(close(found.params(), expected.params()) && close(found.rss(), expected.rss()));
    CHECK(close(found.predict(X), expected.predict(row_major(dense.data(), n, p))));
  }
  // The same arrays, read by columns, are the transpose.
  const std::vector<double> ones(n + 1, 1);
  std::vector<double> sums(p), expected_sums(p);
  predict(Sparse::by_columns(p, starts, columns, s.x), ones, sums);
  predict(col_major(dense.data(), p, n), ones, expected_sums);
  CHECK(close(sums, expected_sums));

  CHECK(
      refused("in column 59, but only 59", [&] { Sparse::by_rows(p - 1, starts, columns, s.x); }));
  CHECK(refused("in row 599", [&] { Sparse::triplets(n - 1, p, rows, columns, s.x); }));
  CHECK(refused("code 599", [&] { Sparse::dummies(rows, 599); }));
  starts[4] = 0;
  CHECK(refused("must not fall", [&] { Sparse::by_rows(p, starts, columns, s.x); }));
}

TEST(absorbed_effects_are_dummies) {
  for (const size_t p : {size_t{1}, size_t{7}, size_t{8}}) {
    const Panel s(6000, p, 60);
    const std::vector first = narrowed(s.first), second = narrowed(s.second);
    const Sparse a = Sparse::dummies(first, 60), b = Sparse::dummies(second, 5, 1);
    std::vector<Column> list(a.columns().begin(), a.columns().end());
    list.insert(list.end(), b.columns().begin(), b.columns().end());
    for (size_t j = 0; j < p; ++j) list.push_back(s.X().column(j));
    const Fit written = fit(columns(list), s.y, {.weights = s.weights, .intercept = false});

    const std::array<Keys, 2> keys{s.first, s.second};
    const Options options{.weights = s.weights, .threads = 3, .absorb = keys};
    const Fit found = Fit::from_bytes(fit(s.X(), s.y, options).to_bytes());
    CHECK(close(found.params(), written.params().last(p)) && found.rank() == written.rank());
    CHECK(close(found.std_errors(), written.std_errors().last(p)));
    CHECK(close(found.effects(0), written.params().first(60)) && found.levels(1).size() == 5);
    std::vector<double> predictions(s.n);
    found.predict(s.X(), predictions, {.absorb = keys});
    CHECK(close(predictions, written.predict(columns(list))));

    const CovarianceOptions hc1{Covariance::hc1};
    const Fit robust = with_covariance(written, columns(list), s.y, hc1, {.weights = s.weights});
    CHECK(close(with_covariance(found, s.X(), s.y, hc1, options).std_errors(),
                robust.std_errors().last(p)));
    CHECK(refused("absorbed 2 factors", [&] { found.predict(s.X()); }));
    CHECK(refused("only for fit", [&] { moments(s.X(), s.y, options); }));
  }
}

TEST(weakly_linked_levels_are_solved) {
  const Sample s(8000, 2, 1'000'000'000);
  std::vector<std::int64_t> first, second;
  std::vector<double> y;
  for (std::int64_t i = 0; i < 8000; ++i) {
    first.push_back(i / 4);
    second.push_back((i + 2) / 4);
    y.push_back(3 * s.x[2 * y.size()] + static_cast<double>(first.back() % 91 + second.back()));
  }
  const std::array<Keys, 2> keys{first, second};
  const Fit found = fit(s.X(), y, {.threads = 3, .absorb = keys});
  CHECK(close(found.params(), std::array{3.0, 0.0}) && found.rss() == 0 && found.rank() == 4002);
}

TEST(a_clustering_that_is_given_twice_counts_once) {
  const Panel s(3000, 3, 40);
  const std::array<Keys, 1> again{s.first};
  const Fit once = fit_with_covariance(s.X(), s.y, {Covariance::cluster, s.first});
  const Fit twice = fit_with_covariance(s.X(), s.y, {Covariance::cluster, s.first, 0, again});
  CHECK(close(twice.cov(), once.cov()) && twice.clusterings() == 2 && !twice.mended());
}
