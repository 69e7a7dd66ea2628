#pragma once

#include <memory>
#include <span>
#include <vector>

#include "input/sparse_data.hpp"
#include "input/table.hpp"
#include "support/buffer.hpp"

namespace gramfit::detail {

/// A table in two parts: some of its sparse columns, which are read as entries and numbered as
/// *slots*, and a table of all else.
class SparseRows {
 public:
  /// The columns of X that can be slots.
  static std::vector<size_t> candidates(const Table& table);
  /// How many entries the table's sparse columns have in a row, at most on average.
  static double entries_per_row(const Table& table);
  double entries_per_row() const { return entries_per_row_; }

  /// `columns` are among the candidates, and become the slots in that order.
  SparseRows(const Table& table, std::vector<size_t> columns);

  /// The column of the whole table that each slot is.
  const std::vector<size_t>& columns() const { return columns_; }
  /// It may have a last target of its own, which holds the gaps of the sparse columns.
  const Table& dense() const { return dense_; }
  /// The variable of the whole table that each of its others is.
  const std::vector<size_t>& dense_variables() const { return dense_variables_; }

  /// The entries of some rows, valid while `memory` is. `roots` may be null.
  kernels::Entries read(size_t first, size_t rows, const double* roots, Buffer& memory) const;

 private:
  struct Part {
    const SparseData* data;
    std::vector<std::uint32_t> slots;  ///< Of each of its columns.
  };
  static constexpr std::uint32_t no_slot = UINT32_MAX;

  std::vector<size_t> columns_, dense_variables_;
  double entries_per_row_;
  std::vector<Part> parts_;
  bool in_place_ = false;  ///< The slots are the columns of one matrix, as they lie.
  std::unique_ptr<Generator> gaps_;
  Table dense_;
};

}  // namespace gramfit::detail
