// One-sided bidiagonalisation, A V = U B. Step k makes column k of U from that of A,
//
//   diagonal[k] u[k] = a[k] - above[k - 1] u[k - 1],
//
// and reflects the later columns so that only the next has a part along u[k]. Reflections act
// within rows, so rows of very different sizes never round each other, and one sweep over the
// matrix both applies a reflection and sums the products for the next.
#include "solve/bidiagonal.hpp"

#include <algorithm>
#include <array>
#include <cmath>

#include "kernels/dispatch.hpp"
#include "support/vectors.hpp"

namespace gramfit::detail {
namespace {

/// Rows in a task. Each has its own products, added in order, so any threads give the same bits.
constexpr size_t task_rows = 64;
/// A sweep over fewer elements takes no longer than handing it to other threads.
constexpr size_t least_shared_elements = 1 << 16;

/// Turns x into the v whose reflection takes x to a multiple of (1, 0, ...), and returns that.
double make_reflector(std::span<double> x) {
  const double length = norm(x);
  if (length == 0) return 0;
  const double signed_length = std::copysign(length, x[0]);
  x[0] += signed_length;
  const double scale = 1 / (std::sqrt(length) * std::sqrt(std::abs(x[0])));
  for (double& element : x) element *= scale;
  return -signed_length;
}

}  // namespace

Bidiagonal bidiagonalise(std::span<double> matrix, size_t rows, size_t columns, Workers& workers) {
  Bidiagonal b{std::vector<double>(columns), std::vector<double>(columns)};
  if (columns == 0) return b;
  const size_t all_rows = matrix.size() / columns, tasks = divide_up(rows, task_rows);
  std::vector<double> u(all_rows), v(columns), products((tasks + 1) * columns);
  Workers alone = workers.alone();
  for (size_t k = 0; k < columns; ++k) {
    const size_t length = columns - k;
    // The last task takes the rows after A, whose elements of u and products are not used.
    const auto task = [&](size_t index, size_t /*worker*/) {
      const size_t first = std::min(index * task_rows, rows);
      const size_t end = index < tasks ? std::min(first + task_rows, rows) : all_rows;
      if (first == end) return;
      if (index == tasks) std::fill_n(&u[first], end - first, 0.0);
      cpu().reflect_rows({&matrix[first * columns + k], end - first, length, columns, &v[k],
                          k > 0 ? b.above[k - 1] : 0, &u[first], &products[index * columns + k]});
    };
    (all_rows * length < least_shared_elements ? alone : workers).run(tasks + 1, task);
    workers.poll();

    b.diagonal[k] = norm({u.data(), rows});
    const double scale = b.diagonal[k] > 0 ? 1 / b.diagonal[k] : 0;
    for (size_t i = 0; i < rows; ++i) u[i] *= scale;
    std::ranges::fill(v, 0.0);
    for (size_t index = 0; index < tasks; ++index) {
      for (size_t j = k + 1; j < columns; ++j) v[j] += products[index * columns + j] * scale;
    }
    b.above[k] = make_reflector(std::span(v).subspan(k + 1));
  }
  return b;
}

// Bisection, for all the values at once. B' B - x has as many negative pivots as B has singular
// values under sqrt(x), and the recurrence for the pivots keeps each to its own precision.
std::vector<double> Bidiagonal::singular_values(const Workers& workers) const {
  // Geometric halving takes the whole range of the squares to one rounding in this many steps.
  constexpr int halvings = 64;
  constexpr double least_value = 1e-150;
  const size_t n = size();
  std::vector<double> low(n, least_value), high(n, 2 * (norm(diagonal) + norm(above)));
  std::vector<double> middle(n), rest(n), under(n);
  for (int halving = 0; halving < halvings; ++halving) {
    for (size_t j = 0; j < n; ++j) {
      middle[j] = std::sqrt(low[j] * high[j]);
      rest[j] = -square(middle[j]);
      under[j] = 0;
    }
    for (size_t i = 0; i < n; ++i) {
      const double own = square(diagonal[i]), next = square(above[i]);
      for (size_t j = 0; j < n; ++j) {
        const double pivot = own + rest[j], ratio = rest[j] / pivot;
        under[j] += pivot < 0 ? 1 : 0;
        // After a pivot of 0 the next is infinite, and the limit of the ratio is 1.
        rest[j] = (next == 0 ? 0 : is_nan(ratio) ? next : next * ratio) - square(middle[j]);
      }
      workers.poll();
    }
    for (size_t j = 0; j < n; ++j) (under[j] >= real(n - j) ? high : low)[j] = middle[j];
  }
  for (size_t j = 0; j < n; ++j) middle[j] = low[j] == least_value ? 0 : middle[j];
  return middle;
}

}  // namespace gramfit::detail
