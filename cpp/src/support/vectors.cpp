#include "support/vectors.hpp"

#include <algorithm>
#include <cmath>

#include "support/numbers.hpp"

namespace gramfit::detail {

std::vector<double> times(std::span<const double> matrix, std::span<const double> a) {
  const size_t n = a.size();
  std::vector<double> result(n);
  for (size_t i = 0; i < n; ++i) {
    if (a[i] == 0) continue;
    for (size_t j = 0; j < n; ++j) result[j] += a[i] * matrix[i * n + j];
  }
  return result;
}

double dot(std::span<const double> a, std::span<const double> b) {
  double total = 0;
  for (size_t i = 0; i < a.size(); ++i) total += a[i] * b[i];
  return total;
}

double norm(std::span<const double> a) {
  double largest = 0, total = 0;
  for (const double value : a) {
    if (is_nan(value)) return value;
    largest = std::max(largest, std::abs(value));
  }
  if (largest == 0) return 0;
  for (const double value : a) total += square(value / largest);
  return largest * std::sqrt(total);
}

}  // namespace gramfit::detail
