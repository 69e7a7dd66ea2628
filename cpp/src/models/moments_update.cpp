// Changing moments: rows, blocks, other moments, and decay.
#include <algorithm>
#include <cmath>

#include "models/moments_data.hpp"
#include "passes/row_pass.hpp"
#include "support/message.hpp"

namespace gramfit {

using namespace detail;

namespace {

void check_name(std::string_view ours, std::string_view theirs, std::string_view kind, size_t j) {
  if (ours == theirs) return;
  fail("cannot add rows whose ", kind, " ", j, " is '", theirs, "' to moments where it is '", ours,
       "'; give every part the same columns in the same order");
}

/// A part with no rows need not have names.
void check_same_names(const std::vector<std::string>& ours, const std::vector<std::string>& theirs,
                      std::string_view kind, double our_nobs, double their_nobs) {
  if (ours.empty() == theirs.empty()) {
    for (size_t j = 0; j < ours.size(); ++j) check_name(ours[j], theirs[j], kind, j);
  } else if ((ours.empty() ? our_nobs : their_nobs) > 0) {
    fail(
        "cannot add moments whose columns have names to moments whose columns have none; give "
        "every part the same columns");
  }
}

void check_row_factor(std::string_view name, double value) {
  if (!(value >= 0 && value < infinity))
    fail("the row's ", name, " is ", value, "; it must be finite and 0 or more");
}

/// Refuses what is not finite, and what would take a column's sum of squares out of range.
[[gnu::cold]] void check_row(ConstMomentsView sums, std::span<const double> x,
                             std::span<const double> y, double weight) {
  for (size_t j = 0; j < sums.width(); ++j) {
    const double value = j < sums.p ? x[j] : y[j - sums.p];
    const double size = std::abs(value) * std::sqrt(weight);
    const double so_far = sums.squared_norm(j, false);
    // A tiny value does no harm to a column whose squares are already large enough.
    const bool harmless = size < 1 && (value == 0 || so_far >= 1 / square_limit);
    if (harmless || (!is_nan(size) && !value_out_of_range(size))) continue;
    const std::string where = j < sums.p ? message("x[", j, "]") : message("y[", j - sums.p, "]");
    if (is_nan(value)) fail(where, " is NaN; the row was not added");
    if (!is_finite(value)) fail(where, " is infinity; the row was not added");
    fail(where, " is ", value, ", whose weighted square is too far from 1 for float64; rescale it");
  }
  if (weight > square_limit || weight + sums.weight().hi < 1 / square_limit) {
    fail("the row's weight is too far from 1 for float64; rescale the weights");
  }
}

}  // namespace

void Moments::add(std::span<const double> x, double y, double weight, double count) {
  add(x, std::span(&y, 1), weight, count);
}

void Moments::add(std::span<const double> x, std::span<const double> y, double weight,
                  double count) {
  const MomentsView sums = own_data().sums();
  require_size("x", x.size(), sums.p);
  require_size("y", y.size(), sums.k);
  check_row_factor("weight", weight);
  check_row_factor("count", count);
  if (weight == 0 || count == 0) return;
  if (!cpu().merge_row(sums.layout(), x.data(), y.data(), nullptr, weight * count, false)) {
    check_row(sums, x, y, weight * count);
    cpu().merge_row(sums.layout(), x.data(), y.data(), nullptr, weight * count, true);
  }
  for (double& t : data_->rounding) t = std::max(t, rounding_f64);
  sums.count_row(weight, count);
}

void Moments::add_rows(const Matrix& X, const Matrix& y, const Options& options) {
  if (!data().intake) data_->intake = std::make_unique<Data::Intake>(columns(), targets());
  auto& [table, accumulator] = *data_->intake;
  table.assign(X, &y, options);
  check_widths({columns(), targets()}, table);
  if (table.rows() == 0) return;
  for (size_t j = 0; j < names().size(); ++j)
    check_name(names()[j], table.column(j).name, "column", j);
  Workers alone(&options.poll);
  accumulator.extended(table, alone);
  detail::merge(data_->sums(), accumulator.sums());
  data_->note_rounding(table.rounding(), accumulator.sums());
}

Moments& Moments::operator+=(const Moments& other) {
  if (other.columns() != columns() || other.targets() != targets()) {
    fail("cannot add moments of ", other.columns(), " columns and ", other.targets(),
         " targets to moments of ", columns(), " and ", targets(),
         "; give every part the same columns");
  }
  check_same_names(names(), other.names(), "column", nobs(), other.nobs());
  // y is often a series with a name in one part and an array in another.
  if (!target_names().empty() && !other.target_names().empty()) {
    check_same_names(target_names(), other.target_names(), "target", nobs(), other.nobs());
  }
  if (names().empty() && nobs() == 0) data_->names = other.names();
  if (target_names().empty()) data_->target_names = other.target_names();
  if (nobs() == 0) data_->y_is_vector = other.y_is_vector();
  detail::merge(data_->sums(), other.data().sums());
  data_->note_rounding(other.data().rounding.data(), other.data().sums());
  data_->precision = std::min(data_->precision, other.data().precision);
  return *this;
}

Moments operator+(Moments a, const Moments& b) {
  a += b;
  return a;
}

void Moments::decay(double factor) {
  if (!(factor >= 0 && factor <= 1))
    fail("the decay factor is ", factor, "; it must be from 0 to 1");
  if (factor == 0) return reset();
  detail::decay(own_data().sums(), factor);
}

void Moments::reset() {
  own_data().sums().clear();
  std::ranges::fill(data_->rounding, rounding_integer);
  data_->precision = Precision::extended;
}

}  // namespace gramfit
