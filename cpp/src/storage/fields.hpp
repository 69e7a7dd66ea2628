// The stored order of the fields that results share. What one release wrote, every later one must
// read, so a change here needs a new version and a migration. The layout in memory may change
// freely.
//
// Each function serves both directions: `visit` is given each run of numbers, to write or to fill.
#pragma once

#include <cmath>

#include "gramfit/views.hpp"
#include "support/bytes.hpp"
#include "values/factor_view.hpp"
#include "values/record_view.hpp"

namespace gramfit::detail {

/// How many numbers a stored record and a stored factor have.
inline size_t stored_record_size(const Shape& shape) {
  return 5 + shape.k * (2 + 3 * shape.params());
}
inline size_t stored_factor_size(size_t p) { return 1 + 2 * p + p * (p + 1) / 2; }

template <class T>
std::span<T> one(T& number) {
  return {&number, 1};
}

template <class T, class Visit>
void each_field(BasicRecordView<T> record, Visit visit) {
  visit(one(record.nobs()));
  visit(one(record.log_weight()));
  visit(one(record.rank()));
  visit(one(record.condition()));
  visit(one(record.constant()));
  for (size_t t = 0; t < record.shape().k; ++t) {
    visit(one(record.rss(t)));
    visit(one(record.explained(t)));
    visit(record.params(t));
    visit(record.low_parts(t));
    visit(record.std_errors(t));
  }
}

template <class T, class Visit>
void each_field(BasicFactorView<T> factor, Visit visit) {
  const size_t p = factor.columns();
  visit(one(factor.weight()));
  for (size_t j = 0; j < p; ++j) visit(one(factor.pivot(j)));
  for (size_t j = 0; j < p; ++j)
    visit(one(factor.aliased(j) ? factor.alias_bound(j) : factor.offset(j)));
  for (size_t j = 0; j < p; ++j) visit(factor.column(j));
}

template <class View>
void write_fields(ByteWriter& out, View view) {
  each_field(view, [&](std::span<const double> numbers) { out.numbers(numbers); });
}

template <class View>
void read_fields(ByteReader& in, View view) {
  each_field(view, [&](std::span<double> numbers) { in.numbers(numbers); });
}

inline void write_shape(ByteWriter& out, const Shape& shape) {
  for (const size_t field : {shape.p, shape.k, shape.lead()}) out.integer(field);
}

/// More columns or targets than memory holds, and few enough that no size overflows.
inline constexpr size_t most_stored_columns = size_t{1} << 28U;

inline Shape read_shape(ByteReader& in, size_t most_columns = max_columns,
                        size_t least_params = 1) {
  const Shape shape{in.integer(most_columns), in.integer(most_stored_columns), in.integer(1) == 1};
  in.require(shape.k > 0 && shape.params() >= least_params);
  return shape;
}

inline bool is_count(double value, double most) {
  return value >= 0 && value <= most && value == std::floor(value);
}

}  // namespace gramfit::detail
