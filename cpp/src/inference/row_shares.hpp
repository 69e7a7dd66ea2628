#pragma once

#include <vector>

#include "passes/accumulator.hpp"
#include "passes/row_pass.hpp"
#include "values/solution.hpp"

namespace gramfit::detail {

/// A parameter is the sum of w u y over the rows, and u is a row's *share* in it. Here u is worked
/// out in double-double, so a wild row that has no share passes no rounding on to the robust error.
class RowShares {
 public:
  /// Columns that `write` needs.
  static constexpr size_t columns = 2;

  /// Whether some residuals have digits of their own, and yet are lost beside the largest.
  static bool needed(const Solution& solution, size_t target, const Table& table, Workers& workers);

  /// Takes the moments again. If the solution came from the plain pass, it also gives the target
  /// better parameters, since theirs are only good beside the classical errors.
  RowShares(Solution& solution, size_t target, const Table& table, Workers& workers);

  /// False if the squares of a column are out of range.
  bool usable() const { return usable_; }
  /// Turns to a parameter. The shares are divided by `length`, that of its row of the basis.
  void choose(size_t param, double length);
  /// Writes the shares, negated, to the first of `columns` columns. The block must not be centred.
  void write(const RowBlock& block, double* out) const;
  /// The least robust error from these shares that is more than rounding.
  double least_error() const;

 private:
  void solve_moments();

  const Solution& solution_;
  size_t target_;
  const Table& table_;
  Workers& workers_;
  Accumulator accumulator_;
  bool usable_;
  Buffer space_;
  OwnedRecord record_;
};

}  // namespace gramfit::detail
