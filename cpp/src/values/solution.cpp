#include "values/solution.hpp"

#include "support/system.hpp"

namespace gramfit::detail {

size_t Solution::size(const Shape& shape) {
  return RecordView::size(shape) + FactorView::size(shape.p) + 2 * (shape.p + shape.k) + shape.k;
}

void Solution::resize(const Shape& shape, bool factored) {
  static_cast<Shape&>(*this) = shape;
  factor_columns_ = factored ? p : 0;
  if (variance_at(k) > numbers_.capacity()) {
    numbers_.reserve(variance_at(k));
    prefer_huge_pages(numbers_.data(), variance_at(k) * sizeof(double));
  }
  numbers_.resize(variance_at(k));
}

void Solution::complete(ConstMomentsView moments) {
  for (size_t j = 0; j < p + k; ++j) set_mean(j, moments.mean(j).value());
  precision = moments.precision;
  dropped = static_cast<size_t>(moments.dropped());
  for (size_t t = 0; t < k; ++t) variance(t) = record().residual_variance(t);
}

}  // namespace gramfit::detail
