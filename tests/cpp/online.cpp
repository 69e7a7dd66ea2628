// Moments as a running total.
#include <array>

#include "check.hpp"

using namespace gramfit;
using std::size_t;

TEST(rows_blocks_and_merges_agree) {
  for (const size_t p : {1, 7, 8, 20}) {
    const Sample s(600, p, 1'700'000'000);
    Moments by_row(p), by_block(p);
    for (size_t i = 0; i < s.n; ++i) by_row.add(s.row(i), s.y[i], s.weights[i]);
    for (size_t i = 0; i < s.n; i += 75) {
      by_block.add_rows(s.X(i, 75), Column(&s.y[i], 75), {.weights = Column(&s.weights[i], 75)});
    }
    const Fit expected = fit(s.X(), s.y, {.weights = s.weights});
    for (const Moments& sums :
         {by_row, by_block, Moments(p) + Moments::from_bytes(by_row.to_bytes())}) {
      CHECK(close(sums.fit().params(), expected.params()));
      CHECK(close(sums.fit().log_likelihood(), expected.log_likelihood()));
    }
  }
}

TEST(decay_multiplies_the_counts) {
  const Sample s(300, 3);
  Moments sums(3);
  std::vector<double> counts;
  for (size_t i = 0; i < s.n; ++i) {
    sums.decay(0.98);
    sums.add(s.row(i), s.y[i], s.weights[i]);
    counts.push_back(std::pow(0.98, s.n - 1 - i));
  }
  const Fit expected = fit(s.X(), s.y, {.weights = s.weights, .counts = counts});
  CHECK(close(sums.fit().std_errors(), expected.std_errors()));
  CHECK(close(sums.fit().log_likelihood(), expected.log_likelihood()));
  sums.reset();
  CHECK(sums.to_bytes() == Moments(3).to_bytes());
}

TEST(a_refusal_changes_nothing) {
  Sample s(40, 2);
  Moments sums = moments(s.X(), s.y);
  const auto before = sums.to_bytes();
  CHECK(refused("x[1] is NaN", [&] { sums.add(std::array{1.0, missing_value}, 1); }));
  CHECK(refused("y[0] is NaN", [&] { sums.add(s.row(0), missing_value); }));
  CHECK(refused("rescale", [&] { sums.add(s.row(0), 1e200); }));
  CHECK(refused("weight is -1", [&] { sums.add(s.row(0), 1, -1); }));
  CHECK(refused("x has 1 values", [&] { sums.add(std::array{1.0}, 1); }));
  CHECK(refused("from 0 to 1", [&] { sums.decay(missing_value); }));
  CHECK(refused("3 columns", [&] { sums += Moments(3); }));
  s.y.back() = missing_value;
  CHECK(refused("row 39", [&] { sums.add_rows(s.X(), s.y); }));
  sums.add(s.row(0), missing_value, 0);
  CHECK(sums.to_bytes() == before);
}

TEST(refitting_spares_a_copy) {
  const Sample s(40, 2);
  Moments sums = moments(s.X(), s.y);
  Fit result;
  sums.fit_into(result);
  const Fit copy = result;
  sums.add(s.row(0), 1e6);
  sums.fit_into(result);
  CHECK(copy.nobs() == 40 && result.nobs() == 41);
}
