#pragma once

#include <deque>
#include <vector>

#include "many/window_lanes.hpp"

namespace gramfit::detail {

/// Sums the *cores* of runs: the positions from the end of each tail to its head. Both ends only
/// move on, so the cores are those of a queue. It is held as two stacks, and nothing is ever
/// subtracted.
class Cores {
 public:
  /// `runs` are in the order of their positions. The rows are summed in pieces of at most
  /// `piece_rows`, `lot` pieces at a time.
  Cores(const Windows& windows, kernels::WindowJob job, std::span<const WindowRun> runs,
        size_t piece_rows, size_t lot, RunSolver& solver);

  /// Writes the core of the next run that has one.
  void write_next(const WindowRun& run, MomentsView out);

 private:
  /// The moments of positions [begin, end), faded as far as the last.
  struct Sum {
    size_t begin = 0, end = 0;
    Buffer memory;
  };
  struct Piece {
    size_t begin, end;
    bool starts_core;
  };

  MomentsView view(const Buffer& memory) const { return {memory.data(), job_.p, job_.k}; }
  Sum empty_sum(size_t position);
  void append(Sum& sum, ConstMomentsView later, size_t end) const;
  void take_piece();
  void turn_over();

  const Timeline& timeline_;
  kernels::WindowJob job_;
  size_t lot_;
  RunSolver& solver_;
  std::vector<Piece> pieces_;
  size_t taken_ = 0;
  Buffer totals_;  ///< Of a lot of pieces.

  /// `older` has a sum from each start of a core as far as `newer` begins. `newer` has the sums
  /// from one start to the next, and `all_newer` their total.
  std::deque<Sum> older_, newer_;
  Sum all_newer_;
  std::vector<Buffer> unused_;
};

}  // namespace gramfit::detail
