// Moving windows over series of rows, and the ways to solve them. None ever subtracts a row.
#pragma once

#include <span>

#include "input/table.hpp"
#include "many/timeline.hpp"
#include "support/workers.hpp"
#include "values/centre_view.hpp"
#include "values/solution.hpp"

namespace gramfit::detail {

struct Windows {
  const Table* table;
  Shape shape;
  const size_t* order;             ///< The row at each position, or null.
  std::span<const size_t> starts;  ///< The first position of each series, then the end of the last.
  std::span<const size_t> solved_from;  ///< In each series, earlier windows are not solved.
  const Timeline* timeline;
  size_t longest;  ///< The most rows in a window.
  double min_rows;
  kernels::WindowOutput out;
  const double* target_low = nullptr;  ///< If given, second terms for the only target, by row.

  size_t row(size_t position) const { return order ? order[position] : position; }
  /// Of the window that ends at a position. There may be no factors.
  RecordView record(size_t position) const {
    return RecordView(out.records, shape) + out.place(position);
  }
  FactorView factor(size_t position) const {
    const size_t at = out.place(position) * centred_factor_size(shape.p, shape);
    return {out.factors ? out.factors + at : nullptr, shape.p};
  }
  /// The first position in the window that ends at `position`, in a series from `start`.
  size_t first_in(size_t position, size_t start) const {
    return timeline->reach().first_in(position, start);
  }
  kernels::Problem problem() const {
    return {.intercept = shape.intercept,
            .rounding = table->rounding(),
            .aliased_value = not_a_number,
            .mark_weak = true};
  }
};

/// Whether the memory of `solve_in_lanes` is modest.
bool suits_lanes(const Windows& windows);

// These write each window's record, with weak targets marked. Of the tally they fill `dropped` and
// `weak`. They throw Error on an invalid value.

/// A run of windows in each vector lane: quickest, but it holds many moments at once.
kernels::Tally solve_in_lanes(const Windows& windows, Workers& workers);
/// One window at a time, for wide data.
kernels::Tally solve_singly(const Windows& windows, Workers& workers);

inline kernels::Tally solve_windows(const Windows& windows, Workers& workers) {
  return suits_lanes(windows) ? solve_in_lanes(windows, workers) : solve_singly(windows, workers);
}

/// Refits the marked targets from the rows, and clears the marks.
void repair_windows(const Windows& windows, Workers& workers);

}  // namespace gramfit::detail
