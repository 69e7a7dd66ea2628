#include "input/faults.hpp"

#include <algorithm>
#include <cmath>

#include "support/buffer.hpp"
#include "support/message.hpp"

namespace gramfit::detail {
namespace {

std::string_view argument_of(const Table& table, size_t j) { return j < table.p() ? "X" : "y"; }

std::string column_of(const Table& table, size_t j) {
  const std::string_view name = table.column(j).name;
  if (!name.empty()) return message(", column '", name, "'");
  if (j >= table.p() && table.k() == 1) return "";
  return message(", column ", j < table.p() ? j : j - table.p());
}

[[noreturn]] void refuse(std::string_view argument, double value, size_t row,
                         std::string_view column) {
  if (is_nan(value)) {
    fail(argument, " has NaN (a missing value) at row ", row, column,
         "; pass missing=\"drop\" to skip such rows");
  }
  if (!is_finite(value)) {
    fail(argument, " has infinity at row ", row, column, "; remove the row or mend the value");
  }
  fail(argument, " has ", value, " at row ", row, column,
       ", whose weighted square is too far from 1 for float64; rescale the column");
}

void check_factor(std::string_view argument, double value, size_t row) {
  if (value < 0) {
    fail(argument, " has the negative value ", value, " at row ", row, "; ", argument,
         " must be 0 or more");
  }
  if (value == infinity) refuse(argument, value, row, "");
}

/// Checks a row whose values lie `pitch` apart. Returns weight * count, or 0 if it takes no part.
double check_row(const Table& table, const double* values, size_t pitch, double weight,
                 double count, size_t row, bool each_in_range) {
  check_factor("weights", weight, row);
  check_factor("counts", count, row);
  if (weight == 0 || count == 0) return 0;
  const Source source = table.source();
  const double product = weight * count, root = std::sqrt(product);
  bool missing = is_nan(product);
  for (size_t j = 0; j < source.width; ++j) {
    const double x = values[j * pitch];
    missing |= is_nan(x);
    const bool bad = is_nan(x) ? !source.drop
                               : !is_finite(x) || (each_in_range && x != 0 &&
                                                   value_out_of_range(std::abs(x) * root));
    if (bad) refuse(argument_of(table, j), x, row, column_of(table, j));
  }
  if (is_nan(product) && !source.drop)
    refuse(is_nan(weight) ? "weights" : "counts", product, row, "");
  if (product == infinity || (each_in_range && value_out_of_range(root))) {
    fail("the weight of row ", row, " is too far from 1 for float64; rescale the weights");
  }
  return missing ? 0 : product;
}

}  // namespace

std::string describe_column(const Table& table, size_t j) {
  const std::string column = column_of(table, j);
  return message(argument_of(table, j), column, column.empty() ? "" : ",");
}

std::vector<double> find_fault(const Rows& rows, const Workers& workers, bool each_in_range) {
  const kernels::Kernels& kernel = cpu();
  const Source source = rows.source();
  const size_t pitch = kernel.pitch;
  const Buffer buffer((source.width + 2) * pitch);
  double *values = buffer.data(), *weights = values + source.width * pitch,
         *counts = weights + pitch;
  std::fill_n(weights, 2 * pitch, 1.0);
  std::vector<double> largest(source.width);
  double heaviest = 0;  // The largest root so far.
  for (size_t done = 0; done < rows.rows; done += kernel.block_rows) {
    const size_t first = rows.first + done, count = std::min(kernel.block_rows, rows.rows - done);
    kernel.load(source.columns, source.width, source.order, first, count, {}, values);
    if (source.weights) kernel.load(source.weights, 1, source.order, first, count, {}, weights);
    if (source.counts) kernel.load(source.counts, 1, source.order, first, count, {}, counts);
    for (size_t i = 0; i < count; ++i) {
      const size_t row = source.order ? source.order[first + i] : first + i;
      const double root = std::sqrt(
          check_row(rows.table, values + i, pitch, weights[i], counts[i], row, each_in_range));
      if (root == 0) continue;
      if (root > heaviest) {
        for (double& size : largest) size *= heaviest / root;
        heaviest = root;
      }
      for (size_t j = 0; j < source.width; ++j) {
        largest[j] = std::max(largest[j], std::abs(values[j * pitch + i]) * (root / heaviest));
      }
    }
    workers.poll();
  }
  return largest;
}

void refuse_range(const Table& table, size_t column) {
  fail(describe_column(table, column),
       " has values too large or too small for float64 to hold their "
       "weighted squares; rescale it to within 1e-120 to 1e120");
}

void refuse_weight_range() {
  fail(
      "the weights or counts are too large or too small for float64 to hold their sum; "
      "rescale them to within 1e-240 to 1e240");
}

void refuse_no_rows() {
  fail("no row is left to fit: there are none, or each is missing or has weight or count 0");
}

}  // namespace gramfit::detail
