#pragma once

#include <span>
#include <vector>

#include "input/row_copy.hpp"
#include "input/table.hpp"
#include "support/workers.hpp"
#include "values/double_double.hpp"

namespace gramfit::detail {

/// The sparse columns of a wide table that can be centred without filling them in: those whose
/// mean is no larger than their spread.
struct CentredEntries {
  /// Whether so few of the table's values are nonzero that entries are the better copy.
  static bool suit(const Table& table);

  /// A row takes part unless its root is 0. `weight` is the sum of their squares.
  CentredEntries(const Table& table, std::span<const double> roots, DoubleDouble weight,
                 bool intercept, Workers& workers);

  /// For each column. The others are of no use where `kept` is false.
  std::vector<bool> kept;
  std::vector<DoubleDouble> means;
  std::vector<double> squares;
  /// Of the kept columns, by the table's rows, and not yet weighted.
  RowCopy::Entries entries;
};

}  // namespace gramfit::detail
