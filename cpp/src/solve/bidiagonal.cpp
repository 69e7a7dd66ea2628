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
#include "support/buffer.hpp"
#include "support/vectors.hpp"

namespace gramfit::detail {
namespace {

/// Each *batch* of rows has its own products, added in order, so any threads give the same bits.
constexpr size_t batch_rows = 32;
/// A sweep over fewer elements takes no longer than handing it to another thread.
constexpr size_t least_task_elements = 1 << 14;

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
  const size_t all_rows = matrix.size() / columns, batches = divide_up(rows, batch_rows);
  // An odd number of lines keeps the rows in different cache sets.
  const size_t pitch = round_up(columns) | line, size = (all_rows + columns + 1 + batches) * pitch;
  const Buffer memory(size);
  double *values = memory.data(), *vectors = values + all_rows * pitch;
  double* products = vectors + (columns + 1) * pitch;
  std::fill_n(values, size, 0.0);
  for (size_t i = 0; i < all_rows; ++i)
    std::copy_n(&matrix[i * columns], columns, values + i * pitch);

  std::vector<double> u(rows);
  for (size_t k = 0; k < columns; ++k) {
    // One task for each thread, so that a row tends to stay in one core's cache.
    const size_t tasks =
        workers.count(std::min(batches, rows * (columns - k) / least_task_elements));
    workers.run(tasks, [&](size_t task, size_t /*worker*/) {
      for (size_t batch = batches * task / tasks; batch < batches * (task + 1) / tasks; ++batch) {
        const size_t first = batch * batch_rows;
        cpu().reflect_rows({values + first * pitch, std::min(batch_rows, rows - first), pitch},
                           {k, vectors + k * pitch, k > 0 ? b.above[k - 1] : 0, &u[first],
                            products + batch * pitch});
      }
    });
    workers.poll();

    b.diagonal[k] = norm(u);
    const double scale = b.diagonal[k] > 0 ? 1 / b.diagonal[k] : 0;
    for (double& element : u) element *= scale;
    const std::span v(vectors + (k + 1) * pitch + k + 1, columns - k - 1);
    for (size_t batch = 0; batch < batches; ++batch)
      cpu().add_multiple(products + batch * pitch + k + 1, scale, v.size(), v.data());
    b.above[k] = make_reflector(v);
  }

  const size_t others = all_rows - rows;
  const auto follow = [&](size_t task, size_t /*worker*/) {
    const size_t first = task * line;
    cpu().follow_reflections(
        {values + (rows + first) * pitch, std::min(line, others - first), pitch}, vectors, columns);
  };
  workers.run(divide_up(others, line), follow,
              others * columns * columns / least_task_elements + 1);
  for (size_t i = 0; i < all_rows; ++i)
    std::copy_n(values + i * pitch, columns, &matrix[i * columns]);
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
