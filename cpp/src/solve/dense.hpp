#pragma once

#include <span>
#include <vector>

#include "kernels/dispatch.hpp"
#include "support/workers.hpp"

namespace gramfit::detail {

using kernels::Triangle;

/// A square matrix of plain doubles, column-major and padded for the kernels. It starts as zeros.
class Dense {
 public:
  explicit Dense(size_t size, Triangle triangle = Triangle::none)
      : size_(size), pitch_(round_up(size) | line), shape_(triangle), values_(size * pitch_) {}

  size_t size() const { return size_; }
  double& operator()(size_t i, size_t j) { return values_[j * pitch_ + i]; }
  double operator()(size_t i, size_t j) const { return values_[j * pitch_ + i]; }

  /// This times `right`. Only the lower triangle is made if `lower_only`.
  Dense times(kernels::Strided right, Triangle right_shape, Workers& workers,
              bool lower_only = false) const;
  kernels::Strided strided() const { return {values_.data(), 1, pitch_}; }
  kernels::Strided transposed() const { return {values_.data(), pitch_, 1}; }
  /// Without overflow or underflow on the way.
  std::vector<double> row_norms() const;

 private:
  size_t size_, pitch_;  ///< An odd number of lines keeps the columns in different cache sets.
  Triangle shape_;
  std::vector<double> values_;
};

}  // namespace gramfit::detail
