#include "values/solution.hpp"

#include <algorithm>
#include <cmath>

#include "solve/basis.hpp"
#include "solve/statistics.hpp"
#include "support/message.hpp"

namespace gramfit::detail {

void Shape::check_target(size_t target) const {
  if (target >= k) fail("there is no target ", target, "; there are ", k);
}

void require_params(const Shape& shape) {
  if (shape.params() == 0)
    fail("X has no columns and there is no intercept; there is nothing to fit");
}

void Solution::resize(const Shape& shape) {
  static_cast<Shape&>(*this) = shape;
  values.resize(size());
}

void Solution::complete(State state) {
  std::copy_n(state.data + State::mean, p + k, &values[means_at()]);
  std::copy_n(state.data + State::mean + state.low(), p + k, &values[means_at() + p + k]);
  dropped = static_cast<size_t>(state.data[State::dropped]);
  for (size_t t = 0; t < k; ++t)
    values[variances_at() + t] = residual_variance(values.data(), record(), t);
}

void Solution::set_variance(size_t target, double variance) {
  values[variances_at() + target] = variance;
  const std::vector<double> norms = Basis(*this).row_norms();
  for (size_t j = 0; j < params(); ++j) {
    values[record().errors(target) + j] =
        aliased(j) ? not_a_number : std::sqrt(variance) * norms[j];
  }
}

}  // namespace gramfit::detail
