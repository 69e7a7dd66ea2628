#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include "support/numbers.hpp"
#include "values/generated.hpp"

namespace gramfit::detail {

/// Compressed rows, checked. `indices` and `values` are the caller's or those below them.
struct SparseTable {
  size_t cols = 0;
  std::vector<size_t> starts;
  const std::uint32_t* indices = nullptr;
  const double* values = nullptr;
  std::vector<std::uint32_t> own_indices;
  std::vector<double> own_values;
  std::vector<double> remainders;  ///< Of long integers; empty if none was rounded.
  size_t longest_row = 0;
  bool ascending = true;  ///< Each row's indices rise, so none is repeated.

  size_t rows() const { return starts.size() - 1; }
};

/// What a `Sparse` holds: a table, and perhaps a code and a factor for each row.
class SparseData final : public Generator {
 public:
  /// What some values are like. Only usual ones have squares that float64 is sure to hold.
  struct Range {
    bool finite = true, usual = true;
    void take(std::span<const double> values);
  };

  void write(const Request& request) const override;
  void write_remainders(const Request& request) const override;

  /// Calls `visit(column, value)` for each entry of a row. Those of one column add up.
  template <class Visit>
  void each_entry(size_t row, Visit visit) const {
    const SparseTable& from = *table;
    const double factor = factors ? factors[row] : 1;
    // A gap is a gap even where it multiplies nothing but zeros.
    if (!is_finite(factor) && from.cols > 0) return visit(0U, factor);
    if (codes && codes[row] < 0) return;
    const size_t at = codes ? static_cast<size_t>(codes[row]) : row;
    for (size_t e = from.starts[at], end = from.starts[at + 1]; e < end; ++e) {
      visit(from.indices[e], from.values[e] * factor);
      if (!from.remainders.empty()) visit(from.indices[e], from.remainders[e] * factor);
    }
  }
  /// No fewer than the entries of some rows.
  size_t most_entries(size_t first, size_t count) const;

  size_t rows = 0;
  std::shared_ptr<const SparseTable> table;
  const std::int32_t* codes = nullptr;
  const double* factors = nullptr;
  Range range;
  std::vector<Column> columns;
};

/// Null unless the column is one of a `Sparse`.
inline const SparseData* sparse_of(const Column& column) {
  const Generator* generator = generator_of(column);
  return generator && generator->is_sparse ? static_cast<const SparseData*>(generator) : nullptr;
}

}  // namespace gramfit::detail
