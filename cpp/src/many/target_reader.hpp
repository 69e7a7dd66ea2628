#pragma once

#include <algorithm>
#include <vector>

#include "input/table.hpp"
#include "support/buffer.hpp"

namespace gramfit::detail {

/// Gives the columns of y one at a time. Those of a row-major array are transposed in lots, since
/// one alone would use an eighth of each cache line that it reads.
class TargetReader {
 public:
  explicit TargetReader(const Matrix& y)
      : y_(y), pitch_(round_up(y.rows()) | line), lot_(std::min(budget / pitch_, most_lot)) {}

  /// The view lasts until the next call.
  Column operator()(size_t target) {
    Column column = y_.column(target);
    if (lot_ < 2 || !y_.list().empty() || column.type != Type::f64 ||
        std::abs(column.stride) <= std::ptrdiff_t{line_bytes})
      return column;
    if (!memory_.data() || target < first_ || target >= first_ + lot_) load(target);
    return {memory_.data() + (target - first_) * pitch_, y_.rows()};
  }

 private:
  /// Doubles that stay in the second-level cache, and the columns that fill a few lines of a row.
  static constexpr size_t budget = 1 << 16, most_lot = 4 * line;

  void load(size_t first) {
    first_ = first;
    std::vector<Column> columns;
    for (size_t t = first; t < std::min(first + lot_, y_.cols()); ++t)
      columns.push_back(y_.column(t));
    double* block = memory_.reserve(lot_ * (pitch_ + cpu().pitch)) + lot_ * pitch_;
    split_evenly(0, y_.rows(), cpu().block_rows, [&](size_t row, size_t rows) {
      cpu().load(columns.data(), columns.size(), nullptr, row, rows, {}, block);
      for (size_t c = 0; c < columns.size(); ++c)
        std::copy_n(block + c * cpu().pitch, rows, memory_.data() + c * pitch_ + row);
    });
  }

  Matrix y_;
  size_t pitch_, lot_, first_ = 0;
  Buffer memory_;
};

}  // namespace gramfit::detail
