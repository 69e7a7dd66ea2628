// Columns that are mostly zeros. Moments and predictions cost only as much as their nonzeros.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>

#include "gramfit/export.hpp"
#include "gramfit/views.hpp"

namespace gramfit {

namespace detail {
class SparseData;
}

/// It converts to a `Matrix`, and its columns may stand in a list beside dense ones. Like a view,
/// it may borrow the memory that it is given. Indices may come in any order, and the values of a
/// repeated one add up. An index that is out of range is an Error.
class GRAMFIT_API Sparse {
 public:
  /// CSR: row i has the entries from `starts[i]` to `starts[i + 1]`, and `indices` their columns.
  static Sparse by_rows(std::size_t cols, const Column& starts,
                        std::span<const std::int32_t> indices, const Column& values);
  /// CSC: likewise column by column, with the rows in `indices`.
  static Sparse by_columns(std::size_t rows, const Column& starts,
                           std::span<const std::int32_t> indices, const Column& values);
  /// COO: the row, the column and the value of each entry.
  static Sparse triplets(std::size_t rows, std::size_t cols, std::span<const std::int32_t> row_of,
                         std::span<const std::int32_t> col_of, const Column& values);
  /// A category: row i is row `codes[i]` of `levels`, or zeros if that is negative. `factors`, if
  /// given, multiply the rows, which makes the category's interaction with a number.
  static Sparse coded(std::span<const std::int32_t> codes, const Sparse& levels,
                      std::span<const double> factors = {});
  /// The same for dummies: a column for each code from `first` up to `levels`.
  static Sparse dummies(std::span<const std::int32_t> codes, std::size_t levels,
                        std::size_t first = 0, std::span<const double> factors = {});

  std::size_t rows() const;
  std::size_t cols() const { return columns().size(); }
  /// Views that are valid while this or a copy of it lives.
  std::span<const Column> columns() const;
  operator Matrix() const { return {columns(), rows()}; }

 private:
  explicit Sparse(std::shared_ptr<detail::SparseData> data);

  std::shared_ptr<const detail::SparseData> data_;
};

}  // namespace gramfit
