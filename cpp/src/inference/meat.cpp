#include "inference/meat.hpp"

#include <algorithm>

#include "solve/basis.hpp"
#include "solve/plain_error.hpp"
#include "solve/solver.hpp"
#include "support/message.hpp"
#include "support/numbers.hpp"

namespace gramfit::detail {

Meat::Meat(size_t params, Precision precision, Workers& workers)
    : n_(params), precision_(precision), workers_(workers), gram_(params, 0, false) {}

kernels::Tally Meat::add(GramJob job) {
  if (n_ == 0) return {};
  job.precision = precision_;
  const bool first = total_.data() == nullptr;
  const MomentsView lot((first ? total_ : lot_).reserve(MomentsView::size(n_, 0)), n_, 0);
  const kernels::Tally tally = gram_.run(job, workers_, lot);
  const MomentsView total{total_.data(), n_, 0};
  if (!first) merge(total, lot);
  for (size_t j = 0; precision_ == Precision::extended && !tally.fault && j < n_; ++j) {
    if (!is_finite(total.squares(j).hi))
      fail("the scores leave the range of float64; rescale X and y");
  }
  return tally;
}

std::vector<double> Meat::factor(const Solution& solution, double unit) {
  if (n_ == 0) return {};
  const bool plain = precision_ == Precision::plain;
  const MomentsView sums(total_.data(), n_, 0);
  add_cushion(sums, n_);
  const std::vector<double> no_rounding(n_);
  const Buffer inverse(plain ? FactorView::size(n_) : 0);
  // The transpose of a row-major lower triangle is a column-major upper one.
  Dense root(n_, Triangle::upper);
  cpu().square_root(
      sums.layout(),
      {.rounding = no_rounding.data(), .centred_rule = true, .parallel = workers_.for_solver(n_)},
      precision_, gram_.spare_memory().reserve(cpu().solve_space(n_, 0, precision_, false)),
      &root(0, 0), root.strided().column_step, inverse.data());
  if (plain) {
    const Shape shape{n_, 0, false};
    const ConstFactorView factor(inverse.data(), n_);
    for (size_t j = 0; j < n_; ++j) {
      const bool kept = !factor.aliased(j) && squares_in_range(sums.squares(j).hi);
      if (kept == solution.aliased(j)) return {};
    }
    if (!PlainError({shape, sums, {nullptr, shape}, factor}).columns_within()) return {};
    root = root.times(Basis(solution).of_centred().strided(), Triangle::upper, workers_);
  }
  std::vector<double> lower(n_ * n_);
  for (size_t i = 0; i < n_; ++i) {
    for (size_t j = 0; j <= i; ++j) lower[i * n_ + j] = root(j, i) * unit;
  }
  return lower;
}

}  // namespace gramfit::detail
