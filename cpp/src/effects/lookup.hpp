#pragma once

#include <span>
#include <vector>

#include "input/key_slots.hpp"
#include "passes/row_pass.hpp"
#include "values/effects.hpp"

namespace gramfit::detail {

/// Finds the fitted levels of new rows.
class EffectsLookup {
 public:
  /// Throws Error unless there are keys just if there are effects, and one for each factor and row.
  EffectsLookup(const Effects* effects, std::span<const Keys> keys, size_t rows, Workers& workers);

  static constexpr size_t unknown = SIZE_MAX;
  /// Its place among a factor's keys, or `unknown`.
  size_t level(size_t factor, size_t row) const {
    return levels_[factor][slots_[factor].of_row(row)];
  }
  /// Whether the data say what the sum of a row's effects is.
  bool is_known(size_t row) const;

  /// Takes the known effects of a block's rows from two columns: the high and the low terms.
  void subtract(const RowBlock& block, size_t target, double* left) const;
  /// Writes NaN for the rows that are not known, to a row-major array of so many targets.
  void blank(const RowBlock& block, size_t targets, std::span<double> out) const;

 private:
  const Effects* effects_;
  std::vector<KeySlots> slots_;
  std::vector<std::vector<size_t>> levels_;
  bool all_known_ = true;
};

}  // namespace gramfit::detail
