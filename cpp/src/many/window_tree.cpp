// Windows of wide data, with only a few moments in memory. The windows that end in a range of
// positions share the rows from the start of the last to the end of the first. The range is split
// into parts, each of which adds the further rows that its own windows share, down to single
// windows. Adding a row is O(p^2) and solving a window O(p^3), so the repeated rows cost little.
#include <algorithm>
#include <cmath>
#include <memory>

#include "input/faults.hpp"
#include "many/windows.hpp"
#include "passes/row_pass.hpp"
#include "solve/solver.hpp"

namespace gramfit::detail {
namespace {

/// Doubles for the moments of all levels, though there are never fewer than `least_levels`.
constexpr size_t levels_budget = 1 << 21, least_levels = 3, most_levels = 8;

/// Positions [begin, end) of the series from `start`, whose windows are solved from `solved` on.
struct Span {
  size_t start, solved, begin, end;
};

/// One thread's means of solving ranges.
class Tree {
 public:
  Tree(const Windows& windows, size_t range_length)
      : windows_(windows),
        source_(windows.table->source(windows.order)),
        size_(MomentsView::size(windows.shape.p, windows.shape.k)),
        levels_(std::clamp(levels_budget / size_, least_levels, most_levels)),
        parts_(1 + static_cast<size_t>(std::pow(real(range_length), 1 / real(levels_ - 1)))),
        states_(levels_ * size_),
        block_(RowBlock::size(*windows.table, 0)),
        plan_(kernels::reader_size(source_.width)),
        row_(2 * source_.width) {}

  /// `solver` has the threads for each solve, and `check` is a chance to cancel.
  void solve_range(Span range, Workers& solver, Callback<> check) {
    state(0).clear();
    state(0).long_means() = source_.long_integers ? 1 : 0;
    add_rows(0, windows_.first_in(range.end - 1, range.start), range.begin + 1, range.begin, check);
    descend(0, range, solver, check);
  }

  bool weak = false;

 private:
  MomentsView state(size_t level) const {
    return MomentsView(states_.data(), windows_.shape.p, windows_.shape.k) + level;
  }

  /// The level holds the rows that the range's windows share, faded as of the first window.
  // NOLINTNEXTLINE(misc-no-recursion): at most `levels_` deep.
  void descend(size_t level, Span range, Workers& solver, Callback<> check) {
    if (range.end - range.begin == 1) return solve_window(state(level), range, solver);
    const size_t step = divide_up(range.end - range.begin, parts_);
    const size_t shared = windows_.first_in(range.end - 1, range.start);
    for (size_t begin = range.begin; begin < range.end; begin += step) {
      const Span part{range.start, range.solved, begin, std::min(begin + step, range.end)};
      check();
      state(level + 1).assign(state(level));
      if (windows_.timeline->fades())
        decay(state(level + 1), windows_.timeline->fade(range.begin, begin));
      add_rows(level + 1, windows_.first_in(part.end - 1, range.start), shared, begin, check);
      add_rows(level + 1, range.begin + 1, begin + 1, begin, check);
      descend(level + 1, part, solver, check);
    }
  }

  /// Adds positions [first, end), faded as of the position `now`.
  void add_rows(size_t level, size_t first, size_t end, size_t now, Callback<> check) {
    const MomentsView sums = state(level);
    const size_t width = source_.width;
    kernels::Reader reader{source_, {}, cpu().block_rows, 0, 0, plan_.data()};
    kernels::Tally unused;
    for (; first < end; first += cpu().block_rows) {
      const RowBlock block(reader, block_.data(), first, std::min(cpu().block_rows, end - first),
                           unused);
      for (size_t i = 0; i < block.rows; ++i) {
        if (block.roots()[i] == 0 && !block.absent(i)) sums.dropped() += 1;
        if (block.roots()[i] == 0) continue;
        for (size_t j = 0; j < width; ++j) {
          row_[j] = block.column(j)[i];
          row_[width + j] = block.remainders(j) ? block.remainders(j)[i] : 0;
        }
        if (windows_.target_low) row_.back() = windows_.target_low[windows_.row(first + i)];
        const double count = block.count(i) * windows_.timeline->fade(first + i, now);
        cpu().merge_row(sums.layout(), row_.data(), &row_[sums.p], &row_[width],
                        block.weight(i) * count, true);
        sums.count_row(block.weight(i), count);
        check();
      }
    }
  }

  void solve_window(ConstMomentsView sums, Span window, Workers& solver) {
    const RecordView record = windows_.record(window.begin);
    const FactorView factor = windows_.factor(window.begin);
    if (factor.data()) CentreView(factor, windows_.shape).take(sums);
    if (window.begin < window.solved || sums.rows() < windows_.min_rows) {
      if (factor.data()) factor.clear();
      return record.leave_unmade(sums.nobs());
    }
    solve(sums, windows_.problem(), Precision::extended, solver, space_, record, factor);
    weak |= record.any_marked();
  }

  const Windows& windows_;
  Source source_;
  size_t size_, levels_, parts_;
  Buffer states_, block_, plan_, space_;
  std::vector<double> row_;
};

}  // namespace

kernels::Tally solve_singly(const Windows& windows, Workers& workers) {
  const Rows all(*windows.table, windows.starts.front(),
                 windows.starts.back() - windows.starts.front(), windows.order);
  find_fault(all, workers, true);
  kernels::Tally tally = each_block(all, workers, {0, 0, [](const RowBlock&, RowTotals&) {}}).tally;

  // Each range adds a whole window's rows, and a solve costs as much as some p / 3 of them. So
  // with this many columns for each range to a window, adding rows takes a quarter of the time.
  constexpr size_t columns_per_range = 12;
  const size_t length = divide_up(windows.longest, windows.shape.p / columns_per_range + 1);
  std::vector<Span> ranges;
  for (size_t g = 0; g + 1 < windows.starts.size(); ++g) {
    const size_t start = windows.starts[g], end = windows.starts[g + 1];
    for (size_t begin = start; begin < end; begin = ranges.back().end) {
      const size_t stop = first_where(begin, std::min(begin + length, end), [&](size_t position) {
        return windows.first_in(position, start) > begin;
      });
      ranges.push_back({start, windows.solved_from[g], begin, stop});
    }
  }
  // Where the solver can use the threads, they share one tree.
  const bool shared = workers.for_solver(windows.shape.p).run != nullptr;
  std::vector<std::unique_ptr<Tree>> trees(shared ? 1 : workers.count(ranges.size()));
  const auto solve_range = [&](size_t index, size_t worker) {
    if (!trees[worker]) trees[worker] = std::make_unique<Tree>(windows, length);
    Workers alone;
    trees[worker]->solve_range(ranges[index], shared ? workers : alone,
                               [&] { workers.checkpoint(worker); });
  };
  if (shared) {
    for (size_t index = 0; index < ranges.size(); ++index) solve_range(index, 0);
  } else {
    workers.run(ranges.size(), solve_range);
  }
  for (const auto& tree : trees) tally.weak |= tree && tree->weak;
  return tally;
}

}  // namespace gramfit::detail
