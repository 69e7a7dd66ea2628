#include <algorithm>

#include "passes/schedules.hpp"

namespace gramfit::detail {
namespace {

/// Doubles of the tasks' totals to hold at once: 8 MB, a share of the last-level cache.
constexpr size_t totals_budget = 1 << 20;
/// Fewer are added up before another thread could start.
constexpr size_t least_shared_totals = 1 << 15;

kernels::Tally sum_task(const GramJob& job, const Products& products, const Blocking& cut,
                        size_t task, const GramWorkspace::Own& own, double* totals) {
  const size_t end = job.first + cut.end(task), block_rows = std::min(cut.block_rows, job.rows);
  kernels::Reader reader{job.source, job.origin, block_rows, cut.distance, end, own.reader};
  if (cut.tasks == 1 && job.horizon > end) {
    reader.distance =
        job.source.order ? block_rows : std::max(block_rows, prefetch_rows(products.columns()));
    reader.end = job.horizon;
  }
  kernels::Tally tally;
  kernels::Block block = products.block_at(own.block, 0);
  PackRequest request{reader, job.first + cut.begin(task), block, tally, own.scratch};
  for (; request.first < end; request.first += block.rows) {
    block.rows = std::min(cut.block_rows, end - request.first);
    job.pack(request);
    products.finish(block);
    products.multiply(block, totals, reader.ahead);
  }
  return tally;
}

}  // namespace

GramWorkspace::Plan NarrowSchedule::plan(const Products& products, const Blocking& cut,
                                         Workers& workers) {
  if (cut.tasks == 1) return {};
  const size_t threads = workers.count(cut.tasks), size = products.totals_size();
  if (threads == 1) return plan_alone(products);
  const size_t slots = std::min(cut.tasks, std::max(totals_budget / size, 2 * threads));
  return {.threads = threads, .slots = slots, .slot_size = size};
}

GramWorkspace::Plan NarrowSchedule::plan_alone(const Products& products) {
  return {.slots = 1, .slot_size = products.totals_size()};
}

kernels::Tally NarrowSchedule::sum(const GramJob& job, Products& products, const Blocking& cut,
                                   const GramWorkspace& space, Workers& workers) {
  double* totals = space.totals().data();
  if (cut.tasks == 1) return sum_task(job, products, cut, 0, space.own(0), totals);
  kernels::Tally tally;
  for (size_t done = 0; done < cut.tasks && !tally.fault; done += space.plan().slots) {
    const size_t count = std::min(space.plan().slots, cut.tasks - done);
    workers.run(count, [&](size_t index, size_t worker) {
      const GramWorkspace::Slot slot = space.slot(index);
      std::fill_n(slot.values, products.totals_size(), 0.0);
      slot.tally = sum_task(job, products, cut, done + index, space.own(worker), slot.values);
    });
    const auto add = [&](size_t piece, size_t) {
      for (size_t i = 0; i < count; ++i) products.add(piece, totals, space.slot(i).values);
    };
    workers.run(products.pieces(), add,
                count * products.totals_size() < least_shared_totals ? 1 : SIZE_MAX);
    for (size_t i = 0; i < count; ++i) tally += space.slot(i).tally;
    workers.poll();
  }
  return tally;
}

}  // namespace gramfit::detail
