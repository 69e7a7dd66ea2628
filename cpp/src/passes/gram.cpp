#include "passes/gram.hpp"

#include <algorithm>

#include "passes/schedules.hpp"

namespace gramfit::detail {
namespace {

/// Past this width, totals for each thread would outgrow the caches.
constexpr size_t widest_narrow = 400;

}  // namespace

bool Gram::is_wide() const { return p_ > widest_narrow; }

const Products& Gram::products(Precision precision) {
  std::optional<Products>& made = products_[static_cast<size_t>(precision)];
  return made ? *made : made.emplace(p_, k_, precision, with_roots_);
}

kernels::Tally Gram::run(const GramJob& job, Workers& workers, MomentsView out) {
  const Products& unit = products(job.precision);
  const Blocking cut(job.rows, unit.columns(), unit.work_per_row(), job.precision);
  const auto plan = (is_wide() ? WideSchedule::plan : NarrowSchedule::plan)(unit, cut, workers);
  const GramWorkspace space(memory_, unit, plan, job.scratch, job.source.width);

  std::ranges::fill(space.totals(), 0.0);
  for (size_t t = 0; job.collect && t < plan.threads; ++t)
    std::fill_n(space.own(t).scratch, job.scratch, 0.0);
  const kernels::Tally tally =
      (is_wide() ? WideSchedule::sum : NarrowSchedule::sum)(job, unit, cut, space, workers);
  for (size_t t = 0; job.collect && t < plan.threads; ++t) (*job.collect)(space.own(t).scratch);
  unit.unpack(space.totals().data(), out);
  return tally;
}

void Gram::reserve(Precision precision, size_t scratch) {
  const Products& unit = products(precision);
  const auto plan = (is_wide() ? WideSchedule::plan_alone : NarrowSchedule::plan_alone)(unit);
  const GramWorkspace space(memory_, unit, plan, scratch, 0);
}

std::pair<kernels::Block, void*> Gram::spare_block(Precision precision, size_t scratch) {
  // This is the workspace of the shortest pass, so a small one that follows allocates no more.
  const Products& unit = products(precision);
  const GramWorkspace::Own own = GramWorkspace(memory_, unit, {}, scratch, 0).own(0);
  kernels::Block block = unit.block_at(own.block, 0);
  block.low = nullptr;  // It takes no remainders.
  return {block, own.reader};
}

}  // namespace gramfit::detail
