// Two rows may be correlated if they share any of their clusters. Adding the meats of the
// clusterings counts twice the rows that share two, so the meat of those intersections is taken
// away, and so on in turn (Cameron, Gelbach and Miller).
//
// Such a sum can be negative in some direction. Its negative eigenvalues are then set to 0. That is
// done in the orthonormal basis, so the result does not depend on the columns' units or coding.
#include "inference/clusterings.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <utility>

#include "inference/meat.hpp"
#include "solve/dense.hpp"
#include "support/stretches.hpp"
#include "support/vectors.hpp"

namespace gramfit::detail {
namespace {

/// An eigenvalue under this share of the largest term of the sum is rounding.
constexpr double least_eigenvalue = 1e-14;
/// Jacobi's method converges quadratically, within ten sweeps or so.
constexpr int most_sweeps = 60;

/// Calls `visit` with the slots of the intersections of the clusterings that a mask picks.
template <class Visit>
void with_intersection(std::span<const KeySlots* const> clusterings, unsigned mask,
                       Workers& workers, Visit visit) {
  const KeySlots* slots = clusterings[static_cast<size_t>(std::countr_zero(mask))];
  std::vector<std::int64_t> keys;
  std::optional<KeySlots> joined;
  for (mask &= mask - 1; mask != 0; mask &= mask - 1) {
    const KeySlots& next = *clusterings[static_cast<size_t>(std::countr_zero(mask))];
    std::vector<std::int64_t> pairs(next.rows());
    each_row(workers, pairs.size(), [&](size_t row) {
      pairs[row] = static_cast<std::int64_t>(slots->of_row(row) * next.size() + next.of_row(row));
    });
    keys = std::move(pairs);
    slots = &joined.emplace(keys, workers);
  }
  visit(*slots);
}

/// Rotates the columns of a positive definite matrix until they are orthogonal, which makes each an
/// eigenvector times its eigenvalue.
void orthogonalise(Dense& matrix, Workers& workers) {
  const size_t n = matrix.size();
  bool turned = true;
  for (int sweep = 0; turned && sweep < most_sweeps; ++sweep) {
    turned = false;
    for (size_t i = 0; i < n; ++i) {
      workers.poll();
      for (size_t j = 0; j < i; ++j) {
        double *a = &matrix(0, i), *b = &matrix(0, j);
        const double aa = cpu().dot(a, a, n), bb = cpu().dot(b, b, n), ab = cpu().dot(a, b, n);
        if (square(ab) <= square(0x1p-51) * aa * bb) continue;
        const double angle = std::atan(2 * ab / (bb - aa)) / 2;
        const double cosine = std::cos(angle), sine = std::sin(angle);
        for (size_t r = 0; r < n; ++r)
          a[r] = cosine * a[r] - sine * std::exchange(b[r], sine * a[r] + cosine * b[r]);
        turned = true;
      }
    }
  }
}

/// Leaves columns whose outer products add up to the positive part of the matrix, which is given in
/// units of its largest term. Returns whether there was a negative part.
bool take_positive_root(Dense& matrix, Workers& workers) {
  const size_t n = matrix.size();
  double shift = 1;
  for (size_t j = 0; j < n; ++j) {
    double sum = 0;
    for (size_t i = 0; i < n; ++i) sum += std::abs(matrix(i, j));
    shift = std::max(shift, 2 * sum);
  }
  for (size_t j = 0; j < n; ++j) matrix(j, j) += shift;
  orthogonalise(matrix, workers);
  bool negative = false;
  for (size_t j = 0; j < n; ++j) {
    const double length = norm({&matrix(0, j), n}), eigenvalue = length - shift;
    const bool real_one = std::abs(eigenvalue) > least_eigenvalue * shift;
    negative |= real_one && eigenvalue < 0;
    const double scale = real_one && eigenvalue > 0 ? std::sqrt(eigenvalue) / length : 0;
    for (size_t i = 0; i < n; ++i) matrix(i, j) *= scale;
  }
  return negative;
}

/// Its Cholesky factor as a meat, or nothing unless it is clearly positive.
std::vector<double> clear_factor(const Dense& matrix, const Solution& solution, Workers& workers) {
  const size_t n = matrix.size();
  const Buffer memory(MomentsView::size(n, 0)),
      space(cpu().solve_space(n, 0, Precision::plain, false));
  const MomentsView sums(memory.data(), n, 0);
  sums.clear();
  for (size_t j = 0; j < n; ++j) {
    for (size_t i = j; i < n; ++i) sums.product(i, j).hi = matrix(i, j);
  }
  const std::vector<double> no_rounding(n), slack(n, std::sqrt(least_eigenvalue));
  std::vector<double> lower(n * n);
  cpu().square_root(sums.layout(),
                    {.rounding = no_rounding.data(),
                     .parallel = workers.for_solver(n),
                     .least_slack = slack.data()},
                    Precision::plain, space.data(), lower.data(), n, nullptr);
  for (size_t j = 0; j < n; ++j) {
    if (lower[j * n + j] == 0 && !solution.aliased(j)) return {};
  }
  return lower;
}

/// The meat of scores that are the columns of a matrix.
std::vector<double> meat_of_columns(Dense& scores, const Solution& solution, Workers& workers) {
  const size_t n = scores.size();
  const auto pack = [&](const PackRequest& request) {
    for (size_t j = 0; j < n; ++j) {
      const Column row(&scores(j, 0), n, static_cast<std::ptrdiff_t>(scores.strided().column_step));
      cpu().load(&row, 1, nullptr, request.first, request.block.rows, {},
                 request.block.values + (1 + j) * cpu().pitch);
    }
  };
  Meat meat(n, Precision::extended, workers);
  meat.add({n, Precision::extended, pack});
  return meat.factor(solution, 1);
}

}  // namespace

void combine_clusterings(Solution& solution, std::span<const KeySlots* const> clusterings,
                         Callback<const KeySlots&, size_t, std::vector<double>&> one_way,
                         Workers& workers) {
  const size_t n = solution.params();
  std::vector<Dense> sums(solution.k, Dense(n));
  std::vector<double> largest(solution.k);
  const auto unit = [&](size_t t) { return std::sqrt(solution.record().rss(t)); };
  for (unsigned mask = 1; mask < 1U << clusterings.size(); ++mask) {
    with_intersection(clusterings, mask, workers, [&](const KeySlots& slots) {
      for (size_t t = 0; t < solution.k; ++t) {
        std::vector<double> lower;
        one_way(slots, t, lower);
        Dense root(n, Triangle::lower);
        for (size_t i = 0; i < n * n; ++i)
          root(i / n, i % n) = lower[i] == 0 ? 0 : lower[i] / unit(t);
        const Dense term = root.times(root.transposed(), Triangle::upper, workers);
        const double sign = std::popcount(mask) % 2 == 1 ? 1 : -1;
        for (size_t j = 0; j < n; ++j) {
          for (size_t i = 0; i < n; ++i) sums[t](i, j) += sign * term(i, j);
          largest[t] = is_nan(term(j, j)) ? not_a_number : std::max(largest[t], term(j, j));
        }
      }
    });
  }
  auto& model = std::get<GaussianModel>(solution.model);
  model.more_clusterings = clusterings.size() - 1;
  for (size_t t = 0; t < solution.k; ++t) {
    std::vector<double> meat(n * n, 1);
    if (largest[t] > 0) {
      for (size_t i = 0; i < n * n; ++i) sums[t](i % n, i / n) /= largest[t];
      meat = clear_factor(sums[t], solution, workers);
    }
    if (meat.empty() && n > 0) {
      model.mended |= take_positive_root(sums[t], workers);
      meat = meat_of_columns(sums[t], solution, workers);
    }
    for (const double value : meat)
      solution.meat.push_back(value * std::sqrt(largest[t]) * unit(t));
  }
}

}  // namespace gramfit::detail
