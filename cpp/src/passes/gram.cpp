#include "passes/gram.hpp"

#include <algorithm>

#include "passes/schedules.hpp"

namespace gramfit::detail {
namespace {

/// Past this width, totals for each thread would outgrow the caches.
constexpr size_t widest_narrow = 400;

/// Nor would the tasks of a pass in panels repay their totals, with fewer rows than this.
constexpr size_t least_rows_per_column = 16;
/// Doubles of totals to clear in one task.
constexpr size_t cleared_size = 1 << 17;

}  // namespace

bool Gram::in_panels(Precision precision) const {
  return precision == Precision::plain && PanelProducts::pay(p_, k_);
}

bool Gram::is_wide(Precision precision, size_t rows) const {
  return p_ > widest_narrow || (in_panels(precision) && rows / least_rows_per_column < p_ + k_);
}

Products& Gram::products(Precision precision) {
  if (in_panels(precision)) return panels_ ? *panels_ : panels_.emplace(p_, k_, with_roots_);
  std::optional<TileProducts>& made = tiles_[static_cast<size_t>(precision)];
  return made ? *made : made.emplace(p_, k_, precision, with_roots_);
}

kernels::Tally Gram::run(const GramJob& job, Workers& workers, MomentsView out) {
  Products& unit = products(job.precision);
  const Blocking cut(job.rows, unit.columns(), unit.work_per_row(), unit.block_rows(job.rows));
  const bool wide = is_wide(job.precision, job.rows);
  const auto plan = (wide ? WideSchedule::plan : NarrowSchedule::plan)(unit, cut, workers);
  const GramWorkspace space(memory_, unit, plan, job.scratch, job.source.width,
                            {out.data(), MomentsView::size(p_, k_)});

  const std::span totals = space.totals();
  const auto clear = [&](size_t task, size_t /*worker*/) {
    const size_t at = task * cleared_size;
    std::fill_n(&totals[at], std::min(cleared_size, totals.size() - at), 0.0);
  };
  totals.size() <= cleared_size ? clear(0, 0)
                                : workers.run(divide_up(totals.size(), cleared_size), clear);
  for (size_t t = 0; job.collect && t < plan.threads; ++t)
    std::fill_n(space.own(t).scratch, job.scratch, 0.0);
  const kernels::Tally tally =
      (wide ? WideSchedule::sum : NarrowSchedule::sum)(job, unit, cut, space, workers);
  for (size_t t = 0; job.collect && t < plan.threads; ++t) (*job.collect)(space.own(t).scratch);
  unit.unpack(totals.data(), out, workers);
  return tally;
}

void Gram::reserve(size_t scratch) {
  const Products& unit = products(Precision::extended);
  const bool wide = is_wide(Precision::extended, 0);
  const auto plan = (wide ? WideSchedule::plan_alone : NarrowSchedule::plan_alone)(unit);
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
