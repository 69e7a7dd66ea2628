// Moving windows. Each series is cut into runs of rows. The windows that end in one run share a
// core of whole earlier runs, and differ in a tail of older rows and a head of newer ones:
//
//      ... | tail ->  | core: whole runs | head ->  |
//
// The kernel works through tails and heads. Cores come from the runs' totals in the same way, one
// level up: a suffix of one stretch of runs plus a prefix of the next. So the cost of a row does
// not depend on the window's length, and nothing is ever subtracted.
#include <algorithm>
#include <cmath>
#include <utility>

#include "input/faults.hpp"
#include "many/windows.hpp"
#include "support/message.hpp"

namespace gramfit::detail {
namespace {

using kernels::WindowRun;

/// Doubles. A run's suffixes should stay in the second-level cache.
constexpr size_t suffix_budget = 1 << 17;
/// Doubles of totals and cores to hold at once, unless a window needs more.
constexpr size_t batch_budget = 1 << 20;
/// Doubles for a batch and two threads' runs. Wide data that needs more is solved singly.
constexpr size_t lanes_budget = 3 << 20;
/// Up to this width lanes are several times quicker, and only a very long window needs more memory.
constexpr size_t always_in_lanes = 24;

/// Merges between two looks for a cancellation: a millisecond or less.
constexpr size_t poll_interval = 1024;
/// A shorter run is mostly setup, and a longer one gains nothing.
constexpr size_t shortest_run = 16, longest_run = 256;

/// How the series are cut.
struct Cut {
  explicit Cut(const Windows& windows)
      : p(windows.shape.p), k(windows.shape.k), moments_size(MomentsView::size(p, k)) {
    const size_t length = windows.length, suffix = (p + k) * (p + line) * cpu().lanes;
    for (size_t g = 0; g + 1 < windows.starts.size(); ++g)
      expanding &= windows.starts[g + 1] - windows.starts[g] <= length;
    size_t run = std::clamp(suffix_budget / suffix, shortest_run, longest_run), tail = 0;
    if (!expanding) {
      // Longer runs need more suffixes and fewer cores. The square root balances the two.
      run = std::max(run, static_cast<size_t>(std::sqrt(real(length / line))));
      run = length / divide_up(length, run);
      core_runs = length / run - 1;
      tail = length - 1 - core_runs * run;
    }
    batch_runs = std::max({batch_budget / (2 * moments_size), core_runs, 2 * cpu().lanes});
    job = {.source = windows.table->source(windows.order),
           .p = p,
           .k = k,
           .problem = windows.problem(),
           .length = run,
           .tail_length = tail,
           .core_length = core_runs * run,
           .log_decay = windows.log_decay,
           .min_rows = windows.min_rows,
           .out = windows.out,
           .target_low = windows.target_low};
  }

  size_t p, k, moments_size;
  bool expanding = true;
  size_t core_runs = 0, batch_runs = 0;
  kernels::WindowJob job{};
};

/// Works through the runs a batch at a time, so that memory does not grow with the rows.
class Batches {
 public:
  Batches(const Windows& windows, Workers& workers)
      : windows_(windows), workers_(workers), cut_(windows), job_(cut_.job) {}

  kernels::Tally solve() {
    kernels::Tally total;
    for (size_t g = 0; g + 1 < windows_.starts.size(); ++g) {
      const size_t start = windows_.starts[g], rows = windows_.starts[g + 1] - start;
      for (size_t done = 0; done < rows; done += job_.length) {
        const auto head = static_cast<std::ptrdiff_t>(start + done);
        runs_.push_back({static_cast<std::ptrdiff_t>(start),
                         head - static_cast<std::ptrdiff_t>(job_.core_length + job_.tail_length),
                         head, std::min(job_.length, rows - done),
                         std::max(windows_.warm_up, done) - done, nullptr, nullptr});
        if (runs_.size() == cut_.batch_runs) total += solve_batch();
      }
    }
    if (!runs_.empty()) total += solve_batch();
    return total;
  }

 private:
  kernels::Tally solve_batch() {
    if (cut_.expanding || cut_.core_runs > 0) make_cores();
    return run_all(job_, std::exchange(runs_, {}));
  }

  kernels::Tally run_all(const kernels::WindowJob& job, std::vector<WindowRun> runs) {
    // Lanes move in step, so runs of like length go together.
    std::ranges::stable_sort(runs, std::greater(), &WindowRun::count);
    const size_t lanes = cpu().lanes, space = round_up(cpu().window_space(job));
    const size_t tasks = divide_up(runs.size(), lanes);
    double* memory = space_.reserve(workers_.count(tasks) * fenced(space));
    std::vector<kernels::Tally> tallies(tasks);
    workers_.run(tasks, [&](size_t task, size_t worker) {
      // Wide windows are slow to solve, so each panel of a factorisation is a chance to cancel.
      std::pair<Workers*, size_t> thread{&workers_, worker};
      kernels::WindowJob own = job;
      own.problem.parallel.self = &thread;
      own.problem.parallel.run = [](void* self, size_t count, void (*part)(void*, size_t),
                                    void* argument) {
        const auto [workers, id] = *static_cast<decltype(thread)*>(self);
        workers->checkpoint(id);
        for (size_t index = 0; index < count; ++index) part(argument, index);
      };
      double* unused = memory + worker * fenced(space);
      tallies[task] =
          cpu().run_windows(own, &runs[task * lanes], std::min(lanes, runs.size() - task * lanes),
                            carve(unused, space));
    });
    kernels::Tally total;
    for (const kernels::Tally& tally : tallies) total += tally;
    if (!total.fault) return total;
    find_fault(*windows_.table, workers_, true);
    fail(
        "a value is too large or too small for float64 to hold its weighted square; rescale the "
        "data");
  }

  MomentsView sums_at(const Buffer& buffer, size_t index) const {
    return MomentsView(buffer.data(), job_.p, job_.k) + index;
  }

  /// into += other, faded by so many runs.
  void add_faded(MomentsView into, ConstMomentsView other, size_t age, MomentsView scratch) const {
    scratch.assign(other);
    if (job_.log_decay != 0) decay(scratch, std::exp(job_.log_decay * real(age * job_.length)));
    merge(into, scratch);
  }

  /// Each run but the first of its series gets a core. Slot i first holds the total of the run
  /// before it, then a suffix sum. A series that began in the last batch starts with slots for the
  /// earlier runs of its first core or, if it expands, with that batch's last core.
  void make_cores() {
    const auto step = static_cast<std::ptrdiff_t>(job_.length);
    std::vector<WindowRun> summing;
    const auto add_slot = [&](std::ptrdiff_t start, std::ptrdiff_t head) {
      if (head >= start) summing.push_back({start, head, head, job_.length, 0, nullptr, nullptr});
    };
    const WindowRun& first = runs_.front();
    for (auto back = static_cast<std::ptrdiff_t>(cut_.core_runs); back > 1; --back)
      add_slot(first.start, first.head - back * step);
    size_t slot = summing.size();
    for (const WindowRun& run : runs_) add_slot(run.start, run.head - step);
    if (summing.empty()) return;

    const size_t size = cut_.moments_size;
    totals_.reserve(summing.size() * size);
    std::fill_n(cores_.reserve(summing.size() * size), summing.size() * size, 0.0);
    spare_.reserve(2 * size);
    const MomentsView scratch = sums_at(spare_, 0), carried = sums_at(spare_, 1);
    for (size_t i = 0; i < summing.size(); ++i) summing[i].total = sums_at(totals_, i).data();
    for (WindowRun& run : runs_) {
      if (run.head > run.start) run.core = sums_at(cores_, slot++).data();
    }
    kernels::WindowJob sums = job_;
    sums.tail_length = 0;
    sums.out = {};
    run_all(sums, summing);

    if (cut_.expanding && first.head - step > first.start)
      add_faded(sums_at(cores_, 0), carried, 1, scratch);
    for (size_t begin = 0, end = 0; begin < summing.size(); begin = end) {
      while (end < summing.size() && summing[end].start == summing[begin].start) ++end;
      sum_cores(totals_, begin, end, scratch);
    }
    carried.assign(sums_at(cores_, summing.size() - 1));
  }

  /// Core i is the sum of the last `core_runs` totals up to i, within slots [begin, end).
  void sum_cores(const Buffer& totals, size_t begin, size_t end, MomentsView scratch) const {
    const size_t span = cut_.expanding ? end - begin : cut_.core_runs;
    for (size_t first = begin; first < end; first += span) {
      const size_t last = std::min(first + span, end);
      for (size_t i = first; i < last; ++i) {
        if (i > first) add_faded(sums_at(cores_, i), sums_at(cores_, i - 1), 1, scratch);
        merge(sums_at(cores_, i), sums_at(totals, i));
        if (i % poll_interval == 0) workers_.poll();
      }
      if (first == begin) continue;
      // The stretch before becomes its suffix sums, as of its last run.
      for (size_t i = first - 1; i > first - span; --i) {
        const MomentsView suffix = sums_at(totals, i);
        if (job_.log_decay != 0)
          decay(suffix, std::exp(job_.log_decay * real((first - 1 - i) * job_.length)));
        if (i + 1 < first) merge(suffix, sums_at(totals, i + 1));
        const size_t user = i + span - 1;
        if (user < last) add_faded(sums_at(cores_, user), suffix, user + 1 - first, scratch);
      }
    }
  }

  const Windows& windows_;
  Workers& workers_;
  Cut cut_;
  const kernels::WindowJob& job_;
  std::vector<WindowRun> runs_;
  Buffer totals_, cores_, spare_, space_;
};

}  // namespace

bool suits_lanes(const Windows& windows) {
  const Cut cut(windows);
  const size_t batch = 2 * (cut.batch_runs + cut.core_runs) * cut.moments_size;
  return cut.p + cut.k <= always_in_lanes ||
         batch + 2 * cpu().window_space(cut.job) <= lanes_budget;
}

kernels::Tally solve_in_lanes(const Windows& windows, Workers& workers) {
  return Batches(windows, workers).solve();
}

}  // namespace gramfit::detail
