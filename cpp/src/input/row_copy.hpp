#pragma once

#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "gramfit/sparse.hpp"
#include "input/sparse_data.hpp"
#include "support/buffer.hpp"
#include "values/double_double.hpp"

namespace gramfit::detail {

/// Rows Z that are fewer than their columns. Centred sparse rows are kept as entries S and what
/// centring takes away: Z = S - roots levels'. Z is then generated a block at a time. It is that
/// exactly for every reader, or sums that cancel would not agree.
class RowCopy final : public Generator {
 public:
  struct Entries {
    std::vector<std::int32_t> columns, rows;
    std::vector<double> values;

    void add(size_t column, size_t row, double value);
  };

  /// `values` starts with Z, column-major.
  RowCopy(size_t rows, size_t p, std::shared_ptr<const Buffer> values)
      : rows_(rows), p_(p), values_(std::move(values)) {}
  RowCopy(const Entries& entries, std::vector<double> roots, std::vector<double> levels);

  size_t rows() const { return rows_; }
  /// Z with a row for each of its columns.
  Matrix transposed() const;
  /// Z column-major, which is made anew if it is kept as entries.
  std::shared_ptr<const Buffer> values() const;
  /// Z times a vector.
  std::vector<double> times(std::span<const double> vector) const;

  /// Z' times a vector, in double-double. Z must be kept as entries.
  std::vector<double> transposed_times(std::span<const DoubleDouble> vector) const;

  /// S with a row for each of its columns, or null if Z is dense.
  const SparseData* entries() const { return entries_; }
  std::span<const double> roots() const { return roots_; }
  std::span<const double> levels() const { return levels_; }

  void write(const Request& request) const override;
  void write_remainders(const Request& request) const override;

 private:
  /// Writes `finish(entry, root, level)` for each value of a block.
  template <class Finish>
  void write_each(const Request& request, Finish finish) const;

  size_t rows_, p_;
  std::shared_ptr<const Buffer> values_;
  std::optional<Sparse> sparse_;
  const SparseData* entries_ = nullptr;
  std::vector<double> roots_, levels_;
  std::vector<Column> generated_;
};

}  // namespace gramfit::detail
