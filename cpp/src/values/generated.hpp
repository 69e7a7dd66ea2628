#pragma once

#include "gramfit/views.hpp"
#include "support/lines.hpp"

namespace gramfit::detail {

/// Columns that lie nowhere in memory, and are made a block at a time. A `Column` of the type
/// `generated` has one of these for its `data`, and its own number for its `stride`.
class Generator {
 public:
  /// Columns [column, column + count) at the positions [first, first + rows), through `order` if
  /// that is given. They are written as those of a block, padded with zeros to whole vectors.
  struct Request {
    size_t column, count;
    const size_t* order;
    size_t first, rows;
    double* out;
  };

  Generator() = default;
  Generator(const Generator&) = delete;
  Generator& operator=(const Generator&) = delete;
  virtual ~Generator() = default;

  virtual void write(const Request& request) const = 0;
  /// What rounding took from those values. It is asked only if `has_remainders`.
  virtual void write_remainders(const Request& request) const = 0;

  /// The type whose rounding the values carry.
  Type stored = Type::f64;
  bool has_remainders = false;
  /// Whether it is a `SparseData`.
  bool is_sparse = false;
};

/// Null for a column that lies in memory.
GRAMFIT_INLINE const Generator* generator_of(const Column& column) {
  return column.type == Type::generated ? static_cast<const Generator*>(column.data) : nullptr;
}

GRAMFIT_INLINE size_t number_in_generator(const Column& column) {
  return static_cast<size_t>(column.stride);
}

inline Column generated_column(const Generator& generator, size_t number, size_t rows) {
  Column column;
  column.data = &generator;
  column.size = rows;
  column.stride = static_cast<std::ptrdiff_t>(number);
  column.type = Type::generated;
  return column;
}

}  // namespace gramfit::detail
