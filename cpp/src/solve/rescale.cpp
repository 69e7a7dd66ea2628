#include "solve/rescale.hpp"

#include <cmath>

#include "input/faults.hpp"
#include "support/message.hpp"

namespace gramfit::detail {

/// Scaled by a lower power of two, the rounding left in a parameter that is truly 0 may underflow.
constexpr int least_whole_exponent = -960;

void undo_scale(const Table& table, const Shape& shape, std::span<const double> scale,
                MomentsView sums, RecordView record, FactorView factor) {
  const auto power = [&](size_t j) { return std::ilogb(scale[j]); };
  // Small numbers may fade to 0 beside larger ones, but `essential` ones must keep their digits.
  const auto move = [&](double& value, int exponent, size_t column, bool essential) {
    if (value == 0 || is_nan(value)) return;
    value = std::ldexp(value, exponent);
    if (is_finite(value) && (!essential || std::abs(value) > least_result)) return;
    fail(describe_column(table, column),
         " has values so large or so small that the results leave "
         "the range of float64; rescale it");
  };

  for (size_t t = 0; t < shape.k; ++t) {
    const size_t y = shape.p + t;
    move(record.rss(t), -2 * power(y), y, true);
    move(record.explained(t), -2 * power(y), y, record.rss(t) == 0);
    for (size_t j = 0; j < shape.params(); ++j) {
      const size_t column = j < shape.lead() ? y : j - shape.lead();
      const int exponent = (j < shape.lead() ? 0 : power(column)) - power(y);
      const bool exact = !(record.std_errors(t)[j] > 0);
      move(record.params(t)[j], exponent, column, exact && exponent < least_whole_exponent);
      move(record.low_parts(t)[j], exponent, column, false);
      move(record.std_errors(t)[j], exponent, column, true);
    }
  }

  for (size_t j = 0; j < shape.p; ++j) {
    double& pivot = factor.pivot(j);
    for (size_t i = 0; i <= j; ++i) {
      move(factor.column(j)[i], power(i) - (pivot == 0 ? power(j) : 0), i, false);
    }
    if (pivot == 0) move(factor.alias_bound(j), -power(j), j, false);
    move(pivot, power(j), j, true);
  }
  for (size_t j = 0; j < sums.width(); ++j) {
    move(sums.mean(j).hi, -power(j), j, false);
    move(sums.mean(j).lo, -power(j), j, false);
  }
}

}  // namespace gramfit::detail
