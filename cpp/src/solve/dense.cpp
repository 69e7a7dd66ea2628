#include "solve/dense.hpp"

#include <algorithm>
#include <cmath>

#include "support/numbers.hpp"

namespace gramfit::detail {
namespace {

/// A task makes a square of the result with this side. Its operands' slices fit the second-level
/// cache, and it is short enough to be cancelled promptly.
constexpr size_t side = 96;

}  // namespace

Dense Dense::times(kernels::Strided right, Triangle right_shape, Workers& workers,
                   bool lower_only) const {
  Dense out(size_, shape_ == right_shape ? shape_ : Triangle::none);
  const size_t cuts = divide_up(size_, side);
  Workers alone = workers.alone();
  (size_ <= 2 * side ? alone : workers).run(cuts * cuts, [&](size_t task, size_t) {
    const auto part = [&](size_t i) {
      return kernels::Range{i * side, std::min((i + 1) * side, size_)};
    };
    const kernels::Range rows = part(task / cuts), columns = part(task % cuts);
    const kernels::Range terms{right_shape == Triangle::lower ? columns.begin : 0,
                               right_shape == Triangle::upper ? columns.end : size_};
    cpu().add_matrix_product({out.values_.data(), pitch_, values_.data(), pitch_, right, rows,
                              columns, terms, 1, shape_, lower_only});
  });
  return out;
}

std::vector<double> Dense::row_norms() const {
  std::vector<double> largest(size_), inverse(size_), squares(size_);
  for (const double* column = values_.data(); column != values_.data() + values_.size();
       column += pitch_) {
    for (size_t i = 0; i < size_; ++i) largest[i] = std::max(largest[i], std::abs(column[i]));
  }
  for (size_t i = 0; i < size_; ++i) inverse[i] = 1 / std::max(largest[i], least_result);
  for (const double* column = values_.data(); column != values_.data() + values_.size();
       column += pitch_) {
    for (size_t i = 0; i < size_; ++i) squares[i] += square(column[i] * inverse[i]);
  }
  for (size_t i = 0; i < size_; ++i) squares[i] = std::sqrt(squares[i]) / inverse[i];
  return squares;
}

}  // namespace gramfit::detail
