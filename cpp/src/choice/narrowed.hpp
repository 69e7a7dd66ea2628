#pragma once

#include <span>
#include <vector>

#include "input/table.hpp"
#include "support/buffer.hpp"
#include "support/workers.hpp"

namespace gramfit::detail {

/// The table of a cross-validation. A penalty does not change if the columns are rotated, so where
/// they outnumber the rows, their place is taken by a square matrix whose rows have the same
/// products with each other.
class Narrowed {
 public:
  Narrowed(const Matrix& X, const Matrix& y, std::span<const double> alphas, const Options& options,
           Workers& workers);

  const Table& table() const { return table_; }
  /// Of the rows as they were given.
  size_t dropped(double found) const { return dropped_ + static_cast<size_t>(found); }

 private:
  void narrow(bool intercept, Workers& workers);

  Table table_;
  std::vector<double> counts_, values_;
  size_t dropped_ = 0;
};

}  // namespace gramfit::detail
