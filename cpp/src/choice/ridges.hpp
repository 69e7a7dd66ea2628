#pragma once

#include "models/ridge.hpp"
#include "solve/solver.hpp"

namespace gramfit::detail {

/// Solves moments under one penalty after another, in the cheaper precision where that will do.
class Ridges {
 public:
  /// `unpenalised_intercept` is that of `with_intercept`.
  Ridges(const Shape& shape, const double* rounding, bool unpenalised_intercept)
      : shape_(shape), rounding_(rounding), unpenalised_intercept_(unpenalised_intercept) {}

  /// The result lasts until the next call.
  ConstRecordView solve(ConstMomentsView sums, double alpha, Workers& workers) {
    workers.poll();
    const bool intercept = alpha == 0 ? unpenalised_intercept_ : shape_.intercept;
    const kernels::Problem problem = ridge_problem(rounding_, intercept, alpha);
    solution_.resize({shape_.p, shape_.k, intercept});
    if (shape_.p < least_plain_ridges ||
        !solve_plainly(sums, problem, 1, workers, space_, solution_))
      detail::solve(sums, problem, Precision::extended, workers, space_, solution_.record());
    return solution_.record();
  }

 private:
  /// With fewer columns, judging a plain solve costs what it saves.
  static constexpr size_t least_plain_ridges = 16;

  Shape shape_;
  const double* rounding_;
  bool unpenalised_intercept_;
  Solution solution_;
  Buffer space_;
};

inline void check_alphas(std::span<const double> alphas) {
  if (alphas.empty()) fail("alpha has no values");
  for (const double alpha : alphas) check_alpha(alpha);
}

}  // namespace gramfit::detail
