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
#include <numbers>

#include "faults.hpp"
#include "fitter.hpp"
#include "gramfit/fits.hpp"
#include "grouping.hpp"
#include "message.hpp"
#include "solutions.hpp"

namespace gramfit {

using namespace detail;
using kernels::WindowRun;

namespace {

void check_window(const Window& window, size_t rows) {
  if (window.length == size_t{0}) fail("window is 0; it must be at least 1");
  if (window.min_rows == size_t{0}) fail("min_rows is 0; it must be at least 1");
  if (window.length && window.min_rows && *window.min_rows > *window.length) {
    fail("min_rows is ", *window.min_rows, " but a window holds only ", *window.length, " rows");
  }
  if (window.half_life && !(*window.half_life > 0))
    fail("half_life is ", *window.half_life, "; it must be positive");
  if (!window.groups.empty()) require_size("groups", window.groups.size(), rows);
}

class Rolling {
 public:
  Rolling(const Table& table, const Window& window, Solutions& out, Workers& workers)
      : table_(table),
        workers_(workers),
        grouping_(window.groups, workers),
        layout_{nullptr, out.p, out.k} {
    if (window.groups.empty()) grouping_.starts = {0, table.rows()};
    size_t longest = 0;
    for (size_t g = 0; g + 1 < grouping_.starts.size(); ++g) {
      longest = std::max(longest, grouping_.starts[g + 1] - grouping_.starts[g]);
    }
    // A run's suffixes should stay in the second-level cache. But each run also keeps two states,
    // which for wide data must not outweigh its rows, or failing that, the suffixes.
    const size_t suffix_size = layout_.width() * (out.p + 8) * cpu().lanes;
    const size_t least =
        std::min(layout_.width(), static_cast<size_t>(std::sqrt(real(table.rows()) / 8)));
    size_t run =
        std::max(std::clamp((size_t{1} << 17U) / suffix_size, size_t{16}, size_t{256}), least);
    const size_t length = window.length.value_or(longest);
    expanding_ = length >= longest;
    size_t tail = 0;
    if (!expanding_) {
      run = length / divide_up(length, run);
      core_runs_ = length / run - 1;
      tail = length - 1 - core_runs_ * run;
    }
    job_ = {
        .source = table.source(grouping_.order()),
        .p = out.p,
        .k = out.k,
        .problem = {.intercept = out.intercept,
                    .rounding = table.rounding(),
                    .aliased_value = not_a_number},
        .length = run,
        .tail_length = tail,
        .core_length = core_runs_ * run,
        .log_decay = window.half_life ? std::max(-std::numbers::ln2 / *window.half_life, -1e3) : 0,
        .min_rows = real(window.min_rows.value_or(out.params() + 1)),
        .records = out.records.data(),
        .factors = out.factors.data()};
    cut_runs(window.length && !window.min_rows ? length - 1 : 0);
  }

  /// Returns the number of rows dropped.
  size_t fit() {
    if (expanding_ || core_runs_ > 0) make_cores();
    return run_all(job_, runs_);
  }

 private:
  void cut_runs(size_t warm_up) {
    for (size_t g = 0; g + 1 < grouping_.starts.size(); ++g) {
      const size_t start = grouping_.starts[g], rows = grouping_.starts[g + 1] - start;
      for (size_t done = 0; done < rows; done += job_.length) {
        const auto head = static_cast<std::ptrdiff_t>(start + done);
        runs_.push_back({static_cast<std::ptrdiff_t>(start),
                         head - static_cast<std::ptrdiff_t>(job_.core_length + job_.tail_length),
                         head, std::min(job_.length, rows - done), std::max(warm_up, done) - done,
                         nullptr, nullptr});
      }
    }
  }

  size_t run_all(const kernels::WindowJob& job, std::vector<WindowRun> runs) {
    // Lanes move in step, so runs of like length go together.
    std::ranges::stable_sort(runs, std::greater(), &WindowRun::count);
    const size_t lanes = cpu().lanes, space = kernels::round_up(cpu().window_space(job));
    const size_t tasks = divide_up(runs.size(), lanes);
    const Buffer memory(workers_.count(tasks) * kernels::fenced(space));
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
      double* unused = memory.data() + worker * kernels::fenced(space);
      tallies[task] =
          cpu().run_windows(own, &runs[task * lanes], std::min(lanes, runs.size() - task * lanes),
                            kernels::carve(unused, space));
    });
    kernels::Tally total;
    for (const kernels::Tally& tally : tallies) total += tally;
    if (!total.fault) return static_cast<size_t>(total.dropped);
    find_fault(table_, workers_, true);
    fail(
        "a value is too large or too small for float64 to hold its weighted square; rescale the "
        "data");
  }

  State state_at(const Buffer& buffer, size_t index) const {
    return {buffer.data() + index * layout_.size(), layout_.p, layout_.k};
  }

  /// into += other, faded by so many runs.
  void add_faded(State into, State other, size_t age, State scratch) const {
    std::copy_n(other.data, other.size(), scratch.data);
    if (job_.log_decay != 0)
      cpu().decay(scratch, std::exp(job_.log_decay * real(age * job_.length)));
    cpu().merge(into, scratch);
  }

  /// Each run but the first of its series gets a core. Slot i first holds the total of the run
  /// before it, then a suffix sum.
  void make_cores() {
    std::vector<size_t> later;
    for (size_t i = 0; i < runs_.size(); ++i) {
      if (runs_[i].head > runs_[i].start) later.push_back(i);
    }
    if (later.empty()) return;
    const Buffer totals(later.size() * layout_.size()), scratch(layout_.size());
    std::fill_n(cores_.reserve(later.size() * layout_.size()), later.size() * layout_.size(), 0.0);
    std::vector<WindowRun> summing;
    for (size_t i = 0; i < later.size(); ++i) {
      summing.emplace_back(runs_[later[i] - 1]).total = state_at(totals, i).data;
      summing.back().core = nullptr;
      runs_[later[i]].core = state_at(cores_, i).data;
    }
    kernels::WindowJob sums = job_;
    sums.tail_length = 0;
    sums.records = sums.factors = nullptr;
    run_all(sums, std::move(summing));

    for (size_t begin = 0, end = 0; begin < later.size(); begin = end) {
      while (end < later.size() && runs_[later[end]].start == runs_[later[begin]].start) ++end;
      sum_cores(totals, begin, end, state_at(scratch, 0));
    }
  }

  /// Core i is the sum of the last `core_runs_` totals up to i, within slots [begin, end).
  void sum_cores(const Buffer& totals, size_t begin, size_t end, State scratch) const {
    const size_t span = expanding_ ? end - begin : core_runs_;
    for (size_t first = begin; first < end; first += span) {
      const size_t last = std::min(first + span, end);
      for (size_t i = first; i < last; ++i) {
        if (i > first) add_faded(state_at(cores_, i), state_at(cores_, i - 1), 1, scratch);
        cpu().merge(state_at(cores_, i), state_at(totals, i));
        if (i % 1024 == 0) workers_.poll();
      }
      if (first == begin) continue;
      // The stretch before becomes its suffix sums, as of its last run.
      for (size_t i = first - 1; i > first - span; --i) {
        const State suffix = state_at(totals, i);
        if (job_.log_decay != 0)
          cpu().decay(suffix, std::exp(job_.log_decay * real((first - 1 - i) * job_.length)));
        if (i + 1 < first) cpu().merge(suffix, state_at(totals, i + 1));
        const size_t user = i + span - 1;
        if (user < last) add_faded(state_at(cores_, user), suffix, user + 1 - first, scratch);
      }
    }
  }

  const Table& table_;
  Workers& workers_;
  Grouping grouping_;
  State layout_;
  kernels::WindowJob job_{};
  bool expanding_ = false;
  size_t core_runs_ = 0;
  std::vector<WindowRun> runs_;
  Buffer cores_;
};

}  // namespace

Fits fit_rolling(const Matrix& X, const Matrix& y, const Window& window, const Options& options) {
  const Table table(X, &y, options);
  const Shape shape = fit_shape(table, options);
  check_window(window, table.rows());
  const auto out = std::make_shared<Solutions>(shape, table.rows(), window.keep_cov);
  Workers workers(options);
  out->dropped = Rolling(table, window, *out, workers).fit();
  return Fits(out);
}

}  // namespace gramfit
