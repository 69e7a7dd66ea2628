#pragma once

#include <vector>

#include "effects/factors.hpp"
#include "kernels/dispatch.hpp"

namespace gramfit::detail {

/// The products of one factor's dummies with those of all later factors: for each of its levels,
/// the weight that it shares with each later level. Slots count from the second factor's first
/// level. A level's entries come factor by factor.
class Links {
 public:
  /// Those of the levels [first, first + levels).
  struct Piece {
    size_t first = 0, levels = 0;
    Buffer memory;
    kernels::Entries entries{};
  };

  /// `pieces` is how many to make, of about as many rows each.
  Links(const Factors& factors, size_t factor, size_t pieces, Workers& workers);

  const std::vector<Piece>& pieces() const { return pieces_; }
  size_t entries() const;

  /// Calls `visit(level, entries)` for some levels of a piece at a time, from `level` on. Their
  /// lines stay in the first-level cache.
  template <class Visit>
  static void each_run(const Piece& piece, Visit visit) {
    for (size_t done = 0; done < piece.levels; done += run_levels) {
      kernels::Entries run = piece.entries;
      run.starts += done;
      run.rows = std::min(run_levels, piece.levels - done);
      visit(piece.first + done, run);
    }
  }
  static constexpr size_t run_levels = 128;

 private:
  std::vector<Piece> pieces_;
};

}  // namespace gramfit::detail
