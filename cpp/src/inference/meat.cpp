#include "inference/meat.hpp"

#include <algorithm>

#include "support/message.hpp"
#include "support/numbers.hpp"

namespace gramfit::detail {

Meat::Meat(size_t params, Workers& workers)
    : n_(params), workers_(workers), gram_(params, 0, false) {}

kernels::Tally Meat::add(const GramJob& job) {
  const bool first = total_.data() == nullptr;
  const MomentsView lot((first ? total_ : lot_).reserve(MomentsView::size(n_, 0)), n_, 0);
  const kernels::Tally tally = gram_.run(job, workers_, lot);
  const MomentsView total{total_.data(), n_, 0};
  if (!first) merge(total, lot);
  for (size_t j = 0; !tally.fault && j < n_; ++j) {
    if (!is_finite(total.squares(j).hi))
      fail("the scores leave the range of float64; rescale X and y");
  }
  return tally;
}

std::vector<double> Meat::factor(double unit) const {
  const Buffer space(cpu().solve_space(n_, 0, Precision::extended, false));
  const std::vector<double> no_rounding(n_);
  std::vector<double> lower(n_ * n_);
  cpu().square_root(
      ConstMomentsView(total_.data(), n_, 0).layout(),
      {.rounding = no_rounding.data(), .centred_rule = true, .parallel = workers_.for_solver(n_)},
      space.data(), lower.data());
  for (double& value : lower) value *= unit;
  return lower;
}

}  // namespace gramfit::detail
