#include "solve/square_root.hpp"

namespace gramfit::detail {

SquareRoot::SquareRoot(ConstMomentsView sums, kernels::Problem problem, Workers& workers,
                       Buffer& space)
    : values_(sums.p * sums.width()) {
  solution_.resize({sums.p, sums.k, problem.intercept});
  problem.root = values_.data();
  solve(sums, problem, Precision::extended, workers, space, solution_.record(), solution_.factor());
  solution_.complete(sums);
  for (size_t j = 0; j < sums.p; ++j) {
    if (!solution_.factor().aliased(j)) kept_.push_back(j);
  }
  for (size_t i = 0, at = 0; i < sums.width(); ++i) {
    for (const size_t j : kept_) values_[at++] = values_[i * sums.p + j];
  }
}

}  // namespace gramfit::detail
