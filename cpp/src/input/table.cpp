#include "input/table.hpp"

#include <algorithm>

#include "support/memory.hpp"
#include "support/message.hpp"

namespace gramfit::detail {
namespace {

void check_column(const Column& column, std::string_view argument, size_t rows) {
  if (column.size != rows) {
    fail("X has ", rows, " rows but ", argument, " has ", column.size,
         "; each needs one row for every observation");
  }
  if (rows > 0 && !column.data && !column.chunks) fail(argument, " points to no memory");
}

double rounding_of(Type type) {
  if (type == Type::f64) return rounding_f64;
  return type == Type::f32 ? rounding_f32 : rounding_integer;
}

void move(Column& column, std::ptrdiff_t bytes) {
  if (column.chunks || generator_of(column))
    fail("a stack of problems cannot be made of chunked or sparse columns");
  column.data = static_cast<const char*>(column.data) + bytes;
}

}  // namespace

void check_width(size_t columns) {
  if (columns > max_columns) {
    fail("X has ", columns, " columns, more than the limit of ", max_columns,
         "; if its observations are in columns, transpose it");
  }
}

void refuse_weights(const Options& options, std::string_view call) {
  if (options.weights || options.counts) fail(call, " takes no weights or counts");
  require_absorb(0, options.absorb.size());
}

void require_absorb(size_t fitted, size_t given) {
  if (fitted == 0 && given > 0)
    fail("absorb is only for fit, and for a result that absorbed effects");
  if (given != fitted) {
    fail("the fit absorbed ", fitted, fitted > 1 ? " factors" : " factor", " but absorb has ",
         given, "; pass each row's keys as they were passed to fit");
  }
}

void Table::reserve(size_t width) {
  columns_.reserve(width);
  rounding_.reserve(width);
}

void Table::assign(const Matrix& X, const Matrix* y, const Options& options, Width width) {
  const size_t targets = y ? y->cols() : 0;
  if (!options.absorb.empty()) require_absorb(0, options.absorb.size());
  if (width == Width::limited) check_width(X.cols());
  if (X.cols() + targets > max_columns) {
    // A pass holds a block of each.
    require_memory(real(X.cols() + targets) * real(cpu().pitch),
                   "the work on so many columns of X and y",
                   "if their observations are in columns, transpose them");
  }
  if (y && targets == 0) fail("y has no columns; there is nothing to fit");
  rows_ = X.rows();
  p_ = X.cols();
  columns_.clear();
  reserve(p_ + targets);
  for (size_t j = 0; j < p_; ++j) {
    check_column(columns_.emplace_back(X.column(j)), "a column of X", rows_);
  }
  for (size_t t = 0; t < targets; ++t)
    check_column(columns_.emplace_back(y->column(t)), "y", rows_);
  note_types();
  weights_ = options.weights;
  counts_ = options.counts;
  if (weights_) check_column(*weights_, "weights", rows_);
  if (counts_) check_column(*counts_, "counts", rows_);
  drop_ = options.missing == Missing::drop;
}

void Table::note_types() {
  rounding_.clear();
  long_integers_ = has_sparse_ = false;
  for (const Column& column : columns_) {
    const Generator* generator = generator_of(column);
    rounding_.push_back(rounding_of(generator ? generator->stored : column.type));
    long_integers_ |= generator ? generator->has_remainders : kernels::is_long_integer(column.type);
    has_sparse_ |= generator && generator->is_sparse;
  }
}

void Table::replace_target(const Column& y) {
  columns_.back() = y;
  note_types();
}

Table Table::with_target(const Column& y, std::optional<Column> counts) const {
  return {Matrix(std::span(columns_).first(p_), rows_),
          y,
          {.weights = weights_,
           .counts = counts ? counts : counts_,
           .missing = drop_ ? Missing::drop : Missing::raise}};
}

Table Table::with_columns(std::span<const Column> variables, size_t p) const {
  const Matrix y{variables.subspan(p), rows_};
  return {
      Matrix(variables.first(p), rows_),
      y.cols() > 0 ? &y : nullptr,
      {.weights = weights_, .counts = counts_, .missing = drop_ ? Missing::drop : Missing::raise},
      Width::any};
}

Table Table::without_columns() const { return with_columns(std::span(columns_).subspan(p_), 0); }

void Table::require_rows() const {
  if (rows_ == 0) fail("X and y have no rows; there is nothing to fit");
}

std::vector<std::string> Table::names(size_t first, size_t count) const {
  std::vector<std::string> names;
  const auto x = std::span(columns_).subspan(first, count);
  if (std::ranges::all_of(x, [](const Column& column) { return column.name.empty(); }))
    return names;
  for (const Column& column : x) names.emplace_back(column.name);
  return names;
}

void Table::advance(std::ptrdiff_t x, std::ptrdiff_t y, std::ptrdiff_t weights,
                    std::ptrdiff_t counts) {
  for (size_t j = 0; j < columns_.size(); ++j) move(columns_[j], j < p_ ? x : y);
  if (weights_) move(*weights_, weights);
  if (counts_) move(*counts_, counts);
}

}  // namespace gramfit::detail
