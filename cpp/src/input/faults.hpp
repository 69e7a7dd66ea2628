// The fast passes only notice that something is wrong. These slow ones find out what and where.
#pragma once

#include <string>
#include <vector>

#include "input/table.hpp"
#include "support/workers.hpp"

namespace gramfit::detail {

/// Throws an Error for the first invalid value. If there is none, the trouble was one of range, and
/// it returns each column's largest magnitude, with every row scaled by the root of its share of
/// the largest weight. With `each_in_range`, a value past `value_limit` is invalid.
std::vector<double> find_fault(const Rows& rows, const Workers& workers,
                               bool each_in_range = false);

[[noreturn]] void refuse_range(const Table& table, size_t column);
[[noreturn]] void refuse_weight_range();
[[noreturn]] void refuse_no_rows();

/// Such as "X, column 'age',": the subject of a sentence about column j of the table.
std::string describe_column(const Table& table, size_t j);

}  // namespace gramfit::detail
