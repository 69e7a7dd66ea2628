#pragma once

#include <cmath>
#include <cstdint>
#include <span>
#include <vector>

#include "gramfit/fits.hpp"
#include "kernels/dispatch.hpp"
#include "support/buffer.hpp"
#include "support/workers.hpp"

namespace gramfit::detail {

/// How the positions of some series age, and when they leave a window: by rows, or by their times.
class Timeline {
 public:
  /// `starts` has the first position of each series and then the end, and `order` may give the row
  /// at each position. Throws Error if the window makes no sense or a time goes back.
  Timeline(const Window& window, std::span<const size_t> starts, const size_t* order,
           Workers& workers);

  kernels::Reach reach() const { return reach_; }
  /// The most rows in any window.
  size_t longest() const { return longest_; }
  /// For each series, the first position whose window is to be solved.
  std::span<const size_t> solved_from() const { return solved_from_; }

  bool fades() const { return log_decay_ != 0; }
  /// The logarithm of the factor by which a row fades from one position to a later one.
  double log_fade(size_t from, size_t to) const {
    const double elapsed = whole_  ? static_cast<double>(gap(whole_, from, to))
                           : real_ ? gap(real_, from, to)
                                   : static_cast<double>(to - from);
    return elapsed > 0 && fades() ? log_decay_ * elapsed : 0;
  }
  double fade(size_t from, size_t to) const { return std::exp(log_fade(from, to)); }
  /// That factor for the step to each position; null if it is `fade(0, 1)` for all.
  const double* steps() const { return steps_.data(); }

 private:
  static std::uint64_t gap(const std::int64_t* stamps, size_t from, size_t to) {
    return static_cast<std::uint64_t>(stamps[to]) - static_cast<std::uint64_t>(stamps[from]);
  }
  static double gap(const double* stamps, size_t from, size_t to) {
    return stamps[to] - stamps[from];
  }

  template <class T>
  void take(const Times<T>& times, const size_t* order, Workers& workers, const T*& stamps);
  template <class T>
  void find_firsts(const T* stamps, T span, Workers& workers);
  template <class T>
  void wait_for_span(const T* stamps, T span);
  /// Calls `visit(start of the series, begin, end)` for pieces that cover all positions.
  void each_piece(Workers& workers, Callback<size_t, size_t, size_t> visit) const;

  std::span<const size_t> starts_;
  double log_decay_ = 0;
  const std::int64_t* whole_ = nullptr;
  const double* real_ = nullptr;
  kernels::Reach reach_;
  size_t longest_ = 0;
  std::vector<size_t> solved_from_;
  Buffer ordered_, firsts_, steps_;
};

}  // namespace gramfit::detail
