// Moving windows. Each series is cut into runs of rows. The windows that end in one run share a
// core, and differ in a tail of older rows and a head of newer ones:
//
//      ... | tail ->  | core | head ->  |
//
// The kernel works through tails and heads, and cores are summed from larger pieces. So the cost of
// a row does not depend on the window's length, and nothing is ever subtracted.
#include <algorithm>
#include <cmath>
#include <utility>
#include <vector>

#include "many/window_cores.hpp"

namespace gramfit::detail {
namespace {

/// Doubles. A run's suffixes should stay in the second-level cache.
constexpr size_t suffix_budget = 1 << 17;
/// Doubles of pieces and cores to hold at once.
constexpr size_t batch_budget = 1 << 20;
/// Doubles for a batch and two threads' runs. Wide data that needs more is solved singly.
constexpr size_t lanes_budget = 3 << 20;
/// Up to this width lanes are several times quicker, and only a very long window needs more memory.
constexpr size_t always_in_lanes = 24;
/// A shorter run is mostly setup, and a longer one gains nothing.
constexpr size_t shortest_run = 16, longest_run = 256;

/// How the series are cut.
struct Cut {
  explicit Cut(const Windows& windows)
      : p(windows.shape.p),
        k(windows.shape.k),
        moments_size(MomentsView::size(p, k)),
        run_rows(std::clamp(suffix_budget / ((p + k) * (p + line) * cpu().lanes), shortest_run,
                            longest_run)),
        batch_runs(std::max(batch_budget / (2 * moments_size), 2 * cpu().lanes)) {
    bool expanding = true;
    for (size_t g = 0; g + 1 < windows.starts.size(); ++g) {
      const size_t start = windows.starts[g];
      expanding &= windows.first_in(windows.starts[g + 1] - 1, start) == start;
    }
    if (!expanding) {
      // Longer runs need more suffixes and fewer cores. The square root balances the two.
      run_rows = std::max(run_rows, static_cast<size_t>(std::sqrt(real(windows.longest / line))));
      waiting_cores = windows.longest / run_rows;
    }
    const Timeline& timeline = *windows.timeline;
    job = {.source = windows.table->source(windows.order),
           .p = p,
           .k = k,
           .problem = windows.problem(),
           .reach = timeline.reach(),
           .tail_length = expanding ? 0 : std::min(run_rows, windows.longest),
           .step = timeline.fades() && !timeline.steps() ? timeline.fade(0, 1) : 1,
           .steps = timeline.steps(),
           .min_rows = windows.min_rows,
           .out = windows.out,
           .target_low = windows.target_low};
  }

  /// The longest run from `head` whose windows all hold its head, and whose tail has room.
  WindowRun run_from(const Windows& windows, size_t series, size_t head) const {
    const size_t start = windows.starts[series], tail = windows.first_in(head, start);
    const size_t latest = std::min(head, tail + job.tail_length);
    const size_t end =
        first_where(head, std::min(head + run_rows, windows.starts[series + 1]),
                    [&](size_t position) { return windows.first_in(position, start) > latest; });
    const size_t tail_end = latest == head ? head : windows.first_in(end - 1, start);
    return {.tail = tail,
            .tail_end = tail_end,
            .head = head,
            .count = end - head,
            .first_output = std::max(windows.solved_from[series], head) - head,
            .tail_fade = tail < tail_end ? windows.timeline->fade(tail_end - 1, head - 1) : 1};
  }

  size_t p, k, moments_size, run_rows, batch_runs, waiting_cores = 0;
  kernels::WindowJob job{};
};

}  // namespace

bool suits_lanes(const Windows& windows) {
  const Cut cut(windows);
  const size_t batch = 2 * (cut.batch_runs + cut.waiting_cores) * cut.moments_size;
  return cut.p + cut.k <= always_in_lanes ||
         batch + 2 * cpu().window_space(cut.job) <= lanes_budget;
}

kernels::Tally solve_in_lanes(const Windows& windows, Workers& workers) {
  const Cut cut(windows);
  std::vector<WindowRun> runs;
  for (size_t g = 0; g + 1 < windows.starts.size(); ++g) {
    for (size_t head = windows.starts[g]; head < windows.starts[g + 1]; head += runs.back().count)
      runs.push_back(cut.run_from(windows, g, head));
  }
  RunSolver solver(windows, workers);
  Cores cores(windows, cut.job, runs, cut.run_rows, cut.batch_runs, solver);
  Buffer memory;
  kernels::Tally total;
  split_evenly(0, runs.size(), cut.batch_runs, [&](size_t first, size_t count) {
    const std::span batch = std::span(runs).subspan(first, count);
    MomentsView core(memory.reserve(count * cut.moments_size), cut.p, cut.k);
    for (WindowRun& run : batch) {
      if (run.tail_end == run.head) continue;
      cores.write_next(run, core);
      run.core = std::exchange(core, core + 1).data();
    }
    total += solver.run(cut.job, batch);
  });
  return total;
}

}  // namespace gramfit::detail
