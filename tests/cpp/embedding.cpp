// Views, errors, threads and the floating-point environment.
#include <algorithm>
#include <array>
#include <atomic>
#include <cfenv>
#include <thread>

#include "check.hpp"

#ifdef HAVE_EIGEN
#include <Eigen/Core>
#endif

using namespace gramfit;
using std::size_t;

TEST(the_smallest_case) {
  const std::vector<double> x{0, 1, 2, 3}, y{2, 2, 4, 8};
  const Fit result = fit(x, y);
  CHECK(result.params()[0] == 1 && result.params()[1] == 2 && result.rss() == 4);
  CHECK(close(result.log_likelihood(), -5.675754, 1e-6) &&
        close(result.std_errors()[1], 0.632456, 1e-6));
  CHECK(close(log_likelihood(x, y, result.params(), log_sigma(0)), result.log_likelihood()));
}

TEST(timestamps_keep_their_digits) {
  std::vector<std::int64_t> t;
  std::vector<double> y;
  for (int k = 0; k < 4000; ++k) {
    t.push_back(1'700'000'000 + k);
    y.push_back(1e6 * k + std::array{1, -1, -1, 1}[k % 4]);
  }
  const Fit result = fit(t, y);
  CHECK(result.extended() && result.coef()[0] == 1e6 && close(result.rss(), 4000, 1e-11));
}

// The sanitizers see the wide schedule here, with more threads than it has work for.
TEST(wide_fits_have_the_same_bits_on_many_threads) {
  for (const size_t p : {230, 402}) {
    const Sample s(2500, p);
    const Fit alone = fit(s.X(), s.y, {.threads = 1});
    for (const unsigned threads : {3, 200})
      CHECK(std::ranges::equal(fit(s.X(), s.y, {.threads = threads}).params(), alone.params()));
  }
}

// The vectors have exactly the size of their data, so the address sanitizer sees any stray read.
TEST(every_view_gives_the_same_fit) {
  for (const size_t p : {1, 2, 3, 5, 8, 13, 37}) {
    for (const size_t n : {p + 3, p + 61, size_t{257}, size_t{3001}}) {
      const Sample s(n, p);
      std::vector<double> transposed(n * p);
      for (size_t i = 0; i < n * p; ++i) transposed[i % p * n + i / p] = s.x[i];
      const std::vector<float> narrow(s.x.begin(), s.x.end()),
          narrow_t(transposed.begin(), transposed.end());
      const std::vector<short> whole(s.x.begin(), s.x.end());
      std::vector<Column> list;
      for (size_t j = 0; j < p; ++j) list.emplace_back(transposed.data() + j * n, n);
      const std::array chunks{Chunk{transposed.data(), 0}, Chunk{transposed.data() + n / 3, n / 3}};
      list[0].chunks = chunks.data();
      list[0].chunk_count = chunks.size();

      const Options weighted{.weights = s.weights, .missing = Missing::drop};
      const Fit expected = fit(s.X(), s.y, weighted);
      for (const Matrix& X :
           {col_major(transposed.data(), n, p), row_major(narrow.data(), n, p),
            col_major(narrow_t.data(), n, p), row_major(whole.data(), n, p), columns(list)}) {
        CHECK(std::ranges::equal(fit(X, s.y, weighted).params(), expected.params()));
        CHECK(close(expected.residuals(X, s.y), expected.residuals(s.X(), s.y), 1e-14));
      }
      const Matrix backwards = strided(&s.x[(n - 1) * p], n, p, -static_cast<std::ptrdiff_t>(p), 1);
      CHECK(close(fit(backwards, Column(&s.y.back(), n, -1)).params(), fit(s.X(), s.y).params()));
    }
  }
}

#ifdef HAVE_EIGEN
TEST(eigen_matrices_are_views) {
  const Sample s(50, 4);
  const Eigen::Map<const Eigen::Matrix<double, -1, -1, Eigen::RowMajor>> mapped(s.x.data(), 50, 4);
  Eigen::MatrixXd both(50, 5);
  both << mapped, Eigen::Map<const Eigen::VectorXd>(s.y.data(), 50);
  const Eigen::VectorXf y = both.col(4).cast<float>();
  const Fit expected = fit(s.X(), s.y);
  CHECK(Matrix(both).column(1).data == &both(0, 1));
  CHECK(close(fit(mapped, y).params(), expected.params()));
  CHECK(close(fit(both.leftCols(4), both.col(4)).params(), expected.params()));
  CHECK(close(log_likelihood(mapped, both.col(4), expected.params(), expected.sigma()),
              expected.log_likelihood()));
}
#endif

TEST(bad_input_is_an_error) {
  Sample s(3000, 4);
  CHECK(refused("3000 rows but y has 2", [&] { fit(s.X(), std::array{1.0, 2.0}); }));
  CHECK(refused("transpose", [&] { fit(row_major(s.x.data(), 1, 1U << 30U), std::array{1.0}); }));
  CHECK(refused("no target 1", [&] { fit(s.X(), s.y).params(1); }));
  CHECK(refused("empty", [&] { Fit().sigma(); }));
  s.x[4 * 2500 + 2] = missing_value;
  CHECK(refused("NaN (a missing value) at row 2500, column 2", [&] { fit(s.X(), s.y); }));
  CHECK(fit(s.X(), s.y, {.missing = Missing::drop}).dropped() == 1);
}

TEST(threads_change_no_bit) {
  for (const Sample& s : {Sample(40'000, 6), Sample(1500, 110), Sample(700, 410)}) {
    const auto bytes = [&](unsigned threads) {
      return fit(s.X(), s.y, {.threads = threads}).to_bytes();
    };
    const auto expected = bytes(1);
    std::atomic<int> same = 0;
    std::vector<std::thread> callers;
    for (unsigned t = 2; t < 5; ++t)
      callers.emplace_back([&, t] { same += bytes(t) == expected ? 1 : 0; });
    for (std::thread& caller : callers) caller.join();
    CHECK(same == 3);
    CHECK(close(moments(s.X(), s.y, {.threads = 3}).fit().params(),
                Fit::from_bytes(expected).params(), 1e-7));
  }
}

TEST(poll_can_cancel) {
  const double one = 1;
  const Options options{.threads = 3, .poll = [] { throw Error("enough"); }};
  const size_t forever = size_t{1} << 40U;
  CHECK(refused("enough",
                [&] { fit(strided(&one, forever, 3, 0, 0), Column(&one, forever, 0), options); }));
}

TEST(the_floating_point_modes_are_left_alone) {
  const auto flushes = [] {
    const volatile double tiny = 1e-300, factor = 1e-10;
    return std::bit_cast<std::uint64_t>(tiny * factor) == 0;
  };
  const bool before = flushes();
  const Sample s(20'000, 5);
  fit(s.X(), s.y);
  CHECK(std::fegetround() == FE_TONEAREST && flushes() == before);
}
