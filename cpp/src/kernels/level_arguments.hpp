// What the kernels for sparse columns and levels take.
#pragma once

#include <cstdint>

#include "support/lines.hpp"

namespace gramfit::kernels {

using namespace detail;

/// The nonzeros of some rows. Row i has those from `starts[i]` to `starts[i + 1]`.
struct Entries {
  const size_t* starts;  ///< If null, row i has just a 1, in `slots[i]`.
  const std::uint32_t* slots;
  const double* values;
  size_t rows;
  const double* roots = nullptr;  ///< If given, a row whose root is 0 is skipped.
};

/// A table has a *line* for each level or slot: so many doubles, for some variables and then the
/// weight. An extended table has three such runs for each, which add up.
GRAMFIT_INLINE constexpr size_t level_step(size_t variables, size_t lanes) {
  return round_up(variables + 1, lanes);
}

/// Turns `count` columns of a block into lines, times the rows' weights. An absent row gives zeros.
struct WeightedRows {
  const double *x, *low;  ///< `low` may be null.
  size_t count, rows;
  const double* roots;
  double* out;  ///< A line for each row, or in extended precision two: its high and low parts.
  const double* shifts = nullptr;   ///< Extended only: what to take from each column first.
  const double* factors = nullptr;  ///< Plain only: they take the place of the weights.
};

/// Where the products of slots lie: each one's squares, and then its products with those of the
/// first `shared` slots that come before it.
struct PairCells {
  size_t slots, shared;

  GRAMFIT_INLINE static size_t squares(size_t slot) { return slot; }
  GRAMFIT_INLINE size_t product(size_t later, size_t earlier) const {
    const size_t length = later < shared ? later : shared;
    return slots + length * (length - 1) / 2 + (later - length) * shared + earlier;
  }
  GRAMFIT_INLINE size_t size() const { return product(slots, 0); }
};

/// Takes the line of each row's level from `count` columns of a block. A whole vector past the last
/// of those columns must be readable in each line.
struct LevelLines {
  double *x, *low;  ///< `low` is null in plain precision.
  size_t count, rows;
  const std::uint32_t* codes;
  const double *table, *table_low;
  size_t step;
};

}  // namespace gramfit::kernels
