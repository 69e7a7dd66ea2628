// The C++ interface against Eigen. docs/performance.md gives the command that builds it.
#include <Eigen/Cholesky>
#include <Eigen/Core>
#include <algorithm>
#include <chrono>
#include <cstdio>
#include <gramfit/gramfit.hpp>
#include <vector>

namespace {

using Eigen::Index;
using Eigen::MatrixXd;
using Eigen::VectorXd;

template <class Call>
double median_seconds(Call call) {
  using Clock = std::chrono::steady_clock;
  std::vector<double> times;
  for (const auto end = Clock::now() + std::chrono::milliseconds(100);
       times.size() < 3 || Clock::now() < end;) {
    const auto start = Clock::now();
    call();
    times.push_back(std::chrono::duration<double>(Clock::now() - start).count());
  }
  std::sort(times.begin(), times.end());
  return times[times.size() / 2];
}

/// Prints the best of three interleaved rounds. Returns whether the answers agree.
template <class Ours, class Theirs>
bool race(const char* label, double calls, Ours ours, Theirs theirs) {
  double a = 1e9, b = 1e9, mine = 0, other = 0;
  for (int round = 0; round < 3; ++round) {
    a = std::min(a, median_seconds([&] { mine = ours(); }));
    b = std::min(b, median_seconds([&] { other = theirs(); }));
  }
  std::printf("| %s | %.4g µs | %.4g µs | **%.2f** |\n", label, 1e6 * a / calls, 1e6 * b / calls,
              b / a);
  return std::abs(mine / other - 1) < 1e-8;
}

/// The normal equations with an intercept, and the residual sum from the same products.
double eigen_rss(const MatrixXd& X, const VectorXd& y) {
  const auto n = static_cast<double>(X.rows());
  const VectorXd means = X.colwise().mean();
  const double mean = y.mean();
  MatrixXd gram = MatrixXd::Zero(X.cols(), X.cols());
  gram.selfadjointView<Eigen::Lower>().rankUpdate(X.transpose()).rankUpdate(means, -n);
  const VectorXd right = X.transpose() * y - n * mean * means;
  return y.squaredNorm() - n * mean * mean - right.dot(gram.llt().solve(right));
}

bool race_fit(Index n, Index p, unsigned threads) {
  const MatrixXd X = MatrixXd::Random(n, p);
  const VectorXd y = X * VectorXd::Random(p) + VectorXd::Random(n);
  char label[64];
  std::snprintf(label, sizeof label, "%td x %td%s", n, p, threads == 1 ? ", one thread" : "");
  return race(
      label, 1, [&] { return gramfit::fit(X, y, {.threads = threads}).rss(); },
      [&] { return eigen_rss(X, y); });
}

bool race_rows() {
  constexpr Index p = 10, n = 2000;
  MatrixXd rows = MatrixXd::Random(p + 2, n);  // A column is one row of [1 x y].
  rows.row(0).setOnes();
  gramfit::Moments moments(p);
  MatrixXd gram(p + 2, p + 2);
  const auto ours = [&] {
    moments.reset();
    for (Index i = 0; i < n; ++i) moments.add({&rows(1, i), p}, rows(p + 1, i));
    return moments.means()[p];
  };
  const auto theirs = [&] {
    gram.setZero();
    for (Index i = 0; i < n; ++i) gram.selfadjointView<Eigen::Lower>().rankUpdate(rows.col(i));
    return gram(p + 1, 0) / n;
  };
  return race("add a row of 10", n, ours, theirs);
}

}  // namespace

int main() {
  std::printf("| C++ | gramfit | Eigen | times faster |\n|---|--:|--:|--:|\n");
  bool agreed = true;
  for (const auto& [n, p] :
       {std::pair{1000, 10}, {10000, 20}, {100000, 10}, {1000000, 30}, {500000, 50}}) {
    agreed &= race_fit(n, p, 0);
  }
  agreed &= race_fit(50000, 300, 1);
  agreed &= race_rows();
  if (!agreed) std::printf("The answers differ.\n");
  return agreed ? 0 : 1;
}
