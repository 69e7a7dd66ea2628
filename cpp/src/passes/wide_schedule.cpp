#include <algorithm>

#include "passes/schedules.hpp"

namespace gramfit::detail {
namespace {

/// Doubles of packed blocks to hold at once: 8 MB, a share of the last-level cache.
constexpr size_t blocks_budget = 1 << 20;

}  // namespace

GramWorkspace::Plan WideSchedule::plan(const Products& products, const Blocking& cut,
                                       Workers& workers) {
  GramWorkspace::Plan plan = plan_alone(products);
  plan.threads = workers.count(products.patches());
  plan.slots = std::min(std::max(plan.slots, plan.threads), divide_up(cut.rows, cut.block_rows));
  return plan;
}

GramWorkspace::Plan WideSchedule::plan_alone(const Products& products) {
  return {.slots = std::max(blocks_budget / products.block_size(), size_t{1}),
          .slot_size = products.block_size(),
          .prefetch_list = products.columns()};
}

kernels::Tally WideSchedule::sum(const GramJob& job, const Products& products, const Blocking& cut,
                                 const GramWorkspace& space, Workers& workers) {
  const size_t block_rows = cut.block_rows, blocks = divide_up(job.rows, block_rows);
  const size_t threads = space.plan().threads, slots = space.plan().slots;
  kernels::Tally tally;
  for (size_t done = 0; done < blocks && !tally.fault; done += slots) {
    const size_t count = std::min(slots, blocks - done);
    const auto packed = [&](size_t i) {
      const size_t rows = std::min(block_rows, job.rows - (done + i) * block_rows);
      return products.block_at(space.slot(i).values, rows);
    };
    workers.run(std::min(count, threads), [&](size_t task, size_t worker) {
      const GramWorkspace::Own own = space.own(worker);
      kernels::Reader reader{job.source, job.origin, block_rows, 0, 0, own.reader};
      for (size_t i = task; i < count; i += threads) {
        space.slot(i).tally = {};
        job.pack({reader, job.first + (done + i) * block_rows, packed(i), space.slot(i).tally,
                  own.scratch});
      }
    });
    for (size_t i = 0; i < count; ++i) tally += space.slot(i).tally;
    workers.run(products.patches(), [&](size_t patch, size_t worker) {
      const char** list = space.own(worker).prefetch_list;
      for (size_t i = 0; i < count; ++i) {
        const kernels::Ahead ahead =
            i + 1 < count ? products.reads_of(patch, packed(i + 1), list) : kernels::Ahead{};
        products.multiply(patch, packed(i), space.totals().data(), ahead);
      }
    });
  }
  return tally;
}

}  // namespace gramfit::detail
